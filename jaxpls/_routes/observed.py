"""The route for data with holes: NIPALS, each regression taken over the observed cells.

The deflated block is the zero-filled data less `observed * (T P')`. It is never formed, so all
resamples multiply the same data and the same mask.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, PyTree

from .. import kernels
from .._backend.arrays import (
    Absent,
    AnyArray,
    Flag,
    concatenate,
    matvec,
    namespace,
    reciprocal,
    stop_gradient,
    times,
    vecdot,
    vecmat,
)
from .._backend.fixed_point import fixed_point
from .._backend.loops import EVERY_ROW, Index, rows_before, with_row
from ..kernels._scaling import in_safe_units
from .columns import ColumnMoments, Scaling, describe_columns
from .data import CANCELLATION_LIMIT, DataBlock, Keeps, training_weights
from .dataset import Dataset, Stored
from .resample import Resample, Rows
from .training_set import Factor, Remainder, Route, TrainingSet, leading_pair


@dataclass(slots=True)
class ObservedBlock(DataBlock):
    def no_factors(self, leading: tuple[int, ...], count: int) -> Factor:
        factors = DataBlock.no_factors(self, leading, count)
        ones = namespace(factors.scores).ones_like(factors.scores[..., 0, :])
        return factors._replace(scores=with_row(factors.scores, 0, ones), regressors=None)

    def finish(self, factors: Factor) -> Factor:
        return factors._replace(scores=factors.scores[..., 1:, :])

    def extract(self, earlier: Factor, index: Index, weights: Float[AnyArray, "... p"]) -> Factor:
        scores = self.observed_scores(earlier, index, weights)
        variance = vecdot(scores * self.row_weight, scores)
        scores = scores * (variance > self.floor)[..., None].astype(scores.dtype)
        loadings = self.observed_loadings(earlier, index, scores[..., None, :])[..., 0, :]
        overlap = matvec(rows_before(earlier.loadings, index), weights)
        rotation = kernels.rotation(weights, overlap, rows_before(earlier.rotations, index))
        removed = vecmat(overlap, rows_before(earlier.scores, index + 1)[..., 1:, :])
        deflated = vecdot(removed * self.row_weight, removed)
        return Factor(weights, loadings, rotation, variance, scores, None, deflated)

    def observed_scores(
        self, earlier: Factor, index: Index, weights: Float[AnyArray, "... p"]
    ) -> Float[AnyArray, "... n"]:
        """Regress the observed cells of each deflated row on `weights`."""
        scores, loadings = self._with_centring(earlier, index)
        terms = concatenate([loadings, weights[..., None, :]], -2) * weights[..., None, :]
        sums = times(terms, self.stored.observed.mT)
        raw = kernels.scores(self.stored.values, weights * self.columns.multiplier)
        return (raw - (scores * sums[..., :-1, :]).sum(axis=-2)) * reciprocal(sums[..., -1, :])

    def observed_loadings(
        self, earlier: Factor | None, index: Index, vectors: Float[AnyArray, "... k n"]
    ) -> Float[AnyArray, "... k p"]:
        """Regress the observed cells of each deflated column on each of `vectors`."""
        scores, loadings = (part[..., None, :, :] for part in self._with_centring(earlier, index))
        weighted, observed = vectors * self.row_weight[..., None, :], self.stored.observed
        terms = concatenate([scores, vectors[..., None, :]], -2) * weighted[..., None, :]
        sums = times(terms, observed if observed.ndim == 2 else observed[..., None, :, :])
        raw = times(weighted, self.stored.values) * self.columns.multiplier[..., None, :]
        return (raw - (loadings * sums[..., :-1, :]).sum(axis=-2)) * reciprocal(sums[..., -1, :])

    def working_columns(self) -> Float[AnyArray, "... p n"]:
        return DataBlock.working_columns(self) * self.stored.observed.mT

    def centred_rows(self, rows: Rows) -> Float[AnyArray, "... h p"]:
        centred = DataBlock.centred_rows(self, rows)
        return namespace(centred).where(rows.of_block(self.stored.observed) > 0, centred, np.nan)

    def project(
        self, vectors: Float[AnyArray, "... a p"], rows: Rows
    ) -> Float[AnyArray, "... a h"]:
        centred = DataBlock.centred_rows(self, rows) * rows.of_block(self.stored.observed)
        return times(vectors * self.columns.multiplier[..., None, :], centred.mT)

    def observed_share(self) -> Float[AnyArray, "... p"]:
        return vecmat(self.row_weight, self.stored.observed)

    def score_variance_per_column(self, factors: Factor) -> Float[AnyArray, "... a p"]:
        squares = factors.scores**2 * self.row_weight[..., None, :]
        return (
            times(squares, self.stored.observed) * reciprocal(self.observed_share())[..., None, :]
        )

    def _with_centring(self, earlier: Factor | None, index: Index) -> tuple[AnyArray, AnyArray]:
        """The scores and loadings so far. Centring is one more component, with scores of 1."""
        mean = (self.columns.offset * self.columns.multiplier)[..., None, :]
        if earlier is None:
            return namespace(mean).ones_like(self.row_weight)[..., None, :], mean
        loadings = concatenate([mean, rows_before(earlier.loadings, index)], -2)
        return rows_before(earlier.scores, index + 1), loadings


@dataclass(slots=True)
class ObservedTrainingSet(TrainingSet):
    """The residual of Y is kept whole, with zeros in its holes."""

    x: ObservedBlock  # pyright: ignore[reportIncompatibleVariableOverride]
    y: ObservedBlock  # pyright: ignore[reportIncompatibleVariableOverride]

    has_holes = True

    def start(self) -> Remainder:
        return self._remainder(None, 0, self.y.working_columns())

    def leading_pair(
        self, remainder: Remainder, x_factors: Factor, index: Index = EVERY_ROW
    ) -> tuple[Float[AnyArray, "... p"], Float[AnyArray, "... q"], Flag]:
        x_start, y_start = leading_pair(remainder.cross)
        if y_start.shape[-1] == 1:
            return x_start, y_start, True

        def x_weights(c: AnyArray) -> AnyArray:
            y_scores = vecmat(c, remainder.y) * reciprocal(matvec(self.y.stored.observed, c * c))
            slopes = self.x.observed_loadings(x_factors, index, y_scores[..., None, :])
            return kernels.normalize(slopes[..., 0, :])

        def step(c: AnyArray) -> AnyArray:
            x_scores = self.x.observed_scores(x_factors, index, x_weights(c))
            return kernels.normalize(self._y_loadings(remainder, x_scores))

        y_weights, converged = fixed_point(step, y_start)
        # There may be no fixed point: a row's Y score blows up when its observed targets have
        # almost no weight. The start is then a better answer than wherever the iteration stopped.
        xp, is_found = namespace(y_weights), converged[..., None]
        return (
            xp.where(is_found, x_weights(y_weights), x_start),
            xp.where(is_found, y_weights, y_start),
            converged,
        )

    def regress_y(
        self, remainder: Remainder, x: Factor
    ) -> tuple[Float[AnyArray, "... q"], Float[AnyArray, "... q"]]:
        loadings = self._y_loadings(remainder, x.scores)
        return loadings, loadings * x.variance[..., None]

    def deflate(
        self,
        remainder: Remainder,
        y: Factor,
        x_factors: Factor,
        n_found: Index,
        deflate_cross: Callable[[AnyArray], AnyArray],
    ) -> Remainder:
        residual = kernels.deflate(remainder.y, y.loadings, y.scores) * self.y.stored.observed.mT
        return self._remainder(x_factors, n_found, residual)

    def _y_loadings(
        self, remainder: Remainder, scores: Float[AnyArray, "... n"]
    ) -> Float[AnyArray, "... q"]:
        weighted = self.y.row_weight * scores
        squares = vecmat(weighted * scores, self.y.stored.observed)
        return matvec(remainder.y, weighted) * reciprocal(squares)

    def _remainder(
        self, x_factors: Factor | None, n_found: Index, y: Float[AnyArray, "... q n"]
    ) -> Remainder:
        slopes = self.x.observed_loadings(x_factors, n_found, y)
        return Remainder(slopes * matvec(y * y, self.y.row_weight)[..., None], y)


@dataclass(frozen=True, kw_only=True)
class ObservedRoute(Route):
    """NaN marks a hole."""

    is_private: bool
    """Whether each resample centres its own copy of the data, so that nothing can cancel."""

    def share(self, data: Dataset, resamples: Resample | Absent) -> PyTree:
        if self.is_private:
            return None
        return tuple(_store(block, data.weight / data.weight.sum()) for block in data[:2])

    def training_set(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        xp, targets = namespace(data.weight), resample.reordered(data.y)
        # A row with no target would move X's centre away from the rows that Y is regressed on.
        is_labelled = (targets == targets).any(axis=-1).astype(data.weight.dtype)
        weight, share, n_rows = training_weights(data, resample, is_labelled)
        if shared is None:
            x, y = _store(data.x, share), _store(targets, share)
        else:
            x, y = shared
            y = y._replace(
                values=resample.reordered(y.values), observed=resample.reordered(y.observed)
            )
        x, y = (self._block(*pair, share, n_rows) for pair in zip((x, y), scalings, strict=True))
        has_every_target = (y.observed_share() > 0).all(axis=-1)
        return ObservedTrainingSet(x, y, xp.where(has_every_target, n_rows, 0), weight)

    def _block(
        self, stored: Stored, scaling: Scaling, share: AnyArray, n_rows: AnyArray
    ) -> ObservedBlock:
        xp, (values, _, _, observed) = namespace(share), stored
        mean, mean_square = (_mean(cells, observed, share) for cells in (values, values * values))
        counts = xp.maximum(vecmat(xp.sign(share), observed), 2)
        moments = ColumnMoments(mean, mean_square, mean_square, counts)
        limit = None if self.is_private else CANCELLATION_LIMIT
        columns = describe_columns(stored, moments, scaling, limit, self.input_eps)
        return ObservedBlock(stored, columns, share, n_rows, scaling.center, Keeps())


def _mean(cells: AnyArray, observed: AnyArray, share: AnyArray) -> Float[AnyArray, "... p"]:
    return vecmat(share, cells) * reciprocal(vecmat(share, observed))


def _store(block: AnyArray, share: Float[AnyArray, "... n"]) -> Stored:
    xp, block = namespace(block, share), block.astype(share.dtype, copy=False)
    is_value = block == block
    values, observed = xp.where(is_value, block, 0), is_value.astype(share.dtype)
    shift = stop_gradient(_mean(values, observed, share))
    values, unit = in_safe_units((values - shift[..., None, :]) * observed, shift, share)
    return Stored(values, shift, unit, observed)
