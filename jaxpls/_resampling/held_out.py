"""What cross-validation keeps of each fold's fit."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from .. import kernels
from .._methods.method import Method, State
from .._model.assemble import y_score_size
from .._operators.dataset import Dataset, Fold
from .._operators.training_set import TrainingSet
from ..kernels._arithmetic import AnyArray, matmul


class HeldOut(NamedTuple):
    """Predictions in factored form, and their errors, in Y's original units."""

    scores: Float[AnyArray, "*folds a h"]
    slopes: Float[AnyArray, "*folds a q"]
    y_mean: Float[AnyArray, "*folds q"]
    press: Float[AnyArray, "*folds counts q"]
    converged: Bool[AnyArray, "*folds"]

    def trim(self, count: int, width: int) -> Self:
        """Drop the padding of components and of rows."""
        return self._replace(
            scores=self.scores[:, :count, :width],
            slopes=self.slopes[:, :count],
            press=self.press[:, : count + 1],
        )


def summarise_held_out(
    method: Method, training: TrainingSet, state: State, data: Dataset, fold: Fold
) -> HeldOut:
    x, y = training.x, training.y
    scores = jnp.where(fold.is_held[None], x.scores_of(state.x, fold.held), 0)
    slopes = state.y.loadings * (y.columns.scale * y.columns.size)[None]
    slopes = slopes * (x.columns.size / y_score_size(method, training))
    centred_y = (y.stored.values[fold.held] - y.columns.offset[None]) * y.stored.unit[None]
    weight = jnp.where(fold.is_held, data.weight[fold.held], 0)
    press = _press_path(jnp.where(fold.is_held[None], centred_y.T, 0), scores, slopes, weight)
    return HeldOut(scores, slopes, y.columns.mean, press, state.converged)


def _press_path(
    centred_y: Float[Array, "q h"],
    scores: Float[Array, "a h"],
    slopes: Float[Array, "a q"],
    weight: Float[Array, " h"],
) -> Float[Array, "counts q"]:
    def step(residual: Array, component: tuple[Array, Array]) -> tuple[Array, Array]:
        residual = kernels.deflate(residual, *component)
        return residual, matmul(residual * residual, weight)

    components = jax.tree.map(lambda part: jnp.pad(part, ((1, 0), (0, 0))), (slopes, scores))
    return jax.lax.scan(step, centred_y, components)[1]
