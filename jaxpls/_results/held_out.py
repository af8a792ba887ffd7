"""What cross-validation keeps of each fold's fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from .._backend.arrays import AnyArray, Flag, choose, matmul, namespace, safe_sqrt, vecdot, vecmat
from .._backend.chunks import Pooled, over_last_axis
from .._engine.job import Fit
from .._pls.method import Side
from .._pls.paths import prediction_path
from .._resampling.bands import Bands
from .._routes.resample import Rows
from .assemble import assemble_estimates, y_score_size
from .imputation import fill_holes, path_with_holes
from .rows import nested_scores
from .slots import RowSlots

_BLOCK_ELEMENTS = 2**18


class HeldOut(NamedTuple):
    """Predictions in factored form, and their errors, in Y's original units."""

    scores: Float[AnyArray, "*slots a h"]
    slopes: Float[AnyArray, "*folds a q"]
    y_mean: Float[AnyArray, "*folds q"]
    press: Float[AnyArray, "*folds counts q"]
    converged: Bool[AnyArray, "*folds"]
    path: Float[AnyArray, "*slots counts h q"] | None = None
    """The predictions in full, for rows with holes: their scores change with the count."""
    paired_scores: Float[AnyArray, "*slots a h 2"] | None = None
    """The X and Y scores, for a symmetric method."""
    row_slots: RowSlots | None = None
    """None where each slot is a whole fold."""

    @property
    def predictions(self) -> Float[AnyArray, "*slots counts h q"]:
        if self.path is not None:
            return self.path
        slopes, y_mean = self.of_slots(self.slopes, -3), self.of_slots(self.y_mean, -2)
        return prediction_path(self.scores, slopes, y_mean)

    def predictions_at(
        self, slot: Int[AnyArray, " n"], position: Int[AnyArray, " n"]
    ) -> Float[AnyArray, "*stack counts n q"]:
        """Some rows of `predictions`, without making the others."""
        xp = namespace(self.scores)
        if self.path is not None:
            return xp.swapaxes(self.path, -4, -3)[..., slot, position, :]
        scores = self.scores.mT[..., slot, position, :, None]
        fold = slot if self.row_slots is None else self.row_slots.fold[slot]
        path = prediction_path(scores, self.slopes[..., fold, :, :], self.y_mean[..., fold, :])
        return xp.swapaxes(path[..., 0, :], -3, -2)

    def of_slots(self, per_fold: AnyArray, axis: int) -> AnyArray:
        """Each fold's entry along `axis`, for each of its slots."""
        return per_fold if self.row_slots is None else per_fold.take(self.row_slots.fold, axis)

    def sum_by_fold(self, per_slot: AnyArray, axis: int) -> AnyArray:
        return per_slot if self.row_slots is None else self.row_slots.sum_by_fold(per_slot, axis)

    def by_fold(self, per_slot: AnyArray, axis: int, row_axis: int) -> AnyArray:
        """With all of a fold's rows in one slot, padded to the widest fold."""
        if self.row_slots is None:
            return per_slot
        return self.row_slots.padded(per_slot, axis, row_axis)

    def without_components(self) -> "HeldOut":
        """The engine fits one component at the least."""
        path, paired = self.path, self.paired_scores
        return self._replace(
            scores=self.scores[:, :0],
            slopes=self.slopes[:, :0],
            press=self.press[:, :1],
            path=None if path is None else path[:, :1],
            paired_scores=None if paired is None else paired[:, :0],
        )


def join_bands(parts: Sequence[HeldOut], bands: Bands) -> tuple[HeldOut, Rows]:
    """The results of all the bands as one, with a slot for each row, and the rows of the slots."""
    xp, held = namespace(parts[0].press), [stack.held for stack in bands.stacks]
    runs, order = bands.runs(held)

    def per_fold(name: str) -> AnyArray:
        return xp.concatenate([getattr(part, name) for part in parts])[bands.order]

    def per_row(name: str) -> AnyArray | None:
        arrays = [getattr(part, name) for part in parts]
        if arrays[0] is None:
            return None
        if not arrays[0].shape[2]:  # Rows with holes have a path, and no scores.
            return xp.zeros((len(order), *arrays[0].shape[1:]), arrays[0].dtype)
        pairs = zip(arrays, held, strict=True)
        real = [xp.moveaxis(array, 2, 1)[rows.is_real] for array, rows in pairs]
        return xp.concatenate(real)[order][:, :, None]

    joined = parts[0]._replace(
        **{name: per_fold(name) for name in ("slopes", "y_mean", "press", "converged")},
        **{name: per_row(name) for name in ("scores", "path", "paired_scores")},
        row_slots=RowSlots.of_sizes(runs.lengths),
    )
    return joined, Rows(runs.rows[:, None], np.ones((len(order), 1), bool))


