"""Choose rows that cover the data, each as far as can be from those chosen before.

Kennard and Stone (1969), Technometrics 11, 137-148. With the distances in Y added it is SPXY:
Galvão et al. (2005), Talanta 67, 736-740. No n x n matrix is ever held.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

_PAIRS_AT_ONCE = 2**18


class Points(NamedTuple):
    """The rows of one block, about a point in their middle."""

    values: Float[np.ndarray, "n k"]
    squared_length: Float[np.ndarray, " n"]
    weight: float = 1.0
    """What its distances are multiplied by."""

    @classmethod
    def of(cls, block: Float[np.ndarray, "n k"]) -> Self:
        # An offset would cost the products their digits. A median and a power of two also keep
        # whole numbers exact, and so their ties.
        values = np.array(block, np.float64, order="C")
        values -= np.median(values[:: -(-len(values) // 256)], axis=0)
        np.ldexp(values, -np.frexp(max(values.max(), -values.min()))[1], out=values)
        return cls(values, np.vecdot(values, values))

    def distances(self, rows: Int[np.ndarray, " m"], others: slice) -> Float[np.ndarray, "m _"]:
        squares = -2 * self.values[rows] @ self.values[others].T
        squares += self.squared_length[rows, None]
        squares += self.squared_length[others]
        return self.weight * np.sqrt(squares.clip(min=0, out=squares), out=squares)


def spread_rows(
    blocks: Sequence[Float[np.ndarray, "n _"]], count: int, units: Int[np.ndarray, " n"]
) -> Int[np.ndarray, " chosen"]:
    """At least `count` rows, in the order of choice. Each brings the rest of its unit along."""
    spaces = [Points.of(block) for block in blocks]
    if len(spaces) > 1:  # Each block's largest distance counts as 1.
        diameters = [_farthest_pair([points])[0] for points in spaces]
        spaces = [s._replace(weight=1 / (d or 1)) for s, d in zip(spaces, diameters, strict=True)]
    first_pair = _farthest_pair(spaces)[1]
    gap = np.full(len(units), np.inf)  # To the nearest chosen row, and -1 for those rows.
    chosen: list[int] = []
    while len(chosen) < count:
        row = next((row for row in first_pair if gap[row] >= 0), int(gap.argmax()))
        members = np.flatnonzero(units == units[row])
        for rows in np.array_split(members, -(-len(members) * len(units) // _PAIRS_AT_ONCE)):
            np.minimum(gap, _distances(spaces, rows).min(axis=0, initial=np.inf), out=gap)
        gap[members] = -1
        chosen += [row, *members[members != row].tolist()]
    return np.array(chosen)


def _distances(
    spaces: Sequence[Points], rows: Int[np.ndarray, " m"], others: slice = slice(None)
) -> Float[np.ndarray, "m _"]:
    return np.asarray(sum(points.distances(rows, others) for points in spaces))


def _farthest_pair(spaces: Sequence[Points]) -> tuple[float, list[int]]:
    """The largest distance and its rows, searched from the outside in.

    Two rows are no farther apart than the sum of their distances from the middle, which rules out
    most pairs.
    """
    radius = np.sum([s.weight * np.sqrt(s.squared_length) for s in spaces], axis=0)
    order = np.argsort(-radius, stable=True)
    spaces = [Points(s.values[order], s.squared_length[order], s.weight) for s in spaces]
    radius, n = radius[order], len(order)
    largest, pair, start = 0.0, [0, 1], 0
    while start < n and (stop := int((radius + radius[start] > largest).sum())) > start:
        rows = np.arange(start, min(start + max(_PAIRS_AT_ONCE // (stop - start), 16), stop))
        distances = _distances(spaces, rows, slice(start, stop))
        i, j = np.unravel_index(distances.argmax(), distances.shape)
        if distances[i, j] > largest:
            largest, pair = float(distances[i, j]), sorted(order[[start + i, start + j]].tolist())
        start += len(rows)
    return largest, pair
