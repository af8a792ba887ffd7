"""Folds as masks over all rows, so that no row has to leave its device."""

import numpy as np

from .._routes.resample import Resample, Rows

_MOST_FOLDS_A_REPEAT = 32


def as_masks(folds: Resample, n: int) -> Resample | None:
    """The same folds without row numbers, unless masks would be far larger."""
    n_folds, width = folds.held.is_real.shape
    if width * _MOST_FOLDS_A_REPEAT < n:
        return None

    def times(rows: Rows) -> np.ndarray:
        cells = (rows.numbers + n * np.arange(n_folds)[:, None])[rows.is_real]
        return np.bincount(cells, minlength=n_folds * n).reshape(n_folds, n)

    if (times_held := times(folds.held)).max() > 1:
        return None
    return folds._replace(
        held=Rows(None, times_held > 0), left_out=Rows(None, times(folds.left_out) > 0)
    )
