"""Passes over chosen rows in blocks, so that no temporary is as large as the data."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree, Shaped

from .dataset import EveryRow, take


def _even(length: int, block_rows: int) -> tuple[int, int]:
    """How many blocks to use, and of what size."""
    n_blocks = -(-length // block_rows)
    return n_blocks, -(-length // n_blocks)


def _split(array: Shaped[Array, " m"], block_rows: int) -> Shaped[Array, "blocks rows"]:
    n_blocks, size = _even(len(array), block_rows)
    return jnp.pad(array, (0, n_blocks * size - len(array))).reshape(n_blocks, size)


def sum_over_rows(
    term: Callable[..., PyTree],
    blocks: tuple[Float[Array, "n _"], ...],
    rows: Int[Any, " m"] | EveryRow,
    weight: Float[Array, " m"],
    block_rows: int,
) -> PyTree:
    """Add up `term(weight, *blocks)` over `rows`."""

    def gathered_term(weight: Array, rows: Any) -> PyTree:
        return term(weight, *(take(block, rows) for block in blocks))

    if len(weight) <= block_rows:
        return gathered_term(weight, rows)
    if isinstance(rows, EveryRow):
        return _sum_over_runs(term, blocks, weight, block_rows)
    pieces = _split(weight, block_rows), _split(rows, block_rows)
    return _add_up(lambda piece: gathered_term(*piece), pieces)


def _sum_over_runs(term: Callable, blocks: tuple, weight: Array, block_rows: int) -> PyTree:
    """Consecutive rows are sliced, which unlike a gather is no pass of its own."""
    n_runs, size = _even(len(weight), block_rows)

    def term_from(start: Int[Array, ""]) -> PyTree:
        first = jnp.minimum(start, len(weight) - size)  # The last run overlaps the one before.
        part, *rows = (jax.lax.dynamic_slice_in_dim(a, first, size) for a in (weight, *blocks))
        return term(jnp.where(jnp.arange(size, dtype=first.dtype) + first < start, 0, part), *rows)

    return _add_up(term_from, size * jnp.arange(n_runs, dtype=jnp.int32))


def _add_up(term: Callable[[PyTree], PyTree], pieces: PyTree) -> PyTree:
    shapes = jax.eval_shape(lambda pieces: term(jax.tree.map(lambda a: a[0], pieces)), pieces)
    total, _ = jax.lax.scan(
        lambda total, piece: (jax.tree.map(jnp.add, total, term(piece)), None),
        jax.tree.map(jnp.zeros_like, shapes),
        pieces,
    )
    return total


def map_over_rows(
    function: Callable[[Float[Array, "rows p"]], Float[Array, "rows k"]],
    block: Float[Array, "n p"],
    rows: Int[Any, " m"],
    block_rows: int,
) -> Float[Array, "m k"]:
    """`function(block[rows])`, for a function that treats each row on its own."""
    if isinstance(rows, EveryRow) or len(rows) <= block_rows:
        return function(take(block, rows))
    results = jax.lax.map(lambda piece: function(block[piece]), _split(rows, block_rows))
    return results.reshape(-1, results.shape[-1])[: len(rows)]
