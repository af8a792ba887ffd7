"""What a fitted model says about rows of data, given in original units."""

from __future__ import annotations

from jaxtyping import Float

from .._backend.arrays import (
    AnyArray,
    holds_everywhere,
    matmul,
    namespace,
    safe_divide,
)
from .._pls.paths import prediction_path
from .constants import is_watched, watched_residuals
from .fitted import Estimates, FittedBlock


def preprocess(block: FittedBlock, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n p"]:
    return (rows - block.mean[..., None, :]) * block.gain[..., None, :]


def restore(block: FittedBlock, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n p"]:
    """Undo `preprocess`. A column that is out of the model comes back as its mean."""
    return rows * safe_divide(block.scale, block.weight)[..., None, :] + block.mean[..., None, :]


def project(
    block: FittedBlock, rotations: Float[AnyArray, "... p a"], rows: Float[AnyArray, "... n p"]
) -> Float[AnyArray, "... n a"]:
    return matmul(rows - block.mean[..., None, :], rotations * block.gain[..., None])


def nested_scores(model: Estimates, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n a"]:
    return project(model.x, model.x.side.rotations, rows)


def predict(model: Estimates, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n q"]:
    coef = model.coef
    return matmul(rows, coef) + model.intercept_for(coef)


def predict_path(
    model: Estimates, rows: Float[AnyArray, "... n p"]
) -> Float[AnyArray, "... counts n q"]:
    return prediction_path(nested_scores(model, rows).mT, model.slopes, model.y.mean)


def t2(model: Estimates, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n"]:
    score_sd = model.x.side.score_sd[..., None, :]
    return (safe_divide(nested_scores(model, rows), score_sd) ** 2).sum(axis=-1)


def leverage(model: Estimates, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n"]:
    """Leverage about the centre: the diagonal of T (T'T)^-1 T'."""
    distance = t2(model, rows)
    return distance / (model.n_samples[..., None] - 1).astype(distance.dtype)


def t2_contributions(
    model: Estimates, rows: Float[AnyArray, "... n p"]
) -> Float[AnyArray, "... n p"]:
    preprocessed, side = preprocess(model.x, rows), model.x.side
    rotations = safe_divide(side.rotations, side.score_sd[..., None, :])
    return preprocessed * matmul(matmul(preprocessed, rotations), rotations.mT)


def x_residuals(model: Estimates, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n p"]:
    preprocessed, side = preprocess(model.x, rows), model.x.side
    residuals = preprocessed - matmul(matmul(preprocessed, side.rotations), side.loadings.mT)
    watched = is_watched(model.x)[..., None, :]
    if holds_everywhere(~watched):
        return residuals
    return namespace(residuals).where(watched, watched_residuals(model.x, rows), residuals)


def spe(model: Estimates, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n"]:
    return (x_residuals(model, rows) ** 2).sum(axis=-1)
