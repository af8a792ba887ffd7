"""Multiplicative scatter correction."""

import equinox as eqx

from ._emsc import EMSC


class MSC(EMSC):
    """Regress each row on the mean training row, and undo the offset and the slope."""

    degree: int = eqx.field(static=True, default=0, init=False, repr=False)
