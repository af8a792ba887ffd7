"""The one chunked map: a function over stacked items, a bounded number at a time."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PyTree

from .arrays import AnyArray, is_traced, namespace
from .progress import with_progress
from .threads import in_threads


class Pooled(NamedTuple):
    """A result of which a part is too large to keep for every item."""

    kept: PyTree
    """Stacked, as usual."""
    summed: PyTree = None
    """Added up over the items."""


def map_chunks(
    function: Callable[[PyTree, Bool[AnyArray, " size"] | bool], Pooled],
    items: PyTree,
    most: int,
    *,
    equal: bool = False,
    n_threads: int = 1,
) -> Pooled:
    """Call `function(chunk, is_new)` on at most `most` items at a time, and join the results.

    Under a trace, or if `equal`, one program serves all chunks: the last is moved back to end with
    the items. `is_new` is false for those that it repeats, which must not be summed again.
    """
    length = length_of(items)
    if length <= most:
        return function(items, True)
    size = even_size(length, most)
    if is_traced(items):
        return _scan_chunks(function, items, length, size)
    leaves, structure = jax.tree.flatten(items)

    def of_chunk(start: int) -> Pooled:
        repeated = max(start + size - length, 0) if equal else 0
        rows = slice(start - repeated, start - repeated + size)
        chunk = structure.unflatten([leaf[rows] for leaf in leaves])
        kept, summed = function(chunk, np.arange(size) >= repeated if equal else True)
        return Pooled(
            jax.tree.map(lambda part: part[repeated:], kept) if repeated else kept, summed
        )

    starts, kept, summed = range(0, length, size), [], None
    with closing(in_threads(of_chunk, starts, n_threads)) as results:
        for result in with_progress(results, len(starts)):
            kept.append(result.kept)
            summed = add(summed, result.summed)
    return Pooled(join(kept), summed)


def _scan_chunks(function: Callable, items: PyTree, length: int, size: int) -> Pooled:
    def of_chunk(start: Int[Array, ""]) -> Pooled:
        first = jnp.minimum(start, length - size)
        chunk = jax.tree.map(lambda part: jax.lax.dynamic_slice_in_dim(part, first, size), items)
        return function(
            chunk, length % size == 0 or jnp.arange(size, dtype=np.int32) >= start - first
        )

    def step(summed: PyTree, start: Int[Array, ""]) -> tuple[PyTree, PyTree]:
        result = traced_once(start)
        return add(summed, result.summed), result.kept

    def without_repeats(chunks: Array) -> Array:
        whole = jax.lax.collapse(chunks[:-1], 0, 2)
        return jnp.concatenate([whole, chunks[-1, len(whole) - length :]])

    starts, traced_once = (
        jnp.arange(0, length, size, dtype=np.int32),
        jax.jit(of_chunk, inline=True),
    )
    zeros = jax.tree.map(jnp.zeros_like, traced_once(starts[0]).summed)
    summed, kept = jax.lax.scan(step, zeros, starts)
    return Pooled(jax.tree.map(without_repeats, kept), summed)


def length_of(items: PyTree) -> int:
    return len(jax.tree.leaves(items)[0])


def even_size(length: int, most: float) -> int:
    """The size of the fewest equal chunks of at most `most` items."""
    return -(-length // -(-length // max(int(most), 1)))


def add(first: PyTree, second: PyTree) -> PyTree:
    return second if first is None else jax.tree.map(operator.add, first, second)


def join(chunks: list[PyTree]) -> PyTree:
    """Put chunks end to end."""
    if len(chunks) == 1:
        return chunks[0]
    return jax.tree.map(lambda *parts: namespace(*parts).concatenate(parts), *chunks)


def over_last_axis(function: Callable[..., Pooled], items: tuple, most: int) -> Pooled:
    """`map_chunks` along the last axis of `items`, and of what `function(*chunk, is_new)` keeps."""
    if items[0].shape[-1] <= most:
        return function(*items, True)

    def turned(tree: PyTree) -> PyTree:
        return jax.tree.map(lambda part: part.swapaxes(0, -1), tree)

    def of_chunk(chunk: tuple, is_new: Bool[AnyArray, " size"] | bool) -> Pooled:
        kept, summed = function(*turned(chunk), is_new)
        return Pooled(turned(kept), summed)

    kept, summed = map_chunks(of_chunk, turned(items), most)
    return Pooled(turned(kept), summed)


def vectorize(function: Callable[[PyTree], PyTree], items: PyTree) -> PyTree:
    """Apply `function` to all items: by `vmap` on JAX, and on NumPy with their axis left in.

    A lone item loses its axis, and so keeps its faster matrix-vector products.
    """
    leaves, structure = jax.tree.flatten(items)
    if len(leaves[0]) > 1:
        return function(items) if namespace(*leaves) is np else jax.vmap(function)(items)
    result = function(structure.unflatten([leaf[0] for leaf in leaves]))
    return jax.tree.map(lambda part: part[None], result)


def stack_over_counts(xp: Any, function: Callable, length: int, axis: int) -> AnyArray:
    """`function` of each count below `length`, along a new `axis`. JAX traces the count."""
    if xp is np:
        return np.stack([function(count) for count in range(length)], axis=axis)
    return jnp.moveaxis(jax.lax.map(function, jnp.arange(length, dtype=jnp.int32)), 0, axis)
