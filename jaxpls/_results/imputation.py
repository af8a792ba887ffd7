"""Incomplete new rows, by trimmed score regression (Arteaga and Ferrer's method)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from .._backend.arrays import (
    Absent,
    AnyArray,
    epsilon,
    matmul,
    matvec,
    namespace,
    outer,
    safe_divide,
    vecmat,
)
from .._backend.chunks import stack_over_counts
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
    missing, trimmed = _trim(block, rows)
    loadings, rotations, residual_rotations, kept, covariance = _trimmed_scores(block, missing)
    solved = solve_positive(covariance, matmul(trimmed, rotations))
    scores = vecmat(solved, kept)
    estimate = matmul(scores, loadings.mT) - matmul(solved, residual_rotations.mT)
    return xp.where(missing > 0, restore(block, estimate), rows)


def path_with_holes(
    model: Estimates, rows: Float[AnyArray, "... n p"]
) -> Float[AnyArray, "... counts n q"]:
    """The predictions for filled rows from 0, 1, 2, ... components. Each count fills them anew."""
    xp, block, most = namespace(rows, model.x.mean), model.x, model.slopes.shape[-2]
    if xp is np and rows.shape[-2] > _ROWS_AT_ONCE:
        return np.concatenate([path_with_holes(model, part) for part in _in_parts(rows)], axis=-2)
    missing, trimmed = _trim(block, rows)
    whole = _trimmed_scores(block, missing)
    seen = matmul(trimmed, whole.rotations)

    def predict(count: int | AnyArray) -> Float[AnyArray, "... n q"]:
        smaller = model.first(count)
        if isinstance(count, int):
            kept, known = whole.kept[..., :count, :count], seen[..., :count]
        else:
            is_in = xp.arange(seen.shape[-1], dtype=count.dtype) < count
            kept, known = xp.where(outer(is_in, is_in), whole.kept, 0), xp.where(is_in, seen, 0)
        solved = solve_positive(_trimmed_scores(smaller.x, missing, kept).covariance, known)
        return matmul(vecmat(solved, kept), smaller.slopes * smaller.x.side.score_sd[..., None])

    return stack_over_counts(xp, predict, most + 1, -3) + model.y.mean[..., None, None, :]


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


def _trim(block: FittedBlock, rows: Float[AnyArray, "... n p"]) -> tuple[AnyArray, AnyArray]:
    """Ones for the holes, and the preprocessed rows with zeros in them."""
    xp, is_missing = namespace(rows, block.mean), rows != rows
    trimmed = preprocess(block, xp.where(is_missing, block.mean[..., None, :], rows))
    return is_missing.astype(trimmed.dtype), trimmed


def _in_parts(rows: Float[AnyArray, "... n p"]) -> list[np.ndarray]:
    return np.array_split(rows, -(-rows.shape[-2] // _ROWS_AT_ONCE), axis=-2)


def _residual_variance(block: FittedBlock) -> Float[AnyArray, "... p"]:
    return block.spread**2 * (1 - block.explained.sum(axis=-1)).clip(min=0)


def _trimmed_scores(
    block: FittedBlock,
    missing: Float[AnyArray, "... n p"],
    kept: Float[AnyArray, "... n a a"] | Absent = None,
) -> _TrimmedScores:
    """`kept` can come from a model with more components, as its leading rows and columns."""
    xp, sd = namespace(missing, block.mean), block.side.score_sd[..., None, :]
    loadings, rotations = block.side.loadings * sd, safe_divide(block.side.rotations, sd)
    residual_rotations, count = _residual_variance(block)[..., None] * rotations, sd.shape[-1]

    def sum_over_missing(right: AnyArray) -> Float[AnyArray, "... n a a"]:
        terms = rotations.mT[..., None, :] * right.mT[..., None, :, :]
        total = matmul(missing, terms.reshape(*terms.shape[:-3], count**2, terms.shape[-1]).mT)
        return total.reshape(*total.shape[:-1], count, count)

    identity = xp.eye(count, dtype=missing.dtype)[(None,) * (missing.ndim - 1)]
    kept = identity - sum_over_missing(loadings) if kept is None else kept
    covariance = matmul(kept, kept.mT) + sum_over_missing(residual_rotations)
    # With fewer observed cells than components the covariance can be singular.
    nudge = 4 * epsilon(covariance) * (1 + xp.linalg.trace(covariance))[..., None, None]
    return _TrimmedScores(
        loadings, rotations, residual_rotations, kept, covariance + nudge * identity
    )
