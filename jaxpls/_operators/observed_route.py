"""The route for data with holes: NIPALS, each regression taken over the observed cells.

The deflated block is the zero-filled data less `observed * (T P')`. It is never formed, so all
folds multiply the same data and the same mask.
"""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PyTree

from .. import kernels
from ..kernels._arithmetic import matmul, safe_divide, safe_sqrt
from ..kernels._fixed_point import fixed_point
from .columns import ColumnMoments, Scaling, describe_columns
from .data_route import CANCELLATION_LIMIT, DataBlock, DataRoute, DataTrainingSet, unit_for
from .dataset import Dataset, Fold, Stored, take
from .training_set import Factor, Remainder, TrainingSet


@dataclass(frozen=True)
class ObservedBlock(DataBlock):
    observed: Float[Array, "n p"]
    """1 where there is a value. The stored values are 0 elsewhere."""

    def scores(self, earlier: Factor, weights: Float[Array, " p"]) -> Float[Array, " n"]:
        """Regress the observed cells of each deflated row on `weights`."""
        scores, loadings = self._with_centring(earlier)
        sums = matmul(jnp.vstack([loadings, weights]) * weights[None], self.observed.T)
        raw = kernels.scores(self.stored.values, weights * self.columns.gain)
        return safe_divide(raw - jnp.sum(scores * sums[:-1], axis=0), sums[-1])

    def loadings(self, earlier: Factor, vector: Float[Array, " n"]) -> Float[Array, " p"]:
        """Regress the observed cells of each deflated column on `vector`."""
        scores, loadings = self._with_centring(earlier)
        weighted = self.row_weight * vector
        sums = matmul(jnp.vstack([scores, vector]) * weighted[None], self.observed)
        raw = matmul(weighted, self.stored.values) * self.columns.gain
        return safe_divide(raw - jnp.sum(loadings * sums[:-1], axis=0), sums[-1])

    def extract(self, earlier: Factor, weights: Float[Array, " p"]) -> Factor:
        scores, overlap = self.scores(earlier, weights), matmul(earlier.loadings, weights)
        variance = self.mean_square(scores)
        supported = variance > self._rounding(weights, matmul(overlap, earlier.scores))
        scores, variance = jnp.where(supported, scores, 0), jnp.where(supported, variance, 0)
        rotation = kernels.rotation(weights, overlap, earlier.rotations)
        return Factor(weights, self.loadings(earlier, scores), rotation, scores, variance)

    def resolves(self, factor: Factor) -> Bool[Array, ""]:
        return jnp.array(True)

    def working_columns(self) -> Float[Array, "p n"]:
        return super().working_columns() * self.observed.T

    def project(self, vectors: Float[Array, "a p"], rows: Int[Any, " h"]) -> Float[Array, "a h"]:
        centred = take(self.stored.values, rows) - self.columns.offset[None]
        return matmul(vectors * self.columns.gain[None], (centred * take(self.observed, rows)).T)

    def original_rows(self, rows: Int[Any, " h"]) -> Float[Array, "h p"]:
        return jnp.where(take(self.observed, rows) > 0, super().original_rows(rows), jnp.nan)

    def observed_share(self) -> Float[Array, " p"]:
        return matmul(self.row_weight, self.observed)

    def score_variance_per_column(self, factors: Factor) -> Float[Array, "a p"]:
        variance = matmul(self._weighted(factors.scores) * factors.scores, self.observed)
        return safe_divide(variance, self.observed_share()[None])

    def _with_centring(self, earlier: Factor) -> tuple[Float[Array, "k n"], Float[Array, "k p"]]:
        """Centring is one more component, whose scores are all 1."""
        return (
            jnp.vstack([earlier.scores, jnp.ones_like(self.row_weight)]),
            jnp.vstack([earlier.loadings, self.columns.offset * self.columns.gain]),
        )


