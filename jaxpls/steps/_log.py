"""Logarithms."""

from __future__ import annotations

from typing import ClassVar

from jaxtyping import ArrayLike, Float

from .._backend.arrays import AnyArray, choose, namespace
from ._step import Step


class Log(Step):
    """The natural logarithm of each value plus `offset`, which may be traced."""

    offset: ArrayLike = 0.0

    takes_holes: ClassVar[bool] = True
    fails_when: ClassVar[str] = "the value plus the offset is not above zero"

    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n p"]:
        xp = namespace(rows, self.offset)
        shifted = rows + xp.asarray(self.offset, rows.dtype)
        # NaN would pass for a hole.
        return xp.log(choose(~(shifted < 0), shifted, 0))
