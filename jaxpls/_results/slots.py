"""How a result lays out its held-out rows.

A slot is a padded set of rows of one fold. As a rule it is the whole fold. Where folds are so
uneven that padding would dwarf the rows, each row has its own slot, in the order of the folds.
"""

from __future__ import annotations

import math
from typing import Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, Int, Shaped

from .._backend.arrays import AnyArray, namespace
from .._backend.module import Module
from .._inputs.checks import require_memory


class RowSlots(Module):
    """Which fold each slot belongs to, where every row has its own."""

    starts: Int[AnyArray, " folds+1"]
    """The first slot of each fold, and the number of slots."""
    n_slots: int = eqx.field(static=True)
    widest: int = eqx.field(static=True)

    @classmethod
    def of_sizes(cls, sizes: Int[np.ndarray, " folds"]) -> Self:
        starts = np.cumulative_sum(sizes, dtype=np.int32, include_initial=True)
        return cls(starts, int(starts[-1]), int(sizes.max()))

    @property
    def fold(self) -> Int[AnyArray, " slots"]:
        xp = namespace(self.starts)
        return xp.searchsorted(self._starts, xp.arange(self.n_slots), side="right") - 1

    def sum_by_fold(self, terms: Float[AnyArray, "..."], axis: int) -> Float[AnyArray, "..."]:
        xp = namespace(terms, self.starts)
        if xp is np:
            return np.add.reduceat(terms, self._starts[:-1], axis, np.float64).astype(terms.dtype)
        sums = jax.ops.segment_sum(xp.moveaxis(terms, axis, 0), self.fold, len(self._starts) - 1)
        return xp.moveaxis(sums, 0, axis)

    def padded(self, values: Shaped[AnyArray, "..."], axis: int, row_axis: int) -> AnyArray:
        """`values` with a fold for each slot on `axis`, and zeros after its rows on `row_axis`."""
        xp, starts = namespace(values, self.starts), self._starts
        cells = (len(starts) - 1) * self.widest
        require_memory(
            cells * (10.0 + 2 * math.prod(values.shape) // self.n_slots * values.dtype.itemsize),
            f"Padding {len(starts) - 1} folds to {self.widest} rows",
            "Use `predictions` and the curves, which need no padding.",
        )
        slots = starts[:-1, None] + xp.arange(self.widest, dtype=starts.dtype)
        values = xp.moveaxis(values, (axis, row_axis), (-2, -1))[..., 0]
        taken = xp.take(values, slots, axis=-1, mode="clip")
        is_real = (slots < starts[1:, None])[(None,) * (taken.ndim - 2)]
        taken = xp.where(is_real, taken, np.zeros((), values.dtype))
        return xp.moveaxis(taken, (-2, -1), (axis, row_axis))

    @property
    def _starts(self) -> Int[AnyArray, " folds+1"]:
        """All members of a stack have the same."""
        return self.starts.reshape(-1, self.starts.shape[-1])[0]
