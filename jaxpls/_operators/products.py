"""Weighted sums of products of the stored columns: all that the covariance route needs."""

from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ..kernels._arithmetic import matmul
from .dataset import Dataset
from .row_blocks import sum_over_rows


class BlockProducts(NamedTuple):
    sums: Float[Array, "*folds p"]
    gram: Float[Array, "*folds p p"]


class Products(NamedTuple):
    weight: Float[Array, "*folds"]
    x: BlockProducts
    y: BlockProducts
    cross: Float[Array, "*folds q p"]


def sum_products(
    data: Dataset, rows: Int[Any, " m"] | None, weight: Float[Array, " m"], block_rows: int
) -> Products:
    """Sum over `rows`, or over every row if that is None."""
    blocks = data.x.values, data.y.values
    x_sums, x_strips, y_sums, y_strips, cross = sum_over_rows(
        _products_of_rows, blocks, rows, weight, block_rows
    )
    x = BlockProducts(x_sums, _mirror(x_strips))
    return Products(weight.sum(), x, BlockProducts(y_sums, _mirror(y_strips)), cross)


def _products_of_rows(weight: Array, x: Array, y: Array) -> tuple:
    weighted_x, weighted_y = x.T * weight[None], y.T * weight[None]
    return (
        matmul(weight, x),
        _lower_strips(weighted_x, x),
        matmul(weight, y),
        _lower_strips(weighted_y, y),
        matmul(weighted_y, x),
    )


def _lower_strips(weighted: Float[Array, "p m"], block: Float[Array, "m p"]) -> list[Array]:
    """XLA has no symmetric product, so skip most of the upper triangle by hand."""
    width = len(weighted)
    fits_in_cache = block.size <= 2**22  # Otherwise slicing costs more than it saves.
    n_strips = min(4, -(-width // 100)) if fits_in_cache else 1
    edges = [width * strip // n_strips for strip in range(n_strips + 1)]
    weighted = jax.lax.optimization_barrier(weighted)  # Keeps the fast, transposed layout.
    return [matmul(weighted[low:high], block[:, :high]) for low, high in pairwise(edges)]


def _mirror(strips: list[Array]) -> Float[Array, "p p"]:
    width = strips[-1].shape[1]
    lower = jnp.concatenate([jnp.pad(s, ((0, 0), (0, width - s.shape[1]))) for s in strips])
    # Left in view, the mask is folded into a constant that takes seconds to compile.
    index = jax.lax.optimization_barrier(jnp.arange(width))
    return jnp.where(index[:, None] >= index[None], lower, lower.T)
