"""Pad host data to a few sizes, so that compiled programs are reused."""

from typing import Any

import numpy as np
from jaxtyping import Shaped

from .._operators.buffers import aligned_empty
from .._operators.dataset import Fold


def round_up(size: int, significant_bits: int) -> int:
    step = 1 << max(size.bit_length() - significant_bits, 0)
    return -(-size // step) * step


def padded_rows(n: int, p: int) -> int:
    """Small problems cost little to pad and relatively much to compile, so they pad more."""
    return max(32, round_up(n, 1 if n * p <= 2**14 else 3 if n * p <= 2**20 else 5))


def padded_rows_off_cpu(n: int, p: int) -> int:
    """Padding is a copy on the host, which for large data would cost more than a compile saves."""
    return padded_rows(n, p) if n * p <= 2**20 else n


def padded_components(count: int) -> int:
    return next((size for size in (5, 10, 15, 20) if count <= size), round_up(count, 3))


def padded_folds(folds: Fold, n: int, n_padded: int) -> Fold:
    """Widen the index arrays to what they would be if the padding rows were dealt out too."""

    def widen(part: Any) -> np.ndarray:
        width = part.shape[1]
        if width <= 1:
            return part
        wide = np.zeros((len(part), _padded_width(width, n, n_padded)), part.dtype)
        wide[:, :width] = part
        return wide

    return Fold(folds.number, *map(widen, folds[1:]))


def _padded_width(width: int, n: int, n_padded: int) -> int:
    shares = max(round(n / width), 1)
    even_share = -(-n_padded // shares)
    return even_share if width <= even_share else round_up(width, 3)


def pad_rows(values: Shaped[np.ndarray, "n *p"], n_rows: int, dtype: np.dtype) -> np.ndarray:
    buffer = room_for(values, n_rows, dtype)
    buffer[: len(values)] = values
    return buffer


def room_for(values: np.ndarray, n_rows: int, dtype: np.dtype) -> np.ndarray:
    """Room for `values`, followed by rows of zeros."""
    buffer = aligned_empty((n_rows, *values.shape[1:]), dtype)
    buffer[len(values) :] = 0
    return buffer
