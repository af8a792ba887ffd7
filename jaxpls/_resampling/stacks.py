"""A caller's `vmap` over many data sets, taken a few at a time so that they stay in the cache."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Int, PyTree

from .batches import even_size, vectorize


def chunked_under_vmap(function: Callable[..., PyTree], most: int) -> Callable[..., PyTree]:
    """`function`, mapped over `most` members at a time where its first array is a stack."""

    def call(*arguments: PyTree) -> PyTree:
        leaves, structure = jax.tree.flatten(arguments)

        def of_leaves(*leaves: Array) -> PyTree:
            return function(*structure.unflatten(leaves))

        chunked = jax.custom_batching.custom_vmap(of_leaves)
        chunked.def_vmap(lambda *stack: _map_in_chunks(of_leaves, most, *stack))
        # Reverse mode cannot pass through `custom_vmap`, so derivatives go around it.
        differentiable = jax.custom_jvp(lambda *leaves: chunked(*leaves))
        differentiable.defjvp(lambda *pair: _differentiate(of_leaves, *pair), symbolic_zeros=True)
        return differentiable(*leaves)

    return call


def _map_in_chunks(
    function: Callable, most: int, length: int, is_mapped: list[bool], *leaves: Array
) -> tuple[PyTree, PyTree]:
    mapped = {place: leaf for place, leaf in enumerate(leaves) if is_mapped[place]}
    of_member = _with_others_fixed(function, leaves)
    if length <= most or not is_mapped[0]:
        results = jax.vmap(of_member)(mapped)
        return results, jax.tree.map(lambda _: True, results)
    size = even_size(length, most)

    def of_chunk(start: Int[Array, ""]) -> PyTree:
        # A last chunk that would overhang is moved back, to end with the stack.
        chunk = jax.tree.map(lambda part: jax.lax.dynamic_slice_in_dim(part, start, size), mapped)
        return vectorize(of_member, chunk)

    def join(chunks: Array) -> Array:
        whole = jax.lax.collapse(chunks[:-1], 0, 2)
        return jnp.concatenate([whole, chunks[-1, len(whole) - length :]])

    starts = jnp.arange(0, length, size, dtype=jnp.int32)
    results = jax.tree.map(join, jax.lax.map(of_chunk, starts))
    return results, jax.tree.map(lambda _: True, results)


def _differentiate(function: Callable, leaves: tuple, tangents: tuple) -> tuple[PyTree, PyTree]:
    moving = {k: tangent for k, tangent in enumerate(tangents) if type(tangent) is not SymbolicZero}
    at = {place: leaves[place] for place in moving}
    return jax.jvp(_with_others_fixed(function, leaves), (at,), (moving,))


def _with_others_fixed(function: Callable, leaves: tuple) -> Callable[[dict[int, Array]], PyTree]:
    return lambda some: function(*(some.get(place, leaf) for place, leaf in enumerate(leaves)))
