"""Map a function over stacked items, a bounded number at a time."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PyTree

from ..kernels._arithmetic import AnyArray, namespace


class Pooled(NamedTuple):
    """A summary that is too large to keep for every fold.

    A sweep stacks `kept` as usual. Of each array in `terms` it returns only the sum over the
    folds and the sum of squares, along a new first axis.
    """

    kept: PyTree
    terms: PyTree


def pool(terms: PyTree, counted: Bool[AnyArray, " batch"]) -> PyTree:
    """The sums and the sums of squares of a batch's counted items."""

    def moments(part: Array) -> Array:
        part = jnp.where(jnp.expand_dims(counted, range(1, part.ndim)), part, 0)
        return jnp.stack([part.sum(axis=0), (part * part).sum(axis=0)])

    return jax.tree.map(moments, terms)


def length_of(items: PyTree) -> int:
    return len(jax.tree.leaves(items)[0])


def vectorize(function: Callable, items: PyTree) -> PyTree:
    """`vmap`, except that a lone item keeps its faster matrix-vector products."""
    if length_of(items) > 1:
        return jax.vmap(function)(items)
    return jax.tree.map(lambda part: part[None], function(jax.tree.map(lambda a: a[0], items)))


def in_batches(function: Callable, items: PyTree, size: int, pools: bool = False) -> PyTree:
    """Apply `function` to `size` items at a time. Unlike `lax.map`, it is compiled only once.

    With `pools`, a `Pooled` result has its terms summed.
    """
    length = length_of(items)
    size = min(size, length)
    n_batches = -(-length // size)

    def run(batch: PyTree, is_real: Bool[AnyArray, " batch"]) -> tuple[PyTree, PyTree]:
        result = function(batch)
        if pools and isinstance(result, Pooled):
            return result.kept, pool(result.terms, is_real)
        return result, None

    is_real = np.arange(n_batches * size) < length
    if n_batches == 1:
        kept, sums = run(items, is_real)
    else:
        batches = jax.tree.map(
            lambda part: part.reshape(n_batches, size, *part.shape[1:]),
            (repeat_last(items, size), is_real),
        )
        kept, sums = jax.lax.map(lambda batch: run(*batch), batches)
        kept = jax.tree.map(
            lambda part: part.reshape(n_batches * size, *part.shape[2:])[:length], kept
        )
        sums = jax.tree.map(lambda part: part.sum(axis=0), sums)
    return kept if sums is None else Pooled(kept, sums)


def repeat_last(items: PyTree, size: int) -> PyTree:
    """Pad to a whole number of batches."""
    length = length_of(items)
    if length % size == 0:
        return items
    order = np.minimum(np.arange(length + -length % size), length - 1)
    return jax.tree.map(lambda part: part[order], items)


def join(batches: list[PyTree], length: int) -> PyTree:
    """Put batches end to end, and drop the padding."""
    if len(batches) == 1 and length_of(batches[0]) == length:
        return batches[0]

    def concatenate(*parts: AnyArray) -> AnyArray:
        whole = parts[0] if len(parts) == 1 else namespace(*parts).concatenate(parts)
        return whole if len(whole) == length else whole[:length]

    return jax.tree.map(concatenate, *batches)


def even_size(length: int, most: float) -> int:
    """The size of the fewest equal batches of at most `most` items."""
    return -(-length // -(-length // max(int(most), 1)))
