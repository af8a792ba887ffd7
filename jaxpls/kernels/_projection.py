"""Scores, loading regression and deflation."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ._arithmetic import matmul, safe_divide


@jax.jit(inline=True)
def scores(block: Float[Array, "n p"], weights: Float[Array, " p"]) -> Float[Array, " n"]:
    """Project each row of `block` on `weights`."""
    return matmul(block, weights)


@jax.jit(inline=True)
def loadings(
    block: Float[Array, "n p"],
    scores: Float[Array, " n"],
    row_weight: Float[Array, " n"] | None = None,
) -> Float[Array, " p"]:
    """Regress each column of `block` on `scores`. Zero scores give zero loadings."""
    weighted = scores if row_weight is None else row_weight * scores
    return matmul(safe_divide(weighted, matmul(weighted, scores)), block)


@jax.jit(inline=True)
def deflate(
    block: Float[Array, "n p"], scores: Float[Array, " n"], loadings: Float[Array, " p"]
) -> Float[Array, "n p"]:
    """Remove from `block` the part that `scores` and `loadings` describe."""
    return block - jnp.outer(scores, loadings)


@jax.jit(inline=True)
def rotation(
    weights: Float[Array, " p"], overlap: Float[Array, " a"], earlier: Float[Array, "a p"]
) -> Float[Array, " p"]:
    """The vector that gives on the original block the scores `weights` give on the deflated one.

    This is the next column of W (P'W)^-1. `earlier` holds the rotations so far, as rows, and
    `overlap` the products of their loadings with `weights`.
    """
    return weights - matmul(overlap, earlier)
