"""The public model: the fitted state, with methods that take any kind of array."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, PyTree

from .._backend.arrays import AnyArray, is_concrete_jax, is_traced, matmul, namespace, safe_divide
from .._backend.programs import compiled_for_jax
from .._inputs.blocks import Blocks, read_new_blocks
from .._inputs.checks import read_count, require_memory
from .._inputs.holes import may_have_holes
from .._inputs.new_rows import apply_to_rows
from .._inputs.options import read_missing
from .._inputs.pretreatment import feature_names, run_steps, unread_columns
from .._inputs.tables import Names, Table, read_table
from .._pls.kernel import Kernel
from .._pls.local import Library, Local
from .._pls.method import Side
from .._pls.opls import OPLS
from .._routes.columns import Scaling
from ..steps import Step
from ..steps._chain import Chain
from ..steps._keep import with_kept_names
from . import multiblock
from . import rows as algebra
from .display import Report, Reportable, formatted, labelled_frame, labels
from .fitted import Estimates, FittedModel
from .imputation import fill_holes
from .meaning import not_for_kernels

_FRAME_AXES = {
    "coef": "xy",
    "vip": "x",
    "vip_predictive": "x",
    "vip_orthogonal": "x",
    "x_explained": "xa",
    "selectivity_ratio": "xy",
    "r2x_per_column": "cx",
    "r2y_per_column": "cy",
    "block_importance": "ba",
    "block_r2x": "bc",
    **{f"{b}_{part}": f"{b}a" for b in "xy" for part in ("weights", "loadings", "rotations")},
}


class PLSModel(Reportable, FittedModel):
    """A fitted PLS model: an immutable pytree.

    Methods take raw rows, run the model's steps on them, and return the kind of array they were
    given. The columns of a data frame are matched by name. With `missing="skip"`, the default of a
    model fitted that way, holes in X are filled by trimmed score regression.
    """

    names: Names = eqx.field(static=True)
    missing: str = eqx.field(static=True, default="error")
    chain: Chain | None = None
    blocks: Blocks | None = eqx.field(static=True, default=None)
    library: Library | None = None
    row_weight: Float[AnyArray, "... n"] | None = None
    """For `Robust`: the weight, from 0 to 1, that each training row ended with."""

    __repr__ = Reportable.__repr__
    # `jax.jit(model.predict)` hashes the model, and its arrays would refuse.
    __hash__ = object.__hash__  # type: ignore

    @property
    def x_names(self) -> list[str]:
        """The names of X's columns: those of the data frame, or x0, x1, ..."""
        return labels(self.names.x, "x", self._n_inputs)

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns after the steps, which `coef` and the like go by."""
        if self.chain is None:
            return self.x_names
        return labels(feature_names(self.chain, self.names.x), "feature", self.x_mean.shape[-1])

    @property
    def steps(self) -> tuple[Step, ...]:
        """The steps, with what they learnt."""
        steps = () if self.chain is None else self.chain.steps
        steps = steps[:-1] if isinstance(self.method, Kernel) else steps
        return with_kept_names(steps, self.names.x)

    @property
    def block_names(self) -> list[str]:
        """Empty for a model without blocks."""
        return [] if self.blocks is None else list(self.blocks.names)

    @property
    @not_for_kernels
    def block_importance(self) -> Float[AnyArray, "... blocks a"]:
        """Each block's share of each component's squared weights. `to_frame` adds the names."""
        return multiblock.block_importance(self._x_side, self._blocks)

    @property
    @not_for_kernels
    def block_r2x(self) -> Float[AnyArray, "... blocks counts"]:
        """`r2x` for each block."""
        return multiblock.block_r2x(self.estimates.x, self._blocks)

    @property
    def y_names(self) -> list[str]:
        """The names of Y's columns: those of the data frame, or y0, y1, ..."""
        return labels(self.names.y, "y", self.y_mean.shape[-1])

    def preprocess(self, X: Any, *, missing: str | None = None) -> Any:
        """X after the steps, but not yet centred or scaled."""
        skips = self._skips(missing)
        return self._read_x(lambda _, rows: rows + 0, self.estimates, X, -2, skips, self.steps)

    def predict(self, X: Any, n_components: Any = None, *, missing: str | None = None) -> Any:
        """Predict Y (n x q) from the first `n_components`, which may be traced. 0 is the mean."""
        return self._on_x(
            lambda model, rows: self._like_y(self._predict(model, rows)),
            X,
            missing,
            row_axis=-1 if self.y_is_vector else -2,
            n_components=n_components,
        )

    def predict_path(self, X: Any, *, missing: str | None = None) -> Any:
        """Predictions from 0, 1, 2, ... components: (A + 1) x n x q."""
        skips = self._skips(missing)

        def path(model: Estimates, rows: AnyArray) -> AnyArray:
            counts = range(self.n_components + 1)
            size = len(counts) * len(rows) * model.y.mean.size * rows.dtype.itemsize
            require_memory(2 * size, "The predictions", "Pass fewer rows at a time.")
            if self.library is not None:
                return self._like_y(self._local_path(model, rows))
            if not (skips and may_have_holes(Table("X", rows))):
                return self._like_y(algebra.predict_path(model, rows))
            each = [algebra.predict(m, fill_holes(m, rows)) for m in map(model.first, counts)]
            return self._like_y(namespace(*each).stack(each, axis=-3))

        return self._read_x(path, self.estimates, X, -1 if self.y_is_vector else -2, skips)

    def transform(self, X: Any, *, missing: str | None = None) -> Any:
        """The X scores: n x A."""
        return self._on_x(self._scores, X, missing)

    def transform_y(self, Y: Any) -> Any:
        """The Y scores: n x A."""

        def scores(model: Estimates, rows: AnyArray) -> AnyArray:
            rotations = self.method.present_y(model.y.side, model.x.side).rotations
            return algebra.project(model.y, rotations, rows)

        table = read_table("Y", Y, self.names.y)
        return apply_to_rows(scores, self.estimates, table, self.y_mean.shape[-1], self.names.y)

    @not_for_kernels
    def block_scores(self, X: Any, *, missing: str | None = None) -> dict[str, Any]:
        """Each block's own scores, n x A, by its name."""

        def scores(model: Estimates, rows: AnyArray) -> AnyArray:
            scaled = algebra.preprocess(model.x, rows)
            return multiblock.block_scores(self._presented(model), self._blocks, scaled)

        each = self._on_x(
            lambda *both: namespace(both[1]).moveaxis(scores(*both), -3, 0), X, missing
        )
        return dict(zip(self.block_names, each, strict=True))

    @not_for_kernels
    def inverse_transform(self, T: Any) -> Any:
        """The rows of X, after the steps, that the scores `T` describe: n x p."""

        def rows(model: Estimates, scores: AnyArray) -> AnyArray:
            return algebra.restore(model.x, matmul(scores, self._presented(model).loadings.mT))

        return apply_to_rows(rows, self.estimates, read_table("T", T), self.n_components, None)

    def remove_orthogonal(self, X: Any, *, missing: str | None = None) -> Any:
        """For `OPLS`: X, after the steps, less the part that is orthogonal to Y."""
        if not isinstance(self.method, OPLS):
            raise ValueError("remove_orthogonal needs a model fitted with method=OPLS().")

        def filtered(model: Estimates, rows: AnyArray) -> AnyArray:
            scores, loadings = self._scores(model, rows), self._presented(model).loadings
            first = self.n_predictive
            orthogonal = matmul(scores[..., first:], loadings[..., first:].mT)
            return rows - safe_divide(orthogonal, model.x.gain[..., None, :])

        return self._on_x(filtered, X, missing)

    def t2(self, X: Any, *, missing: str | None = None) -> Any:
        """Hotelling's T2: each row's squared distance from the centre, in score deviations."""
        return self._on_x(algebra.t2, X, missing, row_axis=-1)

    def spe(self, X: Any, *, missing: str | None = None) -> Any:
        """Each row's sum of squared residuals in preprocessed X."""
        return self._on_x(algebra.spe, X, missing, row_axis=-1)

    def leverage(self, X: Any, *, missing: str | None = None) -> Any:
        """The diagonal of T (T'T)^-1 T'. It leaves out the 1 / n that the mean adds."""
        return self._on_x(algebra.leverage, X, missing, row_axis=-1)

    @not_for_kernels
    def score_contributions(self, X: Any, *, missing: str | None = None) -> Any:
        """What each feature adds to each score: n x p x A. Summed over p it is `transform`."""

        def contributions(model: Estimates, rows: AnyArray) -> AnyArray:
            size = rows.size * self.n_components * rows.dtype.itemsize
            require_memory(size, "The contributions", "Pass fewer rows at a time.")
            rotations = self._presented(model).rotations
            return algebra.preprocess(model.x, rows)[..., None] * rotations[..., None, :, :]

        return self._on_x(contributions, X, missing, row_axis=-3)

    @not_for_kernels
    def t2_contributions(self, X: Any, *, missing: str | None = None) -> Any:
        """What each feature adds to `t2`: n x p. Single terms can be negative."""
        return self._on_x(algebra.t2_contributions, X, missing)

    @not_for_kernels
    def spe_contributions(self, X: Any, *, missing: str | None = None) -> Any:
        """What each feature adds to `spe`, which is its squared residual: n x p."""
        return self._on_x(lambda model, rows: algebra.x_residuals(model, rows) ** 2, X, missing)

    def truncate(self, n_components: Any) -> Self:
        """The model with its first `n_components`. A traced count zeroes the others instead."""
        return replace(self, estimates=self._first(n_components))

    def to_frame(self, member: str = "coef", backend: str = "pandas") -> Any:
        """A member such as "coef", "vip" or "x_loadings" as a pandas or polars data frame."""
        if member not in _FRAME_AXES:
            raise ValueError(f"member must be one of {', '.join(_FRAME_AXES)}, not {member!r}.")
        if self.x_mean.ndim > 1:
            raise ValueError("to_frame takes one model. Pick one from the stack with jax.tree.map.")
        axes: dict[str, tuple[str, list]] = {
            "x": ("feature", self.feature_names),
            "b": ("block", self.block_names),
            "y": ("target", self.y_names),
            "a": ("component", [f"component_{a + 1}" for a in range(self.n_components)]),
            "c": ("n_components", list(range(self.n_components + 1))),
        }
        row_axis, *column_axis = _FRAME_AXES[member]
        title, row_labels = axes[row_axis]
        column_labels = axes[column_axis[0]][1] if column_axis else [member]
        values = np.asarray(getattr(self, member)).reshape(len(row_labels), len(column_labels))
        columns = dict(zip(column_labels, values.T, strict=True))
        return labelled_frame(title, row_labels, columns, backend)

    def _first(self, count: Any) -> Estimates:
        if count is None:
            return self.estimates
        if not is_traced(count):
            count = read_count(
                "n_components", count, 0, self.n_components, "as many as were fitted"
            )
        elif count.ndim or count.dtype.kind not in "iu":
            raise TypeError(f"n_components must be one integer, not {jax.typeof(count)}.")
        return self.estimates.first(count)

    def _presented(self, model: Estimates) -> Side:
        return self.method.present_x_beside(model.x.side, model.y.side)

    @property
    def _n_inputs(self) -> int:
        return self.x_mean.shape[-1] if self.chain is None else self.chain.n_inputs

    @property
    def _blocks(self) -> Blocks:
        if self.blocks is None:
            raise AttributeError("This model has no blocks. Fit it with blocks=.")
        return self.blocks

    def _predict(self, model: Estimates, rows: AnyArray) -> AnyArray:
        if self.library is None:
            return algebra.predict(model, rows)
        # A traced count has zeroed the later components instead of dropping them.
        path = self._local_path(model, rows)
        return namespace(path, model.n_effective).take(path, model.n_effective, axis=0)

    def _local_path(self, model: Estimates, rows: AnyArray) -> AnyArray:
        if model.x.mean.ndim > 1:
            raise ValueError("A stack of Local models predicts only under jax.vmap.")
        parts = self.method, self.library, self.options.center, model.x.mean * model.x.gain
        scaled, count = algebra.preprocess(model.x, rows), model.x.side.score_sd.shape[-1]
        method, library, center, origin = _beside(scaled, parts)
        scaling = Scaling(center, False, origin=origin.astype(scaled.dtype))
        path = _predict_locally(scaled, method, library, scaling, range(count))
        return path * model.y.scale + model.y.mean

    def _scores(self, model: Estimates, rows: AnyArray) -> AnyArray:
        return algebra.project(model.x, self._presented(model).rotations, rows)

    def _skips(self, missing: str | None) -> bool:
        return read_missing(self.missing if missing is None else missing) == "skip"

    def _on_x(
        self,
        function: Callable[[Estimates, AnyArray], AnyArray],
        X: Any,
        missing: str | None = None,
        row_axis: int = -2,
        n_components: Any = None,
    ) -> Any:
        skips = self._skips(missing)

        def compute(model: Estimates, rows: AnyArray) -> AnyArray:
            has_holes = skips and may_have_holes(Table("X", rows))
            return function(model, fill_holes(model, rows) if has_holes else rows)

        return self._read_x(compute, self._first(n_components), X, row_axis, skips)

    def _unread(self, X: Any) -> set[str]:
        """The columns that a data frame can do without."""
        names, weight = self.names.x, self.estimates.x.weight
        if names is None or type(X) is np.ndarray or self.chain or is_traced(weight):
            return unread_columns(self.chain, names)
        is_read = np.asarray(weight).reshape(-1, len(names)).any(axis=0)
        return {names[j] for j in np.flatnonzero(~is_read)}

    def _read_x(
        self,
        compute: Callable,
        model: Estimates,
        X: Any,
        row_axis: int,
        allow_holes: bool,
        steps: tuple[Step, ...] | None = None,
    ) -> Any:
        """Call `compute` on the rows of `X` after `steps`, which by default are all."""
        names, width = self.names.x, self._n_inputs
        if self.blocks is not None and isinstance(X, Mapping):
            table = read_new_blocks(X, self.blocks, names, self._unread(X))
        else:
            table = read_table("X", X, names, self._unread(X))
        if self.chain is None:
            return apply_to_rows(compute, model, table, width, names, row_axis, allow_holes)
        steps = self.chain.steps if steps is None else steps

        def after_steps(model: Estimates, rows: AnyArray) -> AnyArray:
            raw = Table("X", rows, names, table.index if table.values.ndim > 1 else None)
            return compute(model, run_steps(_beside(rows, steps), raw))

        return apply_to_rows(after_steps, model, table, width, names, row_axis, allow_holes)

    def _report(self) -> Report:
        heading = (
            f"PLSModel: {type(self.method).__name__}, {self._n_inputs} features, "
            f"{self.y_mean.shape[-1]} target(s), {self.n_components} component(s)"
        )
        if not isinstance(self.x_mean, AnyArray) or is_traced(self) or self.x_mean.ndim > 1:
            return Report(f"{heading}; {'traced' if is_traced(self) else 'a stack'}")
        columns = [
            ("components", formatted(range(self.n_components + 1), "d")),
            *([("R2X", formatted(self.r2x, ".3f"))] if self.method.describes_x else []),
            ("R2Y", formatted(self.r2y, ".3f")),
        ]
        if 1 < len(self.y_names) <= 6:
            per_target = zip(self.y_names, self.r2y_per_column.T, strict=True)
            columns += [(f"R2 {name}", formatted(r2, ".3f")) for name, r2 in per_target]
        notes = [f"Steps: {', '.join(map(repr, self.steps))}"] if self.steps else []
        if self.is_linear and self.n_effective:
            is_opls, names = isinstance(self.method, OPLS), self.feature_names
            vip = np.asarray(self.vip_predictive if is_opls else self.vip)
            top = ", ".join(f"{names[j]} {vip[j]:.2f}" for j in np.argsort(-vip, stable=True)[:5])
            notes.append(f"Highest {'predictive ' * is_opls}VIP: {top}")
        if self.library is not None:
            notes.append("These figures are the global model's. Cross-validate the local ones.")
        if self.row_weight is not None:
            notes.append(f"{(self.row_weight < 0.5).sum()} row(s) have under half their weight.")
        if self.n_effective < self.n_components:
            notes.append(f"The data supports {self.n_effective} component(s). The rest are zero.")
        return Report(heading, columns, notes)


@compiled_for_jax
def _predict_locally(
    rows: AnyArray, method: Local, library: Library, scaling: Scaling, components: range
) -> AnyArray:
    return method.predict_path(library, rows, scaling, len(components))


def _beside(rows: AnyArray, tree: PyTree) -> PyTree:
    """`tree` in NumPy if `rows` are, as they are for a model on a CPU."""
    if namespace(rows) is not np or is_traced(tree):
        return tree
    return jax.tree.map(lambda leaf: np.asarray(leaf) if is_concrete_jax(leaf) else leaf, tree)
