"""Fits and cross-validation of data that is seen once, a batch at a time."""

from .batches import row_batches
from .cross_validation import (
    cross_validate_batches,
    cross_validate_moments,
    select_from_batches,
    select_from_moments,
)
from .fit import fit_batches, fit_moments
from .folds import fold_moments
from .moments import Moments

__all__ = [
    "Moments",
    "cross_validate_batches",
    "cross_validate_moments",
    "fit_batches",
    "fit_moments",
    "fold_moments",
    "row_batches",
    "select_from_batches",
    "select_from_moments",
]
