"""Folds as masks over all rows, so that no row has to leave its device."""

import numpy as np

from .._operators.dataset import EveryRow, Fold

_MOST_FOLDS_A_REPEAT = 32


def as_masks(folds: Fold, n: int) -> Fold | None:
    """The same folds with `EveryRow` for indices, unless masks would be far larger."""
    n_folds, width = folds.held.shape
    if width * _MOST_FOLDS_A_REPEAT < n:
        return None

    def spread(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        cells = rows + n * np.arange(n_folds)[:, None]
        return np.bincount(cells.ravel(), values.ravel(), n_folds * n).reshape(n_folds, n)

    times_held = spread(np.asarray(folds.held), np.asarray(folds.is_held))
    if times_held.max() > 1:
        return None
    amount = spread(np.asarray(folds.removed), np.asarray(folds.amount)).astype(np.int32)
    return folds._replace(
        held=EveryRow(), is_held=times_held > 0, removed=EveryRow(), amount=amount
    )
