"""A caller's `vmap` over many data sets, taken a few at a time so that they stay in the cache."""

from collections.abc import Callable

import jax
import jax.core
import jax.numpy as jnp
from jaxtyping import Array, Int, PyTree

from .batches import even_size, vectorize


def is_plain_stack(array: Array, arguments: PyTree) -> bool:
    """Whether `vmap` is mapping over `array` right now, and no `arguments` have derivatives.

    Reverse mode cannot pass through `in_chunks` until a `vmap` has expanded it. JAX does not tell
    which transformations are active, but it calls their rules.
    """
    called = set()

    @jax.custom_batching.custom_vmap
    def for_vmap(array: Array) -> Array:
        return array

    @jax.custom_jvp
    def for_jvp(tree: PyTree) -> tuple:
        return ()

    for_vmap.def_vmap(lambda _size, _mapped, array: (called.add("vmap") or array, True))
    for_jvp.defjvp(lambda *_: called.add("jvp") or ((), ()))
    for_vmap(jax.lax.stop_gradient(array))
    if called:  # The barrier is for `custom_jvp`, which fails on a mapped NumPy array.
        traced = [leaf for leaf in jax.tree.leaves(arguments) if isinstance(leaf, jax.core.Tracer)]
        for_jvp(jax.lax.optimization_barrier(traced))
    return called == {"vmap"}


def in_chunks(function: Callable[..., PyTree], most: int) -> Callable[..., PyTree]:
    """`function`, which `vmap` then applies to `most` members at a time."""
    chunked = jax.custom_batching.custom_vmap(function)

    @chunked.def_vmap
    def _(length: int, is_mapped: PyTree, *arguments: PyTree) -> tuple[PyTree, PyTree]:
        leaves, structure = jax.tree.flatten(arguments)
        flags = jax.tree.leaves(is_mapped)
        mapped = {place: leaf for place, leaf in enumerate(leaves) if flags[place]}

        def of_member(own: dict[int, Array]) -> PyTree:
            return function(*structure.unflatten(own.get(*item) for item in enumerate(leaves)))

        if isinstance(length, int) and length > most:  # Under `jax.export` it may be a symbol.
            results = _map(of_member, mapped, length, even_size(length, most))
        else:
            results = jax.vmap(of_member)(mapped)
        return results, jax.tree.map(lambda _: True, results)

    return chunked


def _map(function: Callable, items: PyTree, length: int, size: int) -> PyTree:
    """Like `in_batches`, but without the copy of the items that padding them would take."""

    def of_chunk(start: Int[Array, ""]) -> PyTree:
        # A last chunk that would overhang is moved back, to end with the stack.
        chunk = jax.tree.map(lambda part: jax.lax.dynamic_slice_in_dim(part, start, size), items)
        return vectorize(function, chunk)

    def join(chunks: Array) -> Array:
        whole = jax.lax.collapse(chunks[:-1], 0, 2)
        return jnp.concatenate([whole, chunks[-1, len(whole) - length :]])

    return jax.tree.map(join, jax.lax.map(of_chunk, jnp.arange(0, length, size, dtype=jnp.int32)))
