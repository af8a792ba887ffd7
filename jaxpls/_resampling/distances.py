"""How far held-out rows lie from their fold's model: T2, SPE and errors in Y."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from .._methods.method import Method, State
from .._model import rows as algebra
from .._model.assemble import assemble_estimates
from .._model.fitted import Estimates
from .._model.imputation import fill_holes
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
    if training.has_holes:
        model, rows = _model_and_rows(method, training, state, fold)
        rows = fill_holes(model, rows)
        t2, spe = algebra.t2(model, rows), algebra.spe(model, rows)
        errors = training.y.original_rows(fold.held) - algebra.predict(model, rows)
        return Distances(t2, spe, errors, training.n_rows, state.converged)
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
    if training.has_holes:
        model, rows = _model_and_rows(method, training, state, fold)

        def spe_of_observed(count: Array) -> Float[Array, " h"]:
            smaller = model.first(count)
            residuals = algebra.x_residuals(smaller, fill_holes(smaller, rows))
            return (jnp.where(jnp.isnan(rows), 0, residuals) ** 2).sum(axis=1)

        path = jax.lax.map(spe_of_observed, jnp.arange(len(model.slopes) + 1, dtype=jnp.int32)).T
    else:
        path = _spe_path(training, state.x, fold)
    weight = jnp.where(fold.is_held, data.weight[fold.held], 0)
    return matmul(weight, jnp.where(weight[:, None] == 0, 0, path))


def _model_and_rows(
    method: Method, training: TrainingSet, state: State, fold: Fold
) -> tuple[Estimates, Float[Array, "h p"]]:
    """Rows with holes take the path of new rows, which is slower, as it copies them."""
    return assemble_estimates(method, training, state), training.x.original_rows(fold.held)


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
