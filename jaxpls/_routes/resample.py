"""What tells one fit from another on the same data."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int, Real, Shaped

from .._backend.arrays import Absent, AnyArray, is_traced, namespace, take_last, take_rows, zero_at


class Rows(NamedTuple):
    """Some rows, padded to the width that a stack of such sets shares."""

    numbers: Int[AnyArray, "*batch m"] | Absent
    """None stands for 0 to n - 1. Gathering by those would move rows between devices."""
    is_real: Bool[AnyArray, "*batch m"]

    def of(self, values: Shaped[AnyArray, "... n"]) -> Shaped[AnyArray, "... m"]:
        """The entries of `values` for these rows, padding included."""
        return values if self.numbers is None else take_last(values, self.numbers)

    def of_block(self, block: Shaped[AnyArray, "... n p"]) -> Shaped[AnyArray, "... m p"]:
        return block if self.numbers is None else take_rows(block, self.numbers)

    def weights(self, weight: Real[AnyArray, "... n"]) -> Real[AnyArray, "... m"]:
        """The weight of each of these rows, and zero for padding."""
        return self.of(weight) * self.is_real.astype(weight.dtype)


class Resample(NamedTuple):
    """A fold, a draw, a permutation, a subset of columns, or any mixture of them.

    A stack of resamples adds an axis to each array. What they all leave alone is None.
    """

    number: Int[AnyArray, "*batch"]
    held: Rows | Absent = None
    """The rows to test on."""
    left_out: Rows | Absent = None
    """The rows not to train on."""
    row_weight: Float[AnyArray, "... n"] | None = None
    """Multiplies the sample weights, in training and in testing."""
    order: Int[AnyArray, "... n"] | None = None
    """`Y[order]` is fitted to X."""
    column_weight: Float[AnyArray, "... p"] | None = None
    """Multiplies the feature weights."""

    def crossed_with(self, other: Self) -> Self:
        """Both changes at once. Their leading axes broadcast, and their weights multiply."""

        def product(one: AnyArray | None, another: AnyArray | None) -> AnyArray | None:
            return another if one is None else one if another is None else one * another

        return self._replace(
            number=self.number + 0 * other.number,
            row_weight=product(self.row_weight, other.row_weight),
            order=self.order if other.order is None else other.order,
            column_weight=product(self.column_weight, other.column_weight),
        )

    def weights(self, weight: Float[AnyArray, " n"]) -> Float[AnyArray, "... n"]:
        """Every row's weight, with all the leading axes, so that whatever follows has them too."""
        weight = weight[(None,) * self.number.ndim]
        return weight if self.row_weight is None else weight * self.row_weight.astype(weight.dtype)

    def for_training(self, values: Float[AnyArray, "... n"]) -> Float[AnyArray, "... n"]:
        """`values`, with zeros for the rows that are left out."""
        if self.left_out is None:
            return values
        if self.left_out.numbers is None:
            return namespace(values, self.left_out.is_real).where(self.left_out.is_real, 0, values)
        return zero_at(values, self.left_out.numbers, self.left_out.is_real)

    def count_training(self, counts: Shaped[AnyArray, "... n"]) -> Shaped[AnyArray, "..."]:
        """The sum of `counts` over the training rows, without an array of n for each resample."""
        total = counts.sum(axis=-1)
        return total if self.left_out is None else total - self.left_out.weights(counts).sum(-1)

    def reordered(self, y: Shaped[AnyArray, "n q"]) -> Shaped[AnyArray, "... n q"]:
        if self.order is None:
            return y
        if namespace(y, self.order) is np:  # Later passes run along each target's values.
            return np.ascontiguousarray(y.take(self.order, 0).mT).mT
        return namespace(y, self.order).moveaxis(y.T[:, self.order], 0, -1)


def stack_of(count: int, **changes: Any) -> Resample:
    return Resample(np.arange(count, dtype=np.int32), **changes)


def n_covering(left_out: Rows, n: int) -> int:
    """So many leading resamples leave every row out exactly once between them. Zero if none do."""
    count = int(np.searchsorted(left_out.is_real.sum(axis=-1).cumsum(), n)) + 1
    is_real = left_out.is_real[:count]
    if left_out.numbers is None:
        times = is_real.sum(axis=0)
    else:
        times = np.bincount(left_out.numbers[:count][is_real], minlength=n)
    return count if (times == 1).all() else 0


def training_counts(resamples: Resample | None, weight: Shaped[np.ndarray, " n"]) -> np.ndarray:
    """How many rows with a weight each resample trains on. None is one fit on all rows."""
    has_weight = (weight > 0).astype(np.int64)
    if resamples is None:
        return has_weight.sum(keepdims=True)
    if is_traced(resamples.left_out):  # At the worst, every row that is left out has a weight.
        return has_weight.sum() - resamples.left_out.is_real.sum(axis=-1)
    if resamples.row_weight is not None and not is_traced(resamples.row_weight):
        has_weight = has_weight * (resamples.row_weight > 0)
    return np.asarray(resamples.count_training(has_weight) + 0 * resamples.number)
