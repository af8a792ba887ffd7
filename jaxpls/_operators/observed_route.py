"""The route for data with holes: NIPALS, each regression taken over the observed cells."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from .. import kernels
from ..kernels._arithmetic import matmul, safe_divide, safe_sqrt
from ..kernels._fixed_point import fixed_point
from .columns import ColumnMoments, Scaling, describe_columns
from .data_route import DataBlock, DataRoute, DataTrainingSet, unit_for
from .dataset import Stored, take
from .training_set import Factor, Remainder


@dataclass(frozen=True)
class ObservedBlock(DataBlock):
    observed: Float[Array, "n p"]
    """1 where there is a value. The stored values are 0 elsewhere."""
    working: Float[Array, "n p"]

    def residual(self, earlier: Factor) -> Float[Array, "n p"]:
        return self.working - self.observed * matmul(earlier.scores.T, earlier.loadings)

    def scores(self, residual: Float[Array, "n p"], weights: Array) -> Float[Array, " n"]:
        return safe_divide(kernels.scores(residual, weights), matmul(self.observed, weights**2))

    def loadings(self, residual: Float[Array, "n p"], scores: Array) -> Float[Array, "*k p"]:
        weighted = self._weighted(scores)
        return safe_divide(matmul(weighted, residual), matmul(weighted * scores, self.observed))

    def extract(self, earlier: Factor, weights: Float[Array, " p"]) -> Factor:
        residual = self.residual(earlier)
        scores = self.scores(residual, weights)
        variance = self.mean_square(scores)
        supported = variance > self._rounding(weights, kernels.scores(self.working, weights))
        scores, variance = jnp.where(supported, scores, 0), jnp.where(supported, variance, 0)
        rotation = kernels.rotation(weights, matmul(earlier.loadings, weights), earlier.rotations)
        return Factor(weights, self.loadings(residual, scores), rotation, scores, variance)

    def resolves(self, factor: Factor) -> Bool[Array, ""]:
        return jnp.array(True)

    def project(self, vectors: Float[Array, "a p"], rows: Int[Any, " h"]) -> Float[Array, "a h"]:
        return matmul(vectors, take(self.working, rows).T)

    def original_rows(self, rows: Int[Any, " h"]) -> Float[Array, "h p"]:
        return jnp.where(take(self.observed, rows) > 0, super().original_rows(rows), jnp.nan)

    def observed_share(self) -> Float[Array, " p"]:
        return matmul(self.row_weight, self.observed)

    def score_variance_per_column(self, factors: Factor) -> Float[Array, "a p"]:
        variance = matmul(self._weighted(factors.scores) * factors.scores, self.observed)
        return safe_divide(variance, self.observed_share()[None])


@dataclass(frozen=True)
class ObservedTrainingSet(DataTrainingSet):
    x: ObservedBlock
    y: ObservedBlock

    has_holes = True

    def start(self) -> Remainder:
        return self._remainder(self.x.working, self.y.working.T)

    def leading_pair(
        self, remainder: Remainder, x_factors: Factor
    ) -> tuple[Float[Array, " p"], Float[Array, " q"], Bool[Array, ""]]:
        start = super().leading_pair(remainder, x_factors)
        if len(remainder.y) == 1:
            return start
        x, y = self.x.residual(x_factors), remainder.y.T

        def x_weights(y_weights: Array) -> Array:
            return kernels.normalize(self.x.loadings(x, self.y.scores(y, y_weights)))

        y_weights, converged = fixed_point(
            lambda c: kernels.normalize(self.y.loadings(y, self.x.scores(x, x_weights(c)))),
            start[1],
        )
        # There may be no fixed point: a row's Y score blows up when its observed targets have
        # almost no weight. The start is then a better answer than wherever the iteration stopped.
        return (
            jnp.where(converged, x_weights(y_weights), start[0]),
            jnp.where(converged, y_weights, start[1]),
            converged,
        )

    def regress_y(self, remainder: Remainder, x: Factor) -> Float[Array, " q"]:
        return self.y.loadings(remainder.y.T, x.scores)

    def deflate_y(self, remainder: Remainder, y: Factor, x_factors: Factor) -> Remainder:
        residual = kernels.deflate(remainder.y, y.loadings, y.scores) * self.y.observed.T
        return self._remainder(self.x.residual(x_factors), residual)

    def _remainder(self, x: Float[Array, "n p"], y: Float[Array, "q n"]) -> Remainder:
        variance = self.y.mean_square(y)
        return Remainder(
            self.x.loadings(x, y) * variance[:, None], y, variance, safe_sqrt(variance)
        )


@dataclass(frozen=True)
class ObservedRoute(DataRoute):
    """Each fold centres its own copy of the data, in which NaN marks a hole."""

    wants_shift = False
    training_set_type = ObservedTrainingSet

    def _block(self, stored: Stored, weight: Array, n_rows: Array, scaling: Scaling) -> DataBlock:
        is_observed = ~jnp.isnan(stored.values)
        observed = is_observed.astype(weight.dtype)
        values = jnp.where(is_observed, stored.values, 0)

        def mean(cells: Array) -> Float[Array, " p"]:
            return safe_divide(matmul(weight, cells), matmul(weight, observed))

        shift = jax.lax.stop_gradient(mean(values))
        centred = (values - shift[None]) * observed
        unit = unit_for(mean(jnp.abs(centred)), shift)
        values = centred / unit[None]
        mean_square = mean(jnp.minimum(values**2, jnp.finfo(weight.dtype).max))
        counts = jnp.maximum(matmul(jnp.sign(weight), observed), 2)
        private = Stored(values, shift, unit)
        moments = ColumnMoments(mean(values), mean_square, mean_square, counts)
        columns = describe_columns(private, moments, scaling, jnp.inf)
        working = (values - columns.offset[None]) * columns.gain[None] * observed
        return ObservedBlock(
            private,
            columns,
            self.block_rows,
            weight,
            n_rows,
            scaling.center,
            False,
            observed,
            working,
        )
