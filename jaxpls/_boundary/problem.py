"""Checked data and options, ready to be fitted on any folds."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from .._methods.method import Method
from .._model.fitted import FitOptions
from .._resampling.folds import Splits, no_split
from ..kernels._arithmetic import AnyArray
from .checks import is_traced, read_count, require_finite, require_same_rows
from .holes import may_have_holes, require_no_empty, require_targets_in_training
from .meshes import sharding_of
from .options import (
    Options,
    read_feature_weight,
    read_fit_options,
    read_missing,
    read_sample_weight,
)
from .placement import Mode, float_type, mode_of
from .tables import Table, read_table

MISSING_ADVICE = 'Pass missing="skip" to fit on the observed cells.'
_SEARCHED_LATE_FROM = 2**16  # Cells.


@dataclass(frozen=True)
class Problem:
    x: Table
    y: Table
    y_is_vector: bool
    options: FitOptions
    sample_weight: Float[AnyArray, " n"]
    feature_weight: Float[AnyArray, " p"]
    mode: Mode
    dtype: np.dtype
    missing: str = "error"
    has_holes: bool = False

    @property
    def shape(self) -> tuple[int, int, int]:
        n, p = self.x.values.shape
        return n, p, self.y.values.shape[1]

    @property
    def arrays(self) -> tuple[AnyArray, AnyArray, AnyArray]:
        return self.x.values, self.y.values, self.sample_weight

    def read_components(self, name: str, count: Any, splits: Splits | None = None) -> int:
        """Check `count`, and that the method has a meaning on the training rows of `splits`."""
        n, p, q = self.shape
        method = self.options.method
        reason = f"with this {type(method).__name__} on {n} rows, {p} features and {q} target(s)"
        count = read_count(name, count, 0, method.most_components(n, p, q), reason)
        weight = known_or_ones(self.sample_weight)
        n_training = splits.folds.training_rows(weight).min() if splits else (weight > 0).sum()
        in_use = np.count_nonzero(known_or_ones(self.feature_weight))
        if objection := method.objection(int(n_training), int(in_use), q, count):
            raise ValueError(objection)
        if self.has_holes:
            require_targets_in_training(self.y, weight, (splits or no_split()).folds)
        return count

    def keep(self, values: Any) -> AnyArray:
        """A copy for a result to hold, of the kind that this call returns."""
        if self.mode is Mode.TRACED:  # XLA would fold whatever follows from a constant, slowly.
            return jax.lax.optimization_barrier(jnp.asarray(values))
        return jnp.asarray(values) if self.mode.follows_jax else np.array(values)

    def require_finite_x(self) -> None:
        if self.missing == "error":
            require_finite(self.x, MISSING_ADVICE)


def read_problem(X: Any, Y: Any, options: Options) -> Problem:
    x, y = read_table("X", X), read_table("Y", Y)
    if isinstance(x.values, np.ndarray) and not is_traced(y.values) and not sharding_of(y.values):
        y = y._replace(values=np.asarray(y.values))  # Host X keeps its precision beside any Y.
    mode = mode_of((x, y), dict(options))
    dtype = float_type(mode, x, y)
    y_is_vector = y.values.ndim == 1
    with mode.computing():
        x, y = as_matrix(x), as_matrix(y)
        require_same_rows(x, y)
        if len(x.values) < 2:
            raise ValueError(f"X has {len(x.values)} rows. A fit needs 2 or more.")
        fit_options = read_fit_options(options, dtype)
        sample_weight = read_sample_weight(options.get("sample_weight"), x, dtype)
        feature_weight = read_feature_weight(options.get("feature_weight"), x, dtype)
        missing = read_missing(options.get("missing", "error"))
        if missing == "skip":
            has_holes = _check_holes(x, y, fit_options.method, sample_weight, feature_weight)
        else:
            has_holes = False
            # No route trusts a fit on NaN or infinity, so large X is searched only then.
            if x.values.size < _SEARCHED_LATE_FROM:
                require_finite(x, MISSING_ADVICE)
            require_finite(y, MISSING_ADVICE)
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
    )


def _check_holes(
    x: Table, y: Table, method: Method, sample_weight: AnyArray, feature_weight: AnyArray
) -> bool:
    if not any([may_have_holes(x), may_have_holes(y)]):
        return False
    if not method.skips_missing:
        raise ValueError(
            f'{type(method).__name__} has no form for data with holes, so missing="skip" cannot '
            "help. Use Regression, OPLS, Sparse or Canonical, or fill the holes first."
        )
    require_no_empty(x, 0, known_or_ones(sample_weight) > 0)
    require_no_empty(x, 1, known_or_ones(feature_weight) > 0)
    require_no_empty(y, 1)
    return True


def known_or_ones(weight: AnyArray) -> np.ndarray:
    is_known = not is_traced(weight) and getattr(weight, "is_fully_addressable", True)
    return np.asarray(weight) if is_known else np.ones(len(weight))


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
