"""From the loop's working units to the model's."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from .. import kernels
from .._methods.method import Method, Side, State
from .._operators.training_set import Block, Factor, TrainingSet
from ..kernels._arithmetic import safe_divide, safe_sqrt
from .fitted import Estimates, FittedBlock


def y_score_size(method: Method, training: TrainingSet) -> Float[Array, ""]:
    """The working unit of the scores that deflate Y."""
    return (training.y if method.deflates_y_by_own_scores else training.x).columns.size


def assemble_estimates(method: Method, training: TrainingSet, state: State) -> Estimates:
    sign = kernels.weight_sign(state.x.weights)[:, None]
    ddof_factor = jnp.sqrt(training.n_rows / (training.n_rows - 1))

    def fitted(block: Block, factors: Factor, score_size: Array) -> FittedBlock:
        columns = block.columns
        side = Side(
            weights=(sign * factors.weights).T,
            loadings=(sign * factors.loadings).T * (columns.size / score_size),
            rotations=(sign * factors.rotations).T,
            score_sd=safe_sqrt(factors.variance) * score_size * ddof_factor,
        )
        spread = columns.spread * columns.size * ddof_factor
        explained = safe_divide(factors.loadings, columns.spread[None]) ** 2
        explained = (explained * block.score_variance_per_column(factors)).T
        return FittedBlock(
            columns.mean,
            columns.scale,
            columns.weight,
            spread,
            side,
            explained,
            block.observed_share(),
        )

    return Estimates(
        fitted(training.x, state.x, training.x.columns.size),
        fitted(training.y, state.y, y_score_size(method, training)),
        training.n_rows.astype(jnp.int32),
        state.n_effective,
        state.converged,
    )
