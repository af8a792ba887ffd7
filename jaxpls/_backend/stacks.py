"""A caller's `vmap` over many data sets, taken a few at a time so that they stay in the cache."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.core
from jaxtyping import Array, PyTree

from .chunks import Pooled, map_chunks, vectorize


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


def in_chunks(function: Callable[..., PyTree], chunk: range, *arguments: PyTree) -> PyTree:
    """Call `function`. A `vmap` around this gives it as many members at a time as `chunk` has."""
    arrays, static = eqx.partition(arguments, eqx.is_array)
    leaves, structure = jax.tree.flatten(arrays)

    @jax.jit(inline=True)
    def call(*leaves: Array) -> PyTree:
        return function(*eqx.combine(structure.unflatten(leaves), static))

    chunked = jax.custom_batching.custom_vmap(call)

    @chunked.def_vmap
    def _(length: int, is_mapped: list[bool], *leaves: Array) -> tuple[PyTree, PyTree]:
        mapped = {place: leaf for place, leaf in enumerate(leaves) if is_mapped[place]}

        def of_member(own: dict[int, Array]) -> PyTree:
            return call(*(own.get(place, leaf) for place, leaf in enumerate(leaves)))

        def of_chunk(members: dict[int, Array], _: object) -> Pooled:
            return Pooled(vectorize(of_member, members))

        if isinstance(length, int) and length > len(chunk):  # `jax.export` may pass a symbol.
            results = map_chunks(of_chunk, mapped, len(chunk)).kept
        else:
            results = jax.vmap(of_member)(mapped)
        return results, jax.tree.map(lambda _: True, results)

    return chunked(*leaves)
