"""Polynomial baselines."""

from __future__ import annotations

from functools import lru_cache
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, matmul, subtract_into
from .._backend.module import setting
from ._step import Step, require_columns, require_count, require_order


class Detrend(Step):
    """Subtract from each row its least-squares polynomial in the column number."""

    degree: int = setting(default=1)

    is_linear: ClassVar[bool] = True

    def __check_init__(self) -> None:
        require_count(self, "degree", self.degree, 0)

    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n p"]:
        rows = rows - rows[..., :1]  # A flat row becomes exactly zero, which later steps notice.
        return subtract_into(rows, trend(rows, self.degree))

    def for_columns(self, names: tuple[str, ...] | None, count: int) -> Self:
        require_columns(self, count, self.degree + 2)
        require_order(self, names if self.degree else None)
        return self


def trend(rows: Float[AnyArray, "... p"], degree: int) -> Float[AnyArray, "... p"]:
    basis = _polynomials(rows.shape[-1], degree).astype(rows.dtype)
    parts = matmul(rows, basis)
    return matmul(parts, basis.T) if degree else parts * basis[:, 0]


@lru_cache(maxsize=32)
def _polynomials(p: int, degree: int) -> Float[np.ndarray, "p terms"]:
    """An orthonormal basis."""
    if not degree:  # QR's is not quite constant, and would roughen a flat stretch.
        return np.full((p, 1), p**-0.5)
    return np.linalg.qr(np.vander(np.linspace(-1, 1, p), degree + 1, increasing=True))[0]
