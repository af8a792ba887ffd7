"""Passes over chosen rows in blocks, so that no temporary is as large as the data."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree, Shaped

from .dataset import EveryRow, take


def _split(array: Shaped[Array, " m"], block_rows: int) -> Shaped[Array, "blocks rows"]:
    n_blocks = -(-len(array) // block_rows)
    even_rows = -(-len(array) // n_blocks)
    return jnp.pad(array, (0, n_blocks * even_rows - len(array))).reshape(n_blocks, even_rows)


def sum_over_rows(
    term: Callable[..., PyTree],
    blocks: tuple[Float[Array, "n _"], ...],
    rows: Int[Any, " m"] | EveryRow | None,
    weight: Float[Array, " m"],
    block_rows: int,
) -> PyTree:
    """Add up `term(weight, *blocks)` over `rows`, or over every row if that is None."""

    def gathered_term(weight: Array, rows: Any) -> PyTree:
        return term(weight, *(take(block, rows) for block in blocks))

    rows = EveryRow() if rows is None else rows
    if len(weight) <= block_rows:
        return gathered_term(weight, rows)
    indices: Any = jnp.arange(len(weight)) if isinstance(rows, EveryRow) else rows
    pieces = _split(weight, block_rows), _split(indices, block_rows)
    shapes = jax.eval_shape(gathered_term, pieces[0][0], pieces[1][0])
    total, _ = jax.lax.scan(
        lambda total, piece: (jax.tree.map(jnp.add, total, gathered_term(*piece)), None),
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
