"""Checked data and options, ready to be fitted on any folds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int, PyTree

from .._backend.arrays import AnyArray, is_traced, known_or_ones
from .._backend.meshes import sharding_of
from .._backend.module import changed
from .._engine.job import Backend, Detail, Job, Request, Summarise, Task
from .._engine.run import run
from .._pls.kernel import Kernel
from .._pls.method import Method
from .._resampling.bands import Bands
from .._routes.columns import Scaling
from .._routes.resample import Resample, stack_of, training_counts
from ..steps import Keep
from ..steps._similarities import Similarities
from .blocks import Blocks, read_x, with_block_weights
from .checks import all_finite, read_count, require_finite, require_memory, require_same_rows
from .holes import may_have_holes, require_no_empty, require_targets_in_training
from .options import (
    FitOptions,
    Options,
    read_backend,
    read_feature_weight,
    read_fit_options,
    read_missing,
    read_sample_weight,
)
from .placement import Mode, float_type, mode_of
from .pretreatment import Pretreated, pretreat, read_steps
from .tables import Table, read_table

_KERNEL_COPIES, _KEEP = 5.0, Keep(())
_NO_COLUMNS = (
    "Kernel cannot search over columns. Select them with a linear method, then pass "
    "steps=[jaxpls.steps.Keep(mask)]."
)
MISSING_ADVICE = 'Pass missing="skip" to fit on the observed cells.'


class StandIns(NamedTuple):
    """For rows that stand in for many more, with the same means and products."""

    counts: Float[AnyArray, " n"]
    """How many observations each row stands for."""
    x_origin: Float[AnyArray, " p"]
    """What has been subtracted from X."""
    y_origin: Float[AnyArray, " q"]
    input_type: str
    """That of the rows themselves, which sets their rounding."""


@dataclass(frozen=True)
class Problem:
    x: Table
    """After the steps."""
    y: Table
    y_is_vector: bool
    options: FitOptions
    sample_weight: Float[AnyArray, " n"]
    feature_weight: Float[AnyArray, " p"] | None
    mode: Mode
    dtype: np.dtype
    missing: str = "error"
    has_holes: bool = False
    backend: Backend = "auto"
    stand_ins: StandIns | None = None
    pretreated: Pretreated | None = None
    blocks: Blocks | None = None

    def __post_init__(self) -> None:
        """What the steps have learnt follows any change of the sample weights."""
        old = self.pretreated
        if old and old.learning and old.weight is not self.sample_weight:
            with self.mode.computing():
                new = pretreat(old.raw, old.chain.steps, self.sample_weight)
            vars(self).update(x=new.table, pretreated=new)

    @property
    def raw(self) -> Table:
        """X before the steps."""
        return self.x if self.pretreated is None else self.pretreated.raw

    @property
    def shape(self) -> tuple[int, int, int]:
        n, p = self.x.values.shape
        return n, p, self.y.values.shape[1]

    @property
    def scalings(self) -> tuple[Scaling, Scaling]:
        method, *preprocessing = self.options
        center, scale, scale_y = map(_static_if_known, preprocessing)
        scale = False if isinstance(method, Kernel) else scale  # Its step has scaled the rows.
        _, x_origin, y_origin, _ = self.stand_ins or (None, None, None, None)
        x = Scaling(center, scale, self.feature_weight, x_origin)
        return x, Scaling(center, scale_y, None, y_origin)

    def run(
        self,
        summarise: Summarise,
        n_components: int,
        detail: Detail,
        resamples: Resample | None = None,
        crossed_with: Resample | None = None,
        reweights: bool = True,
        n_kept: Int[AnyArray, ""] | None = None,
    ) -> PyTree:
        """Have the engine fit each resample, with one component at the least."""
        method = self.options.method
        counts, _, _, input_type = self.stand_ins or (None, None, None, None)
        has_subsets = any(r and r.column_weight is not None for r in (resamples, crossed_with))
        if has_subsets and not method.describes_x:
            raise ValueError(_NO_COLUMNS)
        request = Request(max(n_components, 1), detail, self.has_holes, reweights)
        job = Job(
            self.x.values,
            self.y.values,
            self.sample_weight,
            Task(request, method, self.scalings, summarise, n_kept),
            resamples,
            crossed_with,
            counts,
            self.backend,
            self.require_finite_x,
            self.pretreated and self.pretreated.learning,
            self.require_learnable,
            input_type,
        )
        return run(job, self.mode is Mode.TRACED, returns_numpy=not self.mode.follows_jax)

    def count_training(self, resamples: Resample | None = None) -> Int[np.ndarray, " resamples"]:
        """The number of observations with a weight that each resample trains on."""
        if self.stand_ins is None or is_traced(self.stand_ins):
            return training_counts(resamples, known_or_ones(self.sample_weight))
        whole = resamples or stack_of(1)
        return np.rint(whole.count_training(self.stand_ins.counts) + 0 * whole.number).astype(int)

    def read_components(
        self, name: str, count: Any, resamples: Resample | Bands | None = None
    ) -> int:
        """Check `count`, and that the method has a meaning on the training rows of `resamples`."""
        if isinstance(resamples, Bands):
            return min(self.read_components(name, count, stack) for stack in resamples.stacks)
        n, p, q = self.shape
        n = n if self.stand_ins is None else int(self.count_training()[0])
        method = self.options.method
        reason = f"with this {type(method).__name__} on {n} rows, {p} features and {q} target(s)"
        count = read_count(name, count, 0, method.most_components(n, p, q), reason)
        in_use = int(np.count_nonzero(self.columns_in_use))
        if objection := method.objection(
            int(self.count_training(resamples).min()), in_use, q, count
        ):
            raise ValueError(objection)
        if self.has_holes:
            require_targets_in_training(self.y, known_or_ones(self.sample_weight), resamples)
        return count

    def most_components(self, folds: Resample) -> int:
        """As many as the smallest training set can support, once it is centred."""
        n, p, q = self.shape
        n_training = (
            self.count_training(folds) if self.stand_ins else training_counts(folds, np.ones(n))
        )
        return self.options.method.most_components(int(n_training.min()) - 1, p, q)

    @property
    def columns_in_use(self) -> Bool[np.ndarray, " p"]:
        weight = self.feature_weight
        return np.ones(self.shape[1], bool) if weight is None else known_or_ones(weight) > 0

    def subset(self, rows: Int[np.ndarray, " m"], times: Float[np.ndarray, " m"]) -> Self:
        """The problem on some of the rows, each counted so many `times`."""
        x, y = (Table(t.name, t.values[rows], t.columns) for t in (self.raw, self.y))
        weight = self.sample_weight[rows] * times
        done = self.pretreated and self.pretreated.subset(x, rows, weight)
        return replace(
            self, x=done.table if done else x, y=y, sample_weight=weight, pretreated=done
        )

    def with_columns(self, numbers: Int[np.ndarray, " k"]) -> Self:
        """The problem on some columns of `x`. Its models still take whole, raw rows."""
        if not self.options.method.describes_x:
            raise ValueError(_NO_COLUMNS)
        done = self.pretreated or pretreat(self.x, (), self.sample_weight)
        done = done.then(changed(_KEEP, columns=tuple(numbers.tolist())))
        weight = None if self.feature_weight is None else self.feature_weight[numbers]
        blocks = self.blocks and self.blocks.keeping(list(numbers))
        method = _bound(self.options.method, self.y, self.sample_weight, blocks)
        changes = {"feature_weight": weight, "options": self.options._replace(method=method)}
        return replace(self, x=done.table, pretreated=done, blocks=blocks, **changes)

    def keep(self, values: Any) -> AnyArray:
        """A copy for a result to hold, of the kind that this call returns."""
        if self.mode is Mode.TRACED:  # XLA would fold whatever follows from a constant, slowly.
            return jax.lax.optimization_barrier(jnp.asarray(values))
        if self.mode is not Mode.JAX:
            return np.array(values)
        return values if isinstance(values, jax.Array) else jax.device_put(np.array(values))

    def require_finite_x(self) -> None:
        if self.missing == "error":
            require_finite(self.x, MISSING_ADVICE)

    def require_learnable(self, weight: Float[AnyArray, " n"]) -> None:
        assert self.pretreated is not None
        try:
            pretreat(self.raw, self.pretreated.chain.steps, weight.astype(self.dtype))
        except ValueError as error:
            cause = "The steps had learnt from the training rows of one fold or draw."
            raise ValueError(f"{error} {cause}") from None


def _static_if_known(setting: Any) -> Any:
    is_known = not is_traced(setting) and setting.dtype == bool
    return bool(setting) if is_known else setting


def read_problem(X: Any, Y: Any, options: Options, random_state: Any = None) -> Problem:
    (x, blocks), y = read_x(X, options.get("blocks")), read_table("Y", Y)
    if isinstance(x.values, np.ndarray) and not is_traced(y.values) and not sharding_of(y.values):
        y = y._replace(values=np.asarray(y.values))  # Host X keeps its precision beside any Y.
    mode = mode_of((x, y), random_state, *options.values())
    dtype = float_type(mode, x, y)
    y_is_vector = y.values.ndim == 1
    with mode.computing():
        x, y = as_matrix(x), as_matrix(y)
        require_same_rows(x, y)
        if len(x.values) < 2:
            raise ValueError(f"X has {len(x.values)} rows. A fit needs 2 or more.")
        fit_options = read_fit_options(options, dtype)
        sample_weight = read_sample_weight(options.get("sample_weight"), x, dtype)
        pretreated, blocks = read_steps(options.get("steps"), x, blocks, sample_weight)
        x = pretreated.table if pretreated else x
        feature_weight = _read_column_weights(options, x, blocks, dtype)
        method = _bound(fit_options.method, y, sample_weight, blocks)
        fit_options = fit_options._replace(method=method)
        missing = read_missing(options.get("missing", "error"))
        if missing == "skip":
            has_holes = _check_holes(x, y, method, sample_weight, feature_weight)
        else:
            has_holes = False
            # No route trusts a fit on NaN or infinity, so X is searched only then.
            if not is_traced(y.values) and not all_finite(y.values):
                require_no_empty(x, 0)  # A blank line is not Y's fault.
                require_finite(y, MISSING_ADVICE)
        if isinstance(method, Kernel):
            pretreated = pretreated or pretreat(x, (), sample_weight)
            pretreated = _as_similarities(pretreated, method, fit_options, feature_weight)
            x, feature_weight = pretreated.table, None
    return Problem(
        x,
        y,
        y_is_vector,
        fit_options,
        sample_weight,
        feature_weight,
        mode,
        dtype,
        missing,
        has_holes,
        read_backend(options.get("backend", "auto")),
        pretreated=pretreated,
        blocks=blocks,
    )


def _read_column_weights(
    options: Options, x: Table, blocks: Blocks | None, dtype: np.dtype
) -> Float[AnyArray, " p"] | None:
    weight = read_feature_weight(options.get("feature_weight"), x, dtype)
    if blocks is not None:
        return with_block_weights(weight, blocks, options.get("block_weight"), dtype)
    if options.get("block_weight") is not None:
        raise ValueError("block_weight needs blocks=, or X as a dict of tables.")
    return weight


def _bound(method: Method, y: Table, weight: AnyArray, blocks: Blocks | None) -> Method:
    """The method for these blocks, and for the targets of the rows that have a weight."""
    targets, has_weight = y.values, known_or_ones(weight) > 0
    if not (has_weight.all() or is_traced(targets) or sharding_of(targets)):
        targets = np.asarray(targets)[has_weight]
    features = blocks and dict(zip(blocks.names, blocks.features, strict=True))
    return method.for_data(targets, features)


def _as_similarities(
    pretreated: Pretreated, kernel: Kernel, options: FitOptions, weight: AnyArray | None
) -> Pretreated:
    n, itemsize = len(pretreated.weight), pretreated.weight.dtype.itemsize
    advice = "Use fewer rows, which kennard_stone can choose, or method=Local(...)."
    require_memory(_KERNEL_COPIES * n * n * itemsize, f"The kernel matrices of {n} rows", advice)
    require_finite(pretreated.table)
    return pretreated.then(Similarities(kernel, options.center, options.scale, weight))


def _check_holes(
    x: Table, y: Table, method: Method, sample_weight: AnyArray, feature_weight: AnyArray | None
) -> bool:
    if not any([may_have_holes(x), may_have_holes(y)]):
        return False
    if not method.skips_missing:
        raise ValueError(
            f'{type(method).__name__} has no form for data with holes, so missing="skip" cannot '
            "help. Use Regression, OPLS, Sparse or Canonical, or fill the holes first."
        )
    require_no_empty(x, 0, known_or_ones(sample_weight) > 0)
    require_no_empty(x, 1, feature_weight is None or known_or_ones(feature_weight) > 0)
    require_no_empty(y, 1)
    return True


def as_matrix(table: Table) -> Table:
    shape = table.values.shape
    if len(shape) == 1:
        return table._replace(values=table.values[:, None])
    if len(shape) != 2:
        advice = " To fit a stack of data sets, use jax.vmap." if len(shape) > 2 else ""
        raise ValueError(f"{table.name} must have rows and columns, not shape {shape}.{advice}")
    if shape[1] == 0:
        raise ValueError(f"{table.name} has no columns.")
    return table
