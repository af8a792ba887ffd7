"""Probabilistic quotient normalisation."""

from __future__ import annotations

from typing import ClassVar, Self

import equinox as eqx
from jaxtyping import Float

from .._backend.arrays import Absent, AnyArray, safe_divide
from .._backend.medians import weighted_median
from .._backend.module import changed
from ._step import Step


class PQN(Step):
    """Divide each row by the median of its quotients with the median training row.

    Columns in which that row is zero have no quotient. Dieterle et al. (2006) first give all rows
    one sum, as `Normalize("l1")` does.
    """

    reference: Float[AnyArray, "... p"] | Absent = eqx.field(default=None, init=False, repr=False)
    """The median training row. A fit sets it."""

    fails_when: ClassVar[str] = "the median of its quotients with the median row is zero"

    def learn(self, rows: Float[AnyArray, "n p"], weight: Float[AnyArray, " n"]) -> Self:
        return changed(self, reference=weighted_median(rows.T, weight))

    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n p"]:
        if self.reference is None:
            raise ValueError(f"{self} has no reference yet. Pass it to a fit, or call its learn.")
        reference = self.reference[..., None, :]
        is_counted = (reference != 0).astype(rows.dtype)
        return rows / weighted_median(safe_divide(rows, reference), is_counted)[..., None]
