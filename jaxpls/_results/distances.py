"""How far held-out rows lie from their fold's model: T2, SPE and errors in Y."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from .._backend.arrays import (
    AnyArray,
    Flag,
    epsilon,
    fill_unless,
    holds_everywhere,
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
from .constants import has_moved
from .held_out import held_weights, last_errors
from .imputation import Lost, fill_holes, lost_to_holes

_BLOCK_ELEMENTS = 2**18


class Distances(NamedTuple):
    t2: Float[AnyArray, "*folds h"]
    spe: Float[AnyArray, "*folds h"]
    peak: Float[AnyArray, "*folds h"]
    """The largest of the terms of SPE."""
    errors: Float[AnyArray, "*folds h q"]
    """In Y's original units."""
    lost: Lost
    moves_constant: Bool[AnyArray, "*folds h"]
    """Whether the row differs in a column that is constant in its fold's training rows."""
    spe_rounding: Float[AnyArray, "*folds"]
    """Where the components use up X, an SPE under this is rounding."""
    n_rows: Float[AnyArray, "*folds"]
    n_effective: Int[AnyArray, "*folds"]
    converged: Bool[AnyArray, "*folds"]


def summarise_distances(
    count: int | Int[AnyArray, ""], in_use: Bool[AnyArray, " #p"], fit: Fit
) -> Distances:
    """Distances from the first `count` components."""
    fit = _with_first(fit, count)
    x, held, n = fit.training.x, fit.resample.held, fit.training.n_rows
    errors, columns = last_errors(fit).mT, x.columns
    xp = namespace(errors)
    if fit.training.has_holes:  # Such rows take the path of new rows, which copies them.
        model, given = assemble_estimates(fit), x.original_rows(held)
        rows, lost = fill_holes(model, given), lost_to_holes(model, given)
        t2, squares = algebra.t2(model, rows), algebra.x_residuals(model, rows) ** 2
        spe, peak = squares.sum(axis=-1), squares.max(axis=-1)
    else:
        found = fit.components.x
        inverse_variance = reciprocal(found.variance) * ((n - 1) / n)[..., None]
        t2 = vecmat(inverse_variance, x.scores_of(found, held) ** 2)
        path, peak = _spe_path(fit)
        spe, lost = path[..., -1, :], Lost(xp.zeros_like(errors), xp.zeros_like(t2))

    is_constant = (columns.weight == 0) & in_use
    if holds_everywhere(~is_constant):
        moves = xp.zeros(t2.shape, bool)
    else:
        moved = has_moved(x.residuals_from_mean(held).mT, columns.mean)
        moves = xp.any(moved & is_constant[..., None, :], axis=-1)
    rounding = epsilon(spe) * ((columns.rms * columns.largest_rms) ** 2).sum(axis=-1)
    n_effective, converged = xp.minimum(fit.components.n_effective, count), fit.components.converged
    return Distances(t2, spe, peak, errors, lost, moves, rounding, n, n_effective, converged)


def _with_first(fit: Fit, count: int | Int[AnyArray, ""]) -> Fit:
    """Later components keep their place, but describe and predict nothing."""
    found = fit.components
    is_kept = namespace(count).arange(found.x.variance.shape[-1], dtype=np.int32) < count
    is_kept = is_kept[(None,) * (found.x.variance.ndim - 1)]
    x, y = (
        side._replace(
            loadings=fill_unless(is_kept, side.loadings),
            variance=fill_unless(is_kept, side.variance),
        )
        for side in (found.x, found.y)
    )
    return fit._replace(components=found._replace(x=x, y=y))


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
        path, _ = _spe_path(fit)
    return matvec(xp.where(weight[..., None, :] == 0, 0, path), weight)


def _spe_path(fit: Fit) -> tuple[Float[AnyArray, "... counts h"], Float[AnyArray, "... h"]]:
    """SPE for each count, and its largest term for the last.

    Start from the last residual and put components back, so that nothing cancels.
    """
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
        path = vecdot(residual, residual)[..., None] + restored
        peak = abs(residual).max(axis=-1, keepdims=True) ** 2
        return Pooled(xp.concatenate([path, peak], axis=-1).mT)

    most = max(_BLOCK_ELEMENTS // (loadings.shape[-1] * fit.resample.number.size), 16)
    found = over_last_axis(of_rows, tuple(fit.resample.held), most).kept
    found = found * x.columns.largest_rms[..., None] ** 2
    return found[..., :-1, :], found[..., -1, :]
