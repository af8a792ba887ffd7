"""Standard normal variate."""

from __future__ import annotations

from typing import ClassVar, Self

from jaxtyping import Float

from .. import kernels
from .._backend.arrays import AnyArray, choose, namespace, vecdot
from ._step import Step, require_columns


class SNV(Step):
    """Centre each row, and divide it by its standard deviation (over p - 1)."""

    fails_when: ClassVar[str] = "it is flat"

    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n p"]:
        xp, first = namespace(rows), rows[..., 0]
        centred = rows - first[..., None]  # A flat row becomes exactly zero.
        centred -= centred.mean(axis=-1, keepdims=True)
        sd = xp.sqrt(vecdot(centred, centred) / (rows.shape[-1] - 1))
        centred *= choose(~kernels.is_constant(first, sd), 1 / sd, xp.nan)[..., None]
        return centred

    def for_columns(self, names: tuple[str, ...] | None, count: int) -> Self:
        require_columns(self, count, 2)
        return self
