"""How far held-out rows lie from their fold's model: T2, SPE and errors in Y."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from .._methods.method import Method, State
from .._operators.dataset import Dataset, Fold
from .._operators.row_blocks import map_over_rows
from .._operators.training_set import Factor, TrainingSet
from ..kernels._arithmetic import AnyArray, matmul, running_total, safe_divide
from .held_out import summarise_held_out


class Distances(NamedTuple):
    t2: Float[AnyArray, "*folds h"]
    spe: Float[AnyArray, "*folds h"]
    errors: Float[AnyArray, "*folds h q"]
    """In Y's original units."""
    n_rows: Float[AnyArray, "*folds"]
    converged: Bool[AnyArray, "*folds"]


def summarise_distances(
    method: Method, training: TrainingSet, state: State, data: Dataset, fold: Fold
) -> Distances:
    held_out, n = summarise_held_out(method, training, state, data, fold), training.n_rows
    t2 = matmul(safe_divide(1, state.x.variance), held_out.scores**2) * (n - 1) / n
    y = training.y
    centred_y = (y.stored.values[fold.held] - y.columns.offset[None]) * y.stored.unit[None]
    errors = centred_y - matmul(held_out.scores.T, held_out.slopes)
    return Distances(t2, _spe_path(training, state.x, fold)[:, -1], errors, n, state.converged)


def summarise_x_press(
    method: Method, training: TrainingSet, state: State, data: Dataset, fold: Fold
) -> Float[Array, " counts"]:
    """The held-out rows' total SPE with 0, 1, 2, ... components."""
    weight = jnp.where(fold.is_held, data.weight[fold.held], 0)
    return matmul(weight, jnp.where(weight[:, None] == 0, 0, _spe_path(training, state.x, fold)))


def _spe_path(training: TrainingSet, factors: Factor, fold: Fold) -> Float[Array, "h counts"]:
    """Start from the last residual and put components back, so that nothing cancels."""
    x, loadings = training.x, factors.loadings
    overlap = matmul(loadings, loadings.T)
    overlap = jnp.tril(overlap) + jnp.tril(overlap, -1)

    def path(values: Float[Array, "rows p"]) -> Float[Array, "rows counts"]:
        working = (values - x.columns.offset[None]) * x.columns.gain[None]
        scores = matmul(working, factors.rotations.T)
        residual = working - matmul(scores, loadings)
        # |e + t p|^2 - |e|^2, where e already holds the later components.
        gains = scores * (2 * matmul(residual, loadings.T) + matmul(scores, overlap))
        restored = running_total(gains[:, ::-1], axis=1)[:, ::-1]
        return (residual * residual).sum(axis=1, keepdims=True) + restored

    return map_over_rows(path, x.stored.values, fold.held, x.block_rows) * x.columns.size**2
