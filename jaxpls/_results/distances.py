"""How far held-out rows lie from their fold's model: T2, SPE and errors in Y."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from .._backend.arrays import (
    AnyArray,
    Flag,
    fill_unless,
    matmul,
    matvec,
    namespace,
    reciprocal,
    running_total,
    vecdot,
    vecmat,
)
from .._backend.chunks import Pooled, over_last_axis, stack_over_counts
from .._engine.job import Fit
from .._routes.resample import Rows
from . import rows as algebra
from .assemble import assemble_estimates
from .held_out import held_weights, last_errors
from .imputation import fill_holes

_BLOCK_ELEMENTS = 2**18


class Distances(NamedTuple):
    t2: Float[AnyArray, "*folds h"]
    spe: Float[AnyArray, "*folds h"]
    errors: Float[AnyArray, "*folds h q"]
    """In Y's original units."""
    n_rows: Float[AnyArray, "*folds"]
    converged: Bool[AnyArray, "*folds"]


def summarise_distances(mean_only: bool, fit: Fit) -> Distances:
    if mean_only:  # The engine fits one component at the least.
        found = fill_unless(np.False_, fit.components[:2])
        fit = fit._replace(components=fit.components._replace(x=found[0], y=found[1]))
    x, held, n = fit.training.x, fit.resample.held, fit.training.n_rows
    if fit.training.has_holes:  # Such rows take the path of new rows, which copies them.
        model = assemble_estimates(fit)
        rows = fill_holes(model, x.original_rows(held))
        t2, spe = algebra.t2(model, rows), algebra.spe(model, rows)
    else:
        found = fit.components.x
        inverse_variance = reciprocal(found.variance) * ((n - 1) / n)[..., None]
        t2, spe = (
            vecmat(inverse_variance, x.scores_of(found, held) ** 2),
            _spe_path(fit)[..., -1, :],
        )
    return Distances(t2, spe, last_errors(fit).mT, n, fit.components.converged)


def summarise_x_press(fit: Fit) -> Float[AnyArray, "... counts"]:
    """The held-out rows' total SPE with 0, 1, 2, ... components."""
    weight = held_weights(fit)
    xp = namespace(weight)
    if fit.training.has_holes:
        model, rows = assemble_estimates(fit), fit.training.x.original_rows(fit.resample.held)

        def spe_of_observed(count: int | AnyArray) -> Float[AnyArray, "... h"]:
            smaller = model.first(count)
            residuals = algebra.x_residuals(smaller, fill_holes(smaller, rows))
            return (xp.where(xp.isnan(rows), 0, residuals) ** 2).sum(axis=-1)

        path = stack_over_counts(xp, spe_of_observed, model.slopes.shape[-2] + 1, -2)
    else:
        path = _spe_path(fit)
    return matvec(xp.where(weight[..., None, :] == 0, 0, path), weight)


def _spe_path(fit: Fit) -> Float[AnyArray, "... counts h"]:
    """Start from the last residual and put components back, so that nothing cancels."""
    x, (_, loadings, rotations, *_) = fit.training.x, fit.components.x
    xp, overlap = namespace(loadings), matmul(loadings, loadings.mT)
    overlap = xp.tril(overlap) + xp.tril(overlap, -1)

    def of_rows(numbers: AnyArray, is_real: AnyArray, _: Flag) -> Pooled:
        working = x.centred_rows(Rows(numbers, is_real)) * x.columns.multiplier[..., None, :]
        scores = matmul(working, rotations.mT)
        residual = working - matmul(scores, loadings)
        # |e + t p|^2 - |e|^2, where e already holds the later components.
        gains = scores * (2 * matmul(residual, loadings.mT) + matmul(scores, overlap))
        restored = running_total(gains[..., ::-1], axis=-1)[..., ::-1]
        return Pooled((vecdot(residual, residual)[..., None] + restored).mT)

    most = max(_BLOCK_ELEMENTS // (loadings.shape[-1] * fit.resample.number.size), 16)
    path = over_last_axis(of_rows, tuple(fit.resample.held), most).kept
    return path * x.columns.largest_rms[..., None] ** 2
