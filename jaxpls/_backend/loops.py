"""Loops and branches: Python's for NumPy arrays, and JAX's own for JAX's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PyTree
from numpy import ndarray

from .arrays import AnyArray, Flag, Tree, namespace

Index: TypeAlias = Int[Array, ""] | int
EVERY_ROW = 2**30
"""An index after any loop's last."""
# An update in place takes XLA three more kernels than a new array.
_MOST_REWRITTEN = 2**10


def for_each(xp: Any, count: int, step: Callable[[Index, Tree], Tree], state: Tree) -> Tree:
    """Apply `step` for each index below `count`."""
    if xp is np:
        for index in range(count):
            state = step(index, state)
        return state
    state = _typed_like(state, lambda state: step(jnp.asarray(0), state))
    return jax.lax.fori_loop(0, count, step, state)


def repeat_while(
    xp: Any, goes_on: Callable[[Tree], Flag], step: Callable[[Tree], Tree], state: Tree
) -> Tree:
    """Apply `step` while `goes_on` holds for any member of a batch."""
    if xp is np:
        while np.count_nonzero(goes_on(state)):
            state = step(state)
        return state
    return jax.lax.while_loop(lambda state: jnp.any(goes_on(state)), step, _typed_like(state, step))


def is_last(index: Index, count: int) -> bool:
    """Whether this is known to be a loop's last step. A compiled loop has one body for all."""
    return isinstance(index, int) and index == count - 1


def if_any(flag: Flag, compute: Callable[[], Tree], otherwise: Tree) -> Tree:
    """`compute()` if `flag` holds for any member of a batch, and `otherwise` if for none."""
    if namespace(flag) is np:
        return compute() if np.count_nonzero(flag) else otherwise
    otherwise = _typed_like(otherwise, lambda _: compute())
    return jax.lax.cond(_any_in_batch(jnp.any(flag)), compute, lambda: otherwise)


def with_row(rows: AnyArray, index: Index, row: AnyArray) -> Any:
    """`rows`, with `row` at `index` on the axis before those of the row. NumPy writes in place."""
    if type(rows) is ndarray:
        rows[..., index, :] = row
        return rows
    if rows.size <= _MOST_REWRITTEN:
        is_row = np.arange(rows.shape[-2], dtype=np.int32)[:, None] == index
        return jnp.where(is_row, row[..., None, :], rows)
    place = jnp.asarray(rows).at[..., index, :]
    return place.set(row, mode="promise_in_bounds", wrap_negative_indices=False)


def with_entry(values: AnyArray, index: Index, value: AnyArray | Flag) -> Any:
    """`values`, with `value` at `index` on the last axis. NumPy writes in place."""
    if type(values) is ndarray:
        values[..., index] = value
        return values
    return jnp.where(np.arange(values.shape[-1], dtype=np.int32) == index, value, values)


def rows_before(rows: AnyArray, index: Index) -> Any:
    """The rows that a loop has filled. JAX needs fixed shapes, and keeps the zeros after them."""
    return rows[..., :index, :] if type(rows) is ndarray else rows


@jax.custom_batching.custom_vmap
def _any_in_batch(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    """A `cond` on a flag that `vmap` has batched runs both branches. On this one it skips work."""
    return flag


_any_in_batch.def_vmap(lambda _size, _batched, flags: (_any_in_batch(jnp.any(flags)), False))


def _typed_like(state: Tree, step: Callable[[Tree], Tree]) -> Tree:
    """On a mesh, a type says which devices differ, and a loop's state may not change its type.

    So the first state takes the types of a later one, through a choice that XLA then removes.
    """
    if _is_on_typed_mesh(state):
        for _ in range(2):  # A difference may take a step to reach every part.
            state = jax.tree.map(lambda new, old: jnp.where(False, new, old), step(state), state)
    return state


def _is_on_typed_mesh(tree: PyTree) -> bool:
    arrays = (leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array))
    meshes = jax.sharding.get_abstract_mesh(), *(jax.typeof(a).sharding.mesh for a in arrays)
    return any(mesh.manual_axes or mesh.explicit_axes for mesh in meshes)