@dataclass(frozen=True)
class ObservedTrainingSet(DataTrainingSet):
    """The residual of Y is kept whole, with zeros in its holes."""

    x: ObservedBlock
    y: ObservedBlock

    has_holes = True

    def start(self) -> Remainder:
        return self._remainder(self.x.no_factors(0), self.y.working_columns())

    def leading_pair(
        self, remainder: Remainder, x_factors: Factor
    ) -> tuple[Float[Array, " p"], Float[Array, " q"], Bool[Array, ""]]:
        start = super().leading_pair(remainder, x_factors)
        if len(remainder.y) == 1:
            return start

        def x_weights(c: Array) -> Array:
            y_scores = safe_divide(matmul(c, remainder.y), matmul(self.y.observed, c * c))
            return kernels.normalize(self.x.loadings(x_factors, y_scores))

        def step(c: Array) -> Array:
            x_scores = self.x.scores(x_factors, x_weights(c))
            return kernels.normalize(self._y_loadings(remainder, x_scores))

        y_weights, converged = fixed_point(step, start[1])
        # There may be no fixed point: a row's Y score blows up when its observed targets have
        # almost no weight. The start is then a better answer than wherever the iteration stopped.
        return (
            jnp.where(converged, x_weights(y_weights), start[0]),
            jnp.where(converged, y_weights, start[1]),
            converged,
        )

    def regress_y(self, remainder: Remainder, x: Factor) -> Float[Array, " q"]:
        return self._y_loadings(remainder, x.scores)

    def deflate_y(self, remainder: Remainder, y: Factor, x_factors: Factor) -> Remainder:
        residual = kernels.deflate(remainder.y, y.loadings, y.scores) * self.y.observed.T
        return self._remainder(x_factors, residual)

    def _y_loadings(self, remainder: Remainder, scores: Float[Array, " n"]) -> Float[Array, " q"]:
        weighted = self.y.row_weight * scores
        return safe_divide(
            matmul(remainder.y, weighted), matmul(weighted * scores, self.y.observed)
        )

    def _remainder(self, x_factors: Factor, y: Float[Array, "q n"]) -> Remainder:
        variance = self.y.mean_square(y)
        slopes = jax.vmap(lambda target: self.x.loadings(x_factors, target))(y)
        return Remainder(slopes * variance[:, None], y, variance, safe_sqrt(variance))


@dataclass(frozen=True)
class ObservedRoute(DataRoute):
    """NaN marks a hole."""

    is_private: bool
    """Whether each fold centres its own copy of the data, so that nothing can cancel."""

    wants_shift = False
    training_set_type = ObservedTrainingSet

    def training_set(
        self, data: Dataset, shared: PyTree, fold: Fold, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        # A row with no target would move X's centre away from the rows that Y is regressed on.
        labelled = jnp.where(jnp.isnan(data.y.values).all(axis=1), 0, data.weight)
        weight = fold.training_weight(labelled) if self.is_private else labelled
        x, y = (_recentre(block.values, weight / weight.sum()) for block in (data.x, data.y))
        training = super().training_set(Dataset(x, y, labelled), shared, fold, scalings)
        has_every_target = jnp.all(training.y.observed_share() > 0)
        return replace(training, n_rows=jnp.where(has_every_target, training.n_rows, 0))

    def _block(self, stored: Stored, weight: Array, n_rows: Array, scaling: Scaling) -> DataBlock:
        values, observed = _split_holes(stored.values)
        squares = jnp.minimum(values**2, jnp.finfo(weight.dtype).max)
        mean, mean_square = (_mean(cells, observed, weight) for cells in (values, squares))
        counts = jnp.maximum(matmul(jnp.sign(weight), observed), 2)
        moments = ColumnMoments(mean, mean_square, mean_square, counts)
        stored = stored._replace(values=values)
        columns = describe_columns(stored, moments, scaling, CANCELLATION_LIMIT)
        return ObservedBlock(
            stored, columns, self.block_rows, weight, n_rows, scaling.center, False, observed
        )


def _split_holes(block: Float[Array, "n p"]) -> tuple[Float[Array, "n p"], Float[Array, "n p"]]:
    is_hole = jnp.isnan(block)
    return jnp.where(is_hole, 0, block), (~is_hole).astype(block.dtype)


def _mean(cells: Array, observed: Array, weight: Float[Array, " n"]) -> Float[Array, " p"]:
    return safe_divide(matmul(weight, cells), matmul(weight, observed))


def _recentre(block: Float[Array, "n p"], weight: Float[Array, " n"]) -> Stored:
    values, observed = _split_holes(block)
    shift = jax.lax.stop_gradient(_mean(values, observed, weight))
    unit = unit_for(_mean(jnp.abs(values - shift[None]) * observed, observed, weight), shift)
    # An infinity turns the shift to NaN, which must not pass for a column of holes.
    centred = jnp.nan_to_num((values - shift[None]) / unit[None], nan=jnp.inf, posinf=jnp.inf)
    return Stored(jnp.where(observed > 0, centred, jnp.nan), shift, unit)
