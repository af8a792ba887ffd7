"""Weighted sums of products of the stored columns: all that the covariance route needs."""

from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..kernels._arithmetic import AnyArray, matmul, namespace
from .dataset import Dataset, EveryRow
from .host_products import sum_on_host
from .row_blocks import sum_over_rows


class BlockProducts(NamedTuple):
    sums: Float[Any, "*folds p"]
    gram: Float[Any, "*folds p p"]


class Products(NamedTuple):
    weight: Float[Any, "*folds"]
    x: BlockProducts
    y: BlockProducts
    cross: Float[Any, "*folds q p"]


def sum_products(data: Dataset, weight: Float[AnyArray, " n"], block_rows: int) -> Products:
    """Sum over every row."""
    if namespace(data.x.values) is np:
        return jax.tree.map(lambda part: part[0, ...], _on_host(data, None, weight[None]))
    return _on_device(data, EveryRow(), weight, block_rows)


def sum_products_per_fold(
    data: Dataset, rows: Int[Any, "folds m"], weight: Float[AnyArray, "folds m"], block_rows: int
) -> Products:
    if namespace(data.x.values) is np:
        return _on_host(data, rows, weight)
    return jax.lax.map(lambda fold: _on_device(data, fold[0], fold[1], block_rows), (rows, weight))


def _on_host(data: Dataset, rows: Any, weight: Any) -> Products:
    x, mixed, y = sum_on_host(data.x.values, data.y.values, rows, weight)
    return Products(
        y[:, 0, 0],
        BlockProducts(mixed[:, 0], x),
        BlockProducts(y[:, 0, 1:], y[:, 1:, 1:]),
        mixed[:, 1:],
    )


def _on_device(data: Dataset, rows: Any, weight: Any, block_rows: int) -> Products:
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
