"""Extended multiplicative signal correction."""

from __future__ import annotations

from typing import ClassVar, Self

import equinox as eqx
from jaxtyping import Float

from .._backend.arrays import (
    Absent,
    AnyArray,
    choose,
    epsilon,
    matvec,
    multiply_into,
    namespace,
    subtract_into,
    vecdot,
    vecmat,
)
from .._backend.module import changed, setting
from ._detrend import trend
from ._step import Step, require_columns, require_count, require_order


class EMSC(Step):
    """Fit each row as a multiple of the mean training row plus a polynomial, and undo both."""

    degree: int = setting(default=2)
    reference: Float[AnyArray, "... p"] | Absent = eqx.field(default=None, init=False, repr=False)
    """The mean training row. A fit sets it."""

    fails_when: ClassVar[str] = "it is flat, or has nothing in common with the mean row"

    def __check_init__(self) -> None:
        require_count(self, "degree", self.degree, 0)

    def learn(self, rows: Float[AnyArray, "n p"], weight: Float[AnyArray, "... n"]) -> Self:
        return changed(self, reference=vecmat(weight, rows))

    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n p"]:
        xp, multiples = namespace(rows, self.reference), self.multiples(rows)
        rounding = 8 * epsilon(rows) * xp.sqrt(vecdot(rows, rows) / _square(self._shape)[..., None])
        factor = choose(abs(multiples) > rounding, 1 / multiples, xp.nan)
        corrected = multiply_into(subtract_into(rows, trend(rows, self.degree)), factor[..., None])
        corrected += self.baseline[..., None, :]
        return corrected

    def multiples(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n"]:
        """How many times each row holds the reference."""
        shape = self._shape
        return matvec(rows, shape / _square(shape)[..., None])

    @property
    def baseline(self) -> Float[AnyArray, "... p"]:
        """The polynomial in the reference, which every corrected row has too."""
        return trend(self.reference, self.degree)

    @property
    def _shape(self) -> Float[AnyArray, "... p"]:
        if self.reference is None:
            raise ValueError(f"{self} has no reference yet. Pass it to a fit, or call its learn.")
        shape = self.reference - self.baseline
        return shape - trend(shape, self.degree)  # Or a row's offset would multiply the rounding.

    def for_columns(self, names: tuple[str, ...] | None, count: int) -> Self:
        require_columns(self, count, self.degree + 3)
        require_order(self, names if self.degree else None)
        return self


def _square(vectors: Float[AnyArray, "... p"]) -> Float[AnyArray, "..."]:
    return vecdot(vectors, vectors)
