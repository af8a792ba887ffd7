"""What a model says of each block (Westerhuis, Kourti and MacGregor 1998)."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, matmul, namespace, safe_divide, safe_sqrt
from .._inputs.blocks import Blocks
from .._pls.method import Side
from .fitted import FittedBlock


def membership(blocks: Blocks, dtype: np.dtype) -> Float[np.ndarray, "blocks p"]:
    members = np.zeros((len(blocks.names), sum(map(len, blocks.features))), dtype)
    for row, features in zip(members, blocks.features, strict=True):
        row[list(features)] = 1
    return members


def block_r2x(x: FittedBlock, blocks: Blocks) -> Float[AnyArray, "... blocks counts"]:
    shares = [
        x._replace(spread=x.spread * members).r2 for members in membership(blocks, x.spread.dtype)
    ]
    return namespace(x.spread).stack(shares, axis=-2)


def block_importance(x: Side, blocks: Blocks) -> Float[AnyArray, "... blocks a"]:
    return matmul(membership(blocks, x.weights.dtype), x.weights**2)


def block_scores(
    x: Side, blocks: Blocks, rows: Float[AnyArray, "... n p"]
) -> Float[AnyArray, "... blocks n a"]:
    """Each block of the scaled rows, deflated by the earlier scores, times its own unit weights."""
    weights = x.weights[..., None, :, :] * membership(blocks, x.weights.dtype)[..., None]
    weights = safe_divide(weights, safe_sqrt((weights**2).sum(axis=-2, keepdims=True)))
    deflation = namespace(weights).triu(matmul(x.loadings.mT[..., None, :, :], weights), 1)
    return matmul(rows[..., None, :, :], weights - matmul(x.rotations[..., None, :, :], deflation))
