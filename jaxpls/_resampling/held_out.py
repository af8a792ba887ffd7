"""What cross-validation keeps of each fold's fit."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from .. import kernels
from .._methods.method import Method, Side, State
from .._model.assemble import assemble_estimates, y_score_size
from .._model.imputation import fill_holes
from .._model.rows import nested_scores, prediction_path
from .._operators.dataset import Dataset, Fold, take
from .._operators.training_set import TrainingSet
from ..kernels._arithmetic import AnyArray, matmul, namespace


class HeldOut(NamedTuple):
    """Predictions in factored form, and their errors, in Y's original units."""

    scores: Float[AnyArray, "*folds a h"]
    slopes: Float[AnyArray, "*folds a q"]
    y_mean: Float[AnyArray, "*folds q"]
    press: Float[AnyArray, "*folds counts q"]
    converged: Bool[AnyArray, "*folds"]
    path: Float[AnyArray, "*folds counts h q"] | None = None
    """The predictions in full, for rows with holes: their scores change with the count."""
    paired_scores: Float[AnyArray, "*folds a h 2"] | None = None
    """The X and Y scores, for a symmetric method."""

    @property
    def predictions(self) -> Float[AnyArray, "*folds counts h q"]:
        if self.path is not None:
            return self.path
        return prediction_path(self.scores, self.slopes, self.y_mean)

    def predictions_at(
        self, fold: Int[AnyArray, " n"], position: Int[AnyArray, " n"]
    ) -> Float[AnyArray, "*stack counts n q"]:
        """Some rows of `predictions`, without making the others."""
        xp = namespace(self.scores)
        if self.path is not None:
            return xp.swapaxes(self.path, -4, -3)[..., fold, position, :]
        scores = self.scores.mT[..., fold, position, :, None]
        path = prediction_path(scores, self.slopes[..., fold, :, :], self.y_mean[..., fold, :])
        return xp.swapaxes(path[..., 0, :], -3, -2)

    def trim(self, count: int, width: int) -> Self:
        """Drop the padding of components and of rows."""
        if self.scores.shape[1:] == (count, width):
            return self
        path, paired = self.path, self.paired_scores
        return self._replace(
            scores=self.scores[:, :count, :width],
            slopes=self.slopes[:, :count],
            press=self.press[:, : count + 1],
            path=None if path is None else path[:, : count + 1, :width],
            paired_scores=None if paired is None else paired[:, :count, :width],
        )


def summarise_held_out(
    method: Method, training: TrainingSet, state: State, data: Dataset, fold: Fold
) -> HeldOut:
    weight = jnp.where(fold.is_held, take(data.weight, fold.held), 0)
    predict = _predict_with_holes if training.has_holes else _predict
    held_out = predict(method, training, state, fold, weight)
    if not method.symmetric:
        return held_out
    return held_out._replace(paired_scores=_paired_scores(method, training, state, fold))


def _predict(
    method: Method, training: TrainingSet, state: State, fold: Fold, weight: Float[Array, " h"]
) -> HeldOut:
    x, y = training.x, training.y
    scores = jnp.where(fold.is_held[None], x.scores_of(state.x, fold.held), 0)
    slopes = state.y.loadings * (y.columns.scale * y.columns.size)[None]
    slopes = slopes * (x.columns.size / y_score_size(method, training))
    centred_y = (take(y.stored.values, fold.held) - y.columns.offset[None]) * y.stored.unit[None]
    press = _press_path(centred_y.T, scores, slopes, weight)
    return HeldOut(scores, slopes, y.columns.mean, press, state.converged)


def _predict_with_holes(
    method: Method, training: TrainingSet, state: State, fold: Fold, weight: Float[Array, " h"]
) -> HeldOut:
    model = assemble_estimates(method, training, state)
    x, y = training.x.original_rows(fold.held), training.y.original_rows(fold.held)

    def scores_for(count: Array) -> Float[AnyArray, "h a"]:
        smaller = model.first(count)
        return nested_scores(smaller, fill_holes(smaller, x))

    scores = jax.lax.map(scores_for, jnp.arange(len(model.slopes) + 1, dtype=jnp.int32))
    path = matmul(scores, model.slopes) + model.y.mean[None, None]
    counted = (weight[:, None] != 0) & ~jnp.isnan(y)
    press = matmul(weight, jnp.where(counted[None], path - y[None], 0) ** 2)
    return HeldOut(scores[-1].T, model.slopes, model.y.mean, press, state.converged, path)


def _paired_scores(
    method: Method, training: TrainingSet, state: State, fold: Fold
) -> Float[Array, "a h 2"]:
    found = state.x
    nested = Side(found.weights.T, found.loadings.T, found.rotations.T, found.variance)
    x = training.x.project(jnp.asarray(method.present_x(nested).rotations).T, fold.held)
    y = training.y.project(state.y.rotations, fold.held)
    paired = jnp.stack([x * training.x.columns.size, y * training.y.columns.size], axis=-1)
    return jnp.where(fold.is_held[None, :, None], paired, 0)


def _press_path(
    centred_y: Float[Array, "q h"],
    scores: Float[Array, "a h"],
    slopes: Float[Array, "a q"],
    weight: Float[Array, " h"],
) -> Float[Array, "counts q"]:
    def step(residual: Array, component: tuple[Array, Array]) -> tuple[Array, Array]:
        residual = kernels.deflate(residual, *component)
        return residual, matmul(jnp.where(weight[None] == 0, 0, residual) ** 2, weight)

    components = jax.tree.map(lambda part: jnp.pad(part, ((1, 0), (0, 0))), (slopes, scores))
    return jax.lax.scan(step, centred_y, components)[1]
