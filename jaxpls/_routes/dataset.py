"""The arrays that all resamples share."""

from __future__ import annotations

from typing import NamedTuple

from jaxtyping import Float, Int, PyTree, Real

from .._backend.arrays import Absent, AnyArray, namespace, stop_gradient, subtract_as


class Dataset(NamedTuple):
    """X and Y as the caller has them. `weight` has the type that the route computes in."""

    x: Real[AnyArray, "n p"]
    y: Real[AnyArray, "n q"]
    weight: Float[AnyArray, " n"]
    anchors: Int[AnyArray, " 3"]
    """Rows with a weight, whose median serves as a typical row."""
    counts: Float[AnyArray, " n"] | None = None
    """How many observations each row stands for, if not one. It sets the degrees of freedom."""
    learning: PyTree = None
    """A `Learning`, if X came from steps that each resample has to learn again."""

    def typical_rows(self) -> tuple[Float[AnyArray, " p"], Float[AnyArray, " q"]]:
        x, y = (median_of_three(b[self.anchors].astype(self.weight.dtype)) for b in self[:2])
        return x, y


class Stored(NamedTuple):
    """A block kept as `values = (original - shift) / unit`, so that offsets cost no digits."""

    values: Float[AnyArray, "... n p"]
    shift: Float[AnyArray, "... p"]
    unit: Float[AnyArray, "... p"] | None = None
    """None stands for 1."""
    observed: Float[AnyArray, "... n p"] | Absent = None
    """For data with holes: 1 where there is a value. The values are 0 elsewhere."""

    def in_original_units(self, vectors: Float[AnyArray, "... p"]) -> Float[AnyArray, "... p"]:
        return vectors if self.unit is None else vectors * self.unit


def median_of_three(rows: Float[AnyArray, "3 p"]) -> Float[AnyArray, " p"]:
    """Near the mean, safe from one outlier, and exact for a constant column."""
    rows = stop_gradient(rows)
    xp = namespace(rows)
    # The largest of the pairs' minima. XLA keeps a reduction, where it would redo a formula.
    return xp.minimum(rows, xp.concatenate([rows[1:], rows[:1]])).max(axis=0)


def shifted(block: Real[AnyArray, "... n p"], shift: Float[AnyArray, " p"]) -> AnyArray:
    return subtract_as(shift.dtype, block, shift)
