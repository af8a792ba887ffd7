"""Incomplete new rows, by trimmed score regression (Arteaga and Ferrer's method)."""

import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, epsilon, matmul, namespace, safe_divide
from .._backend.linalg import solve_positive
from .fitted import Estimates
from .rows import preprocess, restore

_ROWS_AT_ONCE = 2048  # Each has an a x a system.


def fill_holes(model: Estimates, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n p"]:
    """Replace NaN so that the ordinary scores of a row are those that the regression estimates.

    Scaling scores t to unit variance, a row is z = P t + e. With its missing cells m set to zero
    it has the trimmed scores (I - R_m' P_m) t - R_m' e_m, on which t and e_m are regressed. The
    model keeps no p x p matrix, so the residuals of two missing cells count as uncorrelated.
    """
    block = model.x
    xp = namespace(rows, block.mean)
    if not block.side.score_sd.shape[-1]:
        return xp.where(xp.isnan(rows), block.mean[..., None, :], rows)
    if xp is np and rows.shape[-2] > _ROWS_AT_ONCE:
        parts = np.array_split(rows, -(-rows.shape[-2] // _ROWS_AT_ONCE), axis=-2)
        return np.concatenate([fill_holes(model, part) for part in parts], axis=-2)
    is_missing = xp.isnan(rows)
    trimmed = preprocess(block, xp.where(is_missing, block.mean[..., None, :], rows))
    missing = is_missing.astype(trimmed.dtype)
    sd = block.side.score_sd[..., None, :]
    loadings, rotations = block.side.loadings * sd, safe_divide(block.side.rotations, sd)
    unexplained = xp.maximum(1 - block.explained.sum(axis=-1), 0)
    residual_rotations = (block.spread**2 * unexplained)[..., None] * rotations

    def sum_over_missing(right: AnyArray) -> Float[AnyArray, "... n a a"]:
        terms = rotations[..., None] * right[..., None, :]
        total = matmul(missing, terms.reshape(*terms.shape[:-2], sd.shape[-1] ** 2))
        return total.reshape(*total.shape[:-1], *terms.shape[-2:])

    identity = xp.eye(sd.shape[-1], dtype=trimmed.dtype)
    kept = -sum_over_missing(loadings)
    identity = xp.broadcast_to(identity, kept.shape)
    kept = kept + identity
    covariance = matmul(kept, kept.mT) + sum_over_missing(residual_rotations)
    # With fewer observed cells than components the covariance can be singular.
    nudge = 4 * epsilon(covariance) * (1 + xp.linalg.trace(covariance))[..., None, None]
    solved = solve_positive(covariance + nudge * identity, matmul(trimmed, rotations))
    scores = (kept * solved[..., None]).sum(axis=-2)
    estimate = matmul(scores, loadings.mT) - matmul(solved, residual_rotations.mT)
    return xp.where(is_missing, restore(block, estimate), rows)
