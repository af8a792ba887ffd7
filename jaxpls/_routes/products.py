"""Weighted sums of products of [1 X Y]: all that the covariance route needs."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, Flag, choose, take_rows, vecmat
from .._backend.chunks import Pooled, map_chunks
from .._backend.linalg import weighted_gram, with_ones
from .dataset import Dataset
from .resample import Rows
from .training_set import Route

_CACHED_PAIRS, _FEWEST_ROWS = 2**16, 128


def sum_products(
    route: Route,
    data: Dataset,
    shifts: tuple[AnyArray, AnyArray],
    weight: Float[AnyArray, "... n"],
    rows: Rows | None = None,
) -> Float[AnyArray, "... k k"]:
    """Sum over `rows`, or over all, a block at a time. X is shifted as it is read."""
    width = 1 + data.x.shape[1] + data.y.shape[1]
    weight = weight if rows is None else rows.weights(weight)
    numbers = None if rows is None else rows.numbers

    def of_chunk(chunk: tuple, is_new: Flag) -> Pooled:
        weight, *blocks = chunk
        if numbers is not None:
            chosen = blocks[0].T
            blocks = take_rows(data.x, chosen), take_rows(data.y, chosen)
        weight = choose(is_new, weight.T, 0)
        return Pooled(None, weighted_gram(with_ones(tuple(blocks), shifts), weight))

    source = data[:2] if numbers is None else [numbers.T]
    # Each block adds to all the sums, so it should be several times their size.
    most = max(route.block_elements * weight.shape[-1] // (weight.size * width), 8 * width)
    if rows is None and weight.ndim == 1:  # Otherwise the threads are busy with other resamples.
        n_blocks = -(-len(weight) // (most * route.n_threads)) * route.n_threads
        most = -(-len(weight) // n_blocks)
    items = weight.T, *source
    return map_chunks(of_chunk, items, most, n_threads=route.n_threads).summed


def sum_shared_products(
    data: Dataset, shifts: tuple[AnyArray, AnyArray], weight: Float[AnyArray, "... n"]
) -> Float[AnyArray, "... k k"]:
    """For many weightings of all rows: each pair of columns is multiplied once for them all."""
    width = 1 + data.x.shape[1] + data.y.shape[1]
    first, second = np.triu_indices(width)

    def of_chunk(chunk: tuple, is_new: Flag) -> Pooled:
        weight, *blocks = chunk
        columns = with_ones(tuple(blocks), shifts).T.copy()
        pairs = take_rows(columns, first)
        pairs *= take_rows(columns, second)
        return Pooled(None, vecmat(choose(is_new, weight.T, 0), pairs.T))

    most = max(_CACHED_PAIRS // len(first), _FEWEST_ROWS)
    places = np.empty((width, width), np.int32)
    places[first, second] = places[second, first] = np.arange(len(first))
    return map_chunks(of_chunk, (weight.T, *data[:2]), most).summed.take(places, -1)