def summarise_held_out(fit: Fit) -> HeldOut:
    if fit.method.refits:
        return _of_path(fit, fit.refitted_path(), slopes_of(fit))
    held_out = _predict_with_holes(fit) if fit.training.has_holes else _predict(fit)
    return held_out._replace(paired_scores=paired_scores(fit)) if fit.method.symmetric else held_out


def held_weights(fit: Fit) -> Float[AnyArray, "... h"]:
    return fit.resample.held.weights(fit.training.weight)


def slopes_of(fit: Fit) -> Float[AnyArray, "... a q"]:
    """What a unit of each working X score adds to each target, in original units."""
    x, y = fit.training.x.columns, fit.training.y.columns
    slopes = y.slopes(fit.components.y.loadings)
    if fit.method.deflates_y_by_own_scores:
        return slopes * (x.largest_rms / y_score_size(fit))[..., None]
    return slopes


def last_errors(fit: Fit) -> Float[AnyArray, "... q h"]:
    """The held-out Y less its prediction from all components. A hole gives NaN."""
    x, y, held = fit.training.x, fit.training.y, fit.resample.held
    if fit.method.refits and not fit.method.is_linear:
        return (y.original_rows(held) - fit.refitted_path()[..., -1, :, :]).mT
    if fit.training.has_holes:
        model = assemble_estimates(fit)
        predicted = matmul(
            nested_scores(model, fill_holes(model, x.original_rows(held))), model.slopes
        )
        return y.residuals_from_mean(held) - predicted.mT
    return y.residuals_from_mean(held) - x.predict(fit.components.x, slopes_of(fit), held)


def paired_scores(fit: Fit) -> Float[AnyArray, "... a h 2"]:
    """The held-out X and Y scores, as a symmetric method presents them."""
    (x, y), held, found = fit.training.blocks, fit.resample.held, fit.components.x
    nested = Side(found.weights.mT, found.loadings.mT, found.rotations.mT, found.variance)
    t = x.project(fit.method.present_x(nested).rotations.mT, held)
    u = y.project(fit.components.y.rotations, held)
    t, u = t * x.columns.largest_rms[..., None], u * y.columns.largest_rms[..., None]
    xp = namespace(t)
    return xp.where(held.is_real[..., None, :, None], xp.stack([t, u], axis=-1), 0)


def _predict(fit: Fit) -> HeldOut:
    (x, y), held, slopes = fit.training.blocks, fit.resample.held, slopes_of(fit)
    count, q = slopes.shape[-2:]
    # Row a of `steps` holds the slopes of the first a components.
    is_in = np.tri(count + 1, count, -1, dtype=slopes.dtype)
    steps = (slopes.mT[..., None, :] * is_in).reshape(*slopes.shape[:-2], q * (count + 1), count)

    def of_rows(numbers: AnyArray | None, is_real: AnyArray, is_new: Flag) -> Pooled:
        rows = Rows(numbers, is_real)
        scores = choose(is_real[..., None, :], x.scores_of(fit.components.x, rows), 0)
        weight = choose(is_new, rows.weights(fit.training.weight), 0)[..., None, :]
        root, is_counted = safe_sqrt(weight), weight != 0
        errors = matmul(steps, choose(is_counted, scores, 0) * root)
        errors = errors.reshape(*errors.shape[:-2], q, count + 1, -1)
        errors -= (choose(is_counted, y.residuals_from_mean(rows), 0) * root)[..., None, :]
        return Pooled(scores, vecdot(errors, errors).mT)

    if held.numbers is None:  # A block of split rows would lie on one device.
        scores, press = of_rows(None, held.is_real, True)
    else:
        per_row = max(x.columns.rms.shape[-1] * (fit.components.x.scores is None), q * count)
        most = max(_BLOCK_ELEMENTS // (per_row * fit.resample.number.size), 256)
        scores, press = over_last_axis(of_rows, tuple(held), most)
    return HeldOut(scores, slopes, y.columns.mean, press, fit.components.converged)


def _predict_with_holes(fit: Fit) -> HeldOut:
    model, x = assemble_estimates(fit), fit.training.x.original_rows(fit.resample.held)
    return _of_path(fit, path_with_holes(model, x), model.slopes)


def _of_path(
    fit: Fit, path: Float[AnyArray, "... counts h q"], slopes: Float[AnyArray, "... a q"]
) -> HeldOut:
    xp, weight, block = namespace(path), held_weights(fit), fit.training.y
    y, count = block.original_rows(fit.resample.held), slopes.shape[-2]
    is_counted = (weight[..., None] != 0) & ~xp.isnan(y)
    squares = xp.where(is_counted[..., None, :, :], path - y[..., None, :, :], 0) ** 2
    no_scores = xp.zeros((*path.shape[:-3], count, 0), path.dtype)
    press = vecmat(weight[..., None, :], squares)
    return HeldOut(no_scores, slopes, block.columns.mean, press, fit.components.converged, path)
