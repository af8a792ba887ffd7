"""Sorting and linear algebra that the two libraries need done in different ways."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from .arrays import AnyArray, matmul, namespace, subtract_as, take_last
from .loops import for_each, repeat_while

_STRIP_WIDTH, _MOST_STRIPS = 100, 4
_CACHED_ELEMENTS = 2**22


def kth_largest(
    values: Float[AnyArray, "*batch k"], rank: Int[AnyArray, "..."], guess: Float[AnyArray, "..."]
) -> Float[AnyArray, "*batch"]:
    """The `rank`-th largest value. XLA sorts slowly, and bisects instead, from `guess`."""
    count = values.shape[-1]
    if namespace(values, rank) is np:
        places = count - np.minimum(rank, count)
        if not places.ndim:
            return np.partition(values, places)[..., places]
        return take_last(np.partition(values, np.unique(places)), places[..., None])[..., 0]

    def narrow(state: tuple) -> tuple:
        low, high, pivot = state
        is_above = values >= pivot
        n_above = is_above.sum(dtype=rank.dtype)
        just_above = jnp.min(jnp.where(is_above, values, high))
        just_below = jnp.max(jnp.where(is_above, low, values))
        low = jnp.where(n_above >= rank, just_above, low)
        high = jnp.select([n_above < rank, n_above == rank], [just_below, just_above], high)
        middle = (low + high) / 2
        return low, high, jnp.where(middle > low, middle, high)

    rank = jnp.clip(jnp.asarray(rank, jnp.int32), 1, count)
    low, high = values.min(), values.max()
    start = low, high, jnp.clip(guess, low, high)
    return repeat_while(jnp, lambda state: state[0] < state[1], narrow, start)[0]


def cholesky(matrix: Float[AnyArray, "*batch k k"]) -> Float[AnyArray, "*batch k k"]:
    """The lower factor, or NaN for a matrix that is not positive definite."""
    with suppress(np.linalg.LinAlgError):
        return namespace(matrix).linalg.cholesky(matrix)
    if matrix.ndim > 2:
        return np.stack([cholesky(member) for member in matrix])
    return np.full_like(matrix, np.nan)


def solve_lower(
    lower: Float[AnyArray, "... k k"], right: Float[AnyArray, "... k m"]
) -> Float[AnyArray, "... k m"]:
    if namespace(lower, right) is np:
        return np.linalg.solve(lower, right)
    return jax.scipy.linalg.solve_triangular(lower, right, lower=True)


def solve_positive(
    matrix: Float[AnyArray, "*batch a a"], vector: Float[AnyArray, "*batch a"]
) -> Float[AnyArray, "*batch a"]:
    """Solve many small positive definite systems.

    JAX's batched LAPACK calls are slow at this size, and two at once deadlock on two cores.
    """
    size = vector.shape[-1]
    if namespace(matrix, vector) is np or size == 0:
        return np.linalg.solve(matrix, vector[..., None])[..., 0] if size else vector

    def eliminate(pivot: Any, system: Float[Array, "a a+1 *batch"]) -> Array:
        row = system[pivot] / system[pivot, pivot][None]
        return (system - system[:, pivot, None] * row[None]).at[pivot].set(row)

    system = jnp.moveaxis(jnp.concatenate([matrix, vector[..., None]], axis=-1), (-2, -1), (0, 1))
    return jnp.moveaxis(for_each(jnp, size, eliminate, system)[:, -1], 0, -1)


def weighted_gram(
    rows: Float[AnyArray, "... m k"], weight: Float[AnyArray, "... m"]
) -> Float[AnyArray, "... k k"]:
    """`rows.T @ diag(weight) @ rows` for weights of 0 or more, at about half a product's cost."""
    if namespace(rows, weight) is np:
        if weight.ndim > rows.ndim - 1 or np.count_nonzero(weight != 1):
            rows = rows * np.sqrt(weight)[..., None]
        return rows.mT @ rows  # NumPy sees that the two are one array.

    # XLA has no symmetric product, so skip most of the upper triangle by hand.
    width = rows.shape[-1]
    weighted = jax.lax.optimization_barrier(rows.T * weight[None])  # Keeps the fast layout.
    if width <= _STRIP_WIDTH or rows.size > _CACHED_ELEMENTS:
        return matmul(weighted, rows)
    n_strips = min(_MOST_STRIPS, -(-width // _STRIP_WIDTH))
    edges = [width * strip // n_strips for strip in range(n_strips + 1)]
    strips = [matmul(weighted[low:high], rows[:, :high]) for low, high in pairwise(edges)]
    lower = jnp.concatenate([jnp.pad(s, ((0, 0), (0, width - s.shape[1]))) for s in strips])
    # Left in view, the mask is folded into a constant that takes seconds to compile.
    index = jax.lax.optimization_barrier(jnp.arange(width))
    return jnp.where(index[:, None] >= index[None], lower, lower.T)


def with_ones(
    blocks: tuple[AnyArray, ...], shifts: tuple[AnyArray, ...]
) -> Float[AnyArray, "... m k"]:
    """A column of ones, then each block less its shift, in the type of the shifts."""
    dtype, rows = shifts[0].dtype, blocks[0].shape[:-1]
    if namespace(*blocks) is not np:
        shifted = (subtract_as(dtype, *pair) for pair in zip(blocks, shifts, strict=True))
        return jnp.concatenate([jnp.ones((*rows, 1), dtype), *shifted], axis=-1)
    joined, start = np.empty((*rows, 1 + sum(map(len, shifts))), dtype), 1
    joined[..., 0] = 1
    for block, shift in zip(blocks, shifts, strict=True):
        room = joined[..., start : (start := start + len(shift))]
        np.subtract(block, shift, room, dtype=dtype, casting="unsafe")
    return joined
