"""The Savitzky-Golay filter."""

from __future__ import annotations

from functools import lru_cache
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float
from numpy.polynomial import legendre

from .._backend.arrays import AnyArray, holds_everywhere, matmul, namespace, stop_gradient, vecdot
from .._backend.module import setting
from ._step import Step, require_count, require_order

# The filter is a banded matrix. BLAS applies pieces of it faster than NumPy can convolve.
_PIECE_COLUMNS, _MOST_JAX_PIECES = 48, 16
_ROUNDING = 2.0**-44  # Of a row's size, with room for what earlier steps have cancelled.


class SavitzkyGolay(Step):
    """Smooth each row, or take a derivative per column, by a polynomial in a moving window.

    The ends come from the polynomials of the first and last windows, as in SciPy's "interp".
    """

    window: int = setting()
    polyorder: int = setting(default=2)
    deriv: int = setting(default=0)

    is_linear: ClassVar[bool] = True

    def __check_init__(self) -> None:
        require_count(self, "deriv", self.deriv, 0)
        require_count(self, "polyorder", self.polyorder, self.deriv)
        require_count(self, "window", self.window, self.polyorder + 1)
        if self.window % 2 == 0:
            raise ValueError(f"SavitzkyGolay's window must be odd, not {self.window}.")

    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n p"]:
        xp, p = namespace(rows), rows.shape[-1]
        size = _PIECE_COLUMNS if xp is np else max(_PIECE_COLUMNS, -(-p // _MOST_JAX_PIECES))
        pieces = _pieces(self.window, self.polyorder, self.deriv, p, size, rows.dtype)
        # From differences, a flat stretch gives exact zeros. Scaling would blow rounding up.
        rises = rows[..., 1:] - rows[..., :-1]
        result = xp.concatenate([matmul(rises[..., read], band) for read, band in pieces], axis=-1)
        if not self.deriv:
            result += rows
        if self.deriv < 2 or rows.dtype != np.float64:
            return result
        # A straight stretch gets exact zeros too. In float32, signal lies too near its rounding.
        gain = max(abs(band).sum(axis=0).max() for _, band in pieces[:: max(len(pieces) - 1, 1)])
        level = xp.sqrt(stop_gradient(vecdot(rows, rows)) / p)[..., None]
        floor = xp.where(level < np.inf, _ROUNDING * gain * level, 0)
        is_signal = abs(result) >= floor
        if holds_everywhere(is_signal):
            return result
        return result - xp.where(is_signal, 0, stop_gradient(result))

    def for_columns(self, names: tuple[str, ...] | None, count: int) -> Self:
        if self.window > count:
            raise ValueError(
                f"SavitzkyGolay's window is {self.window}, longer than the {count} columns "
                "that it is given."
            )
        require_order(self, names)
        return self


@lru_cache(maxsize=32)
def _pieces(
    window: int, polyorder: int, deriv: int, p: int, size: int, dtype: np.dtype
) -> list[tuple[slice, np.ndarray]]:
    """For each run of `size` columns of the result: the differences it reads, and their weights.

    Smoothing gives what is to be added to the row.
    """
    half, places = window // 2, np.linspace(-1, 1, window)
    derivatives = legendre.legder(np.eye(polyorder + 1), deriv, 1 / max(half, 1))
    fit = np.linalg.pinv(legendre.legvander(places, polyorder))
    weights_at = legendre.legval(places, derivatives).T @ fit - (deriv == 0) * np.eye(window)
    weights_at = -weights_at.cumsum(axis=1)[:, :-1]  # Summation by parts, as they sum to zero.
    reach = window - 1

    def piece(first: int) -> tuple[slice, np.ndarray]:
        columns = np.arange(first, min(first + size, p))
        starts = (columns - half).clip(0, p - window)
        band = np.zeros((starts[-1] + reach - starts[0], len(columns)), dtype)
        read = starts - starts[0] + np.arange(reach)[:, None]
        band[read, columns - first] = weights_at[columns - starts].T
        return slice(starts[0], starts[-1] + reach), band

    return [piece(first) for first in range(0, p, size)]
