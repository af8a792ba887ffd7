"""Incomplete new rows, by trimmed score regression (Arteaga and Ferrer's method)."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, epsilon, matmul, matvec, namespace, safe_divide
from .._backend.linalg import solve_positive
from .fitted import Estimates, FittedBlock
from .rows import preprocess, restore

_ROWS_AT_ONCE = 2048  # Each has an a x a system.


class _TrimmedScores(NamedTuple):
    """How the scores of rows with zeros in their holes follow from the true scores.

    Scaling scores t to unit variance, a row is z = P t + e. With its missing cells m set to zero
    it has the trimmed scores (I - R_m' P_m) t - R_m' e_m, on which t and e_m are regressed. The
    model keeps no p x p matrix, so the residuals of two missing cells count as uncorrelated.
    """

    loadings: Float[AnyArray, "... p a"]
    rotations: Float[AnyArray, "... p a"]
    residual_rotations: Float[AnyArray, "... p a"]
    """Each column's rotations times its residual variance."""
    kept: Float[AnyArray, "... n a a"]
    """I - R_m' P_m."""
    covariance: Float[AnyArray, "... n a a"]


class Lost(NamedTuple):
    """What the holes in each row hide. It is zero for a complete row."""

    variance: Float[AnyArray, "... n q"]
    """Of the prediction that the complete row would have had, about that of the filled row."""
    spe_share: Float[AnyArray, "... n"]
    """The share of an ordinary row's SPE that lies in the missing cells."""


def fill_holes(model: Estimates, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n p"]:
    """Replace NaN so that the ordinary scores of a row are those that the regression estimates."""
    block = model.x
    xp = namespace(rows, block.mean)
    if not block.side.score_sd.shape[-1]:
        return xp.where(xp.isnan(rows), block.mean[..., None, :], rows)
    if xp is np and rows.shape[-2] > _ROWS_AT_ONCE:
        return np.concatenate([fill_holes(model, part) for part in _in_parts(rows)], axis=-2)
    is_missing = xp.isnan(rows)
    trimmed = preprocess(block, xp.where(is_missing, block.mean[..., None, :], rows))
    loadings, rotations, residual_rotations, kept, covariance = _trimmed_scores(
        block, is_missing.astype(trimmed.dtype)
    )
    solved = solve_positive(covariance, matmul(trimmed, rotations))
    scores = (kept * solved[..., None]).sum(axis=-2)
    estimate = matmul(scores, loadings.mT) - matmul(solved, residual_rotations.mT)
    return xp.where(is_missing, restore(block, estimate), rows)


def lost_to_holes(model: Estimates, rows: Float[AnyArray, "... n p"]) -> Lost:
    xp, block = namespace(rows, model.x.mean), model.x
    if xp is np and rows.shape[-2] > _ROWS_AT_ONCE:
        variances, shares = zip(*(lost_to_holes(model, p) for p in _in_parts(rows)), strict=True)
        return Lost(np.concatenate(variances, axis=-2), np.concatenate(shares, axis=-1))
    missing = xp.isnan(rows).astype(rows.dtype)
    residual = _residual_variance(block)
    share = matvec(missing, safe_divide(residual, residual.sum(axis=-1, keepdims=True)))

    # Given the trimmed scores, t has the covariance I - kept' covariance^-1 kept.
    *_, kept, covariance = _trimmed_scores(block, missing)
    slopes = (model.slopes * block.side.score_sd[..., None]).mT[..., None, :, :]
    seen = matmul(slopes, kept.mT)
    systems = xp.broadcast_to(covariance[..., None, :, :], (*seen.shape, seen.shape[-1]))
    variance = (slopes**2 - seen * solve_positive(systems, seen)).sum(axis=-1)
    return Lost(xp.maximum(variance, 0) * missing.max(axis=-1, keepdims=True), share)


def _in_parts(rows: Float[AnyArray, "... n p"]) -> list[np.ndarray]:
    return np.array_split(rows, -(-rows.shape[-2] // _ROWS_AT_ONCE), axis=-2)


def _residual_variance(block: FittedBlock) -> Float[AnyArray, "... p"]:
    return block.spread**2 * (1 - block.explained.sum(axis=-1)).clip(min=0)


def _trimmed_scores(block: FittedBlock, missing: Float[AnyArray, "... n p"]) -> _TrimmedScores:
    xp, sd = namespace(missing, block.mean), block.side.score_sd[..., None, :]
    loadings, rotations = block.side.loadings * sd, safe_divide(block.side.rotations, sd)
    residual_rotations = _residual_variance(block)[..., None] * rotations

    def sum_over_missing(right: AnyArray) -> Float[AnyArray, "... n a a"]:
        terms = rotations[..., None] * right[..., None, :]
        total = matmul(missing, terms.reshape(*terms.shape[:-2], sd.shape[-1] ** 2))
        return total.reshape(*total.shape[:-1], *terms.shape[-2:])

    kept = -sum_over_missing(loadings)
    identity = xp.broadcast_to(xp.eye(sd.shape[-1], dtype=missing.dtype), kept.shape)
    kept = kept + identity
    covariance = matmul(kept, kept.mT) + sum_over_missing(residual_rotations)
    # With fewer observed cells than components the covariance can be singular.
    nudge = 4 * epsilon(covariance) * (1 + xp.linalg.trace(covariance))[..., None, None]
    return _TrimmedScores(
        loadings, rotations, residual_rotations, kept, covariance + nudge * identity
    )
