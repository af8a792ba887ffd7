"""Scores, loading regression and deflation."""

from __future__ import annotations

from jaxtyping import Float

from .._backend.arrays import (
    AnyArray,
    matvec,
    outer,
    reciprocal,
    scaled,
    subtract_into,
    vecdot,
    vecmat,
)
from .._backend.programs import compiled_for_jax


@compiled_for_jax
def scores(
    block: Float[AnyArray, "... n p"], weights: Float[AnyArray, "... p"]
) -> Float[AnyArray, "... n"]:
    """Project each row of `block` on `weights`."""
    return matvec(block, weights)


@compiled_for_jax
def loadings(
    block: Float[AnyArray, "... n p"],
    scores: Float[AnyArray, "... n"],
    row_weight: Float[AnyArray, "... n"] | None = None,
) -> Float[AnyArray, "... p"]:
    """Regress each column of `block` on `scores`. Zero scores give zero loadings."""
    weighted = scores if row_weight is None else row_weight * scores
    return scaled(vecmat(weighted, block), reciprocal(vecdot(weighted, scores)))


@compiled_for_jax
def deflate(
    block: Float[AnyArray, "... n p"],
    scores: Float[AnyArray, "... n"],
    loadings: Float[AnyArray, "... p"],
) -> Float[AnyArray, "... n p"]:
    """Remove from `block` the part that `scores` and `loadings` describe."""
    return subtract_into(block, outer(scores, loadings))


@compiled_for_jax
def rotation(
    weights: Float[AnyArray, "... p"],
    overlap: Float[AnyArray, "... a"],
    earlier: Float[AnyArray, "... a p"],
) -> Float[AnyArray, "... p"]:
    """The vector that gives on the original block the scores `weights` give on the deflated one.

    This is the next column of W (P'W)^-1. `earlier` holds the rotations so far, as rows, and
    `overlap` the products of their loadings with `weights`.
    """
    return weights - vecmat(overlap, earlier)
