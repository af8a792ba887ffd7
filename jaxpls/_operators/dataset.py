"""The arrays that all folds share, and the rows that tell one fold from another."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ..kernels._arithmetic import AnyArray, namespace


class Stored(NamedTuple):
    """A block kept as `values = (original - shift) / unit`, so that offsets cost no digits."""

    values: Float[Any, "n p"]
    shift: Float[AnyArray, " p"]
    unit: Float[AnyArray, " p"]


class Dataset(NamedTuple):
    x: Stored
    y: Stored
    weight: Float[Any, " n"]


@jax.tree_util.register_static
@dataclass(frozen=True)
class EveryRow:
    """Stands for the indices 0 to n - 1. Gathering by them would move rows between devices."""


def take(array: Any, rows: Any) -> Any:
    return array if isinstance(rows, EveryRow) else array[rows]


class Fold(NamedTuple):
    """One split of the rows. Index arrays are padded to a common width; stacks add an axis.

    Row `removed[i]` counts `1 - amount[i]` times in training, and every other row once.
    """

    number: Int[AnyArray, "*folds"]
    held: Int[AnyArray, "*folds h"]
    is_held: Bool[AnyArray, "*folds h"]
    removed: Int[AnyArray, "*folds m"]
    amount: Int[AnyArray, "*folds m"]

    def training_weight(self, weight: Float[Array, " n"]) -> Float[Array, " n"]:
        amount = self.amount.astype(weight.dtype)
        if isinstance(self.removed, EveryRow):
            return weight * (1 - amount)
        return weight * jnp.ones_like(weight).at[self.removed].subtract(amount)

    def training_rows(self, weight: Float[AnyArray, " n"]) -> Int[AnyArray, "*folds"]:
        """How many distinct rows with a weight are left to train on."""
        dropped = (self.amount == 1) & (take(weight, self.removed) > 0)
        return (weight > 0).sum() - dropped.sum(axis=-1)


def typical_row(block: Float[AnyArray, "n p"]) -> Float[AnyArray, " p"]:
    """The median of three rows: near the mean, safe from one outlier, and exact if constant."""
    xp = namespace(block)
    first, middle, last = block[0], block[len(block) // 2], block[-1]
    return xp.minimum(xp.maximum(middle, xp.minimum(first, last)), xp.maximum(first, last))


def store(block: Float[Array, "n p"], shifted: bool) -> Stored:
    unit = jnp.ones(block.shape[1], block.dtype)
    if not shifted:
        return Stored(block, jnp.zeros_like(unit), unit)
    shift = jax.lax.stop_gradient(typical_row(block))
    return Stored(block - shift[None], shift, unit)
