"""Checks on data that is allowed to have holes."""

import jax
import jax.core
import numpy as np

from .._backend.arrays import is_traced, namespace
from .._routes.resample import Resample, training_counts
from .checks import require_finite, require_no_empty
from .tables import Table

__all__ = ["may_have_holes", "require_no_empty", "require_targets_in_training"]


def may_have_holes(table: Table) -> bool:
    """Whether `table` has a NaN, or is traced and so might. An infinity is an error."""
    if is_traced(table.values):
        return True
    xp = namespace(table.values)
    with jax.core.eval_context():
        holes = xp.isnan(table.values)
        if xp.isinf(table.values).any():
            require_finite(table)
        return bool(holes.any())


def require_targets_in_training(y: Table, weight: np.ndarray, folds: Resample | None) -> None:
    if is_traced(y.values):
        return
    for target, values in enumerate(np.asarray(y.values).T):
        counts = training_counts(folds, weight * ~np.isnan(values))
        if counts.min() < 2:
            where = f" of fold {counts.argmin()}" if len(counts) > 1 else ""
            raise ValueError(
                f"{y.name}'s column {y.column(target)} has {counts.min()} value(s) in the training "
                f"rows{where}. A fit needs 2 or more."
            )
