"""From the loop's working units to the model's."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from .. import kernels
from .._methods.method import Method, Side, State
from .._operators.columns import Columns
from .._operators.training_set import Factor, TrainingSet
from ..kernels._arithmetic import safe_sqrt
from .fitted import Estimates, FittedBlock


def y_score_size(method: Method, training: TrainingSet) -> Float[Array, ""]:
    """The working unit of the scores that deflate Y."""
    return (training.y if method.deflates_y_by_own_scores else training.x).columns.size


def assemble_estimates(method: Method, training: TrainingSet, state: State) -> Estimates:
    sign = kernels.weight_sign(state.x.weights)[:, None]
    ddof_factor = jnp.sqrt(training.n_rows / (training.n_rows - 1))

    def block(columns: Columns, factors: Factor, score_size: Array) -> FittedBlock:
        side = Side(
            weights=(sign * factors.weights).T,
            loadings=(sign * factors.loadings).T * (columns.size / score_size),
            rotations=(sign * factors.rotations).T,
            score_sd=safe_sqrt(factors.variance) * score_size * ddof_factor,
        )
        spread = columns.spread * columns.size * ddof_factor
        return FittedBlock(columns.mean, columns.scale, columns.weight, spread, side)

    return Estimates(
        block(training.x.columns, state.x, training.x.columns.size),
        block(training.y.columns, state.y, y_score_size(method, training)),
        training.n_rows.astype(jnp.int32),
        state.n_effective,
        state.converged,
    )
