"""The data route: two products with the shared X for each component.

Keeping the residual of Y and orthogonalising the scores twice makes it as stable as NIPALS
(Björck and Indahl 2017, J. Chemometrics 31, e2898), with no deflated copy of X.
"""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PyTree

from .. import kernels
from ..kernels._arithmetic import (
    any_in_batch,
    epsilon,
    matmul,
    matmul_in_order,
    safe_divide,
    safe_sqrt,
)
from .columns import ColumnMoments, Scaling, describe_columns
from .dataset import Dataset, EveryRow, Fold, Stored
from .row_blocks import sum_over_rows
from .training_set import Block, Factor, Remainder, Route, TrainingSet

# Centring inside the products is accurate while the shift is within 16 deviations of the mean.
CANCELLATION_LIMIT = 16.0**2


@dataclass(frozen=True)
class DataBlock(Block):
    row_weight: Float[Array, " n"]
    n_rows: Float[Array, ""]
    is_centred: ArrayLike
    keeps_weights_orthogonal: bool

    @property
    def n_scores(self) -> int:
        return len(self.row_weight)

    def extract(self, earlier: Factor, weights: Float[Array, " p"]) -> Factor:
        gained = weights * self.columns.gain
        is_wide = len(weights) > 4 * self.n_scores
        raw = (matmul_in_order if is_wide else kernels.scores)(self.stored.values, gained)
        undeflated = raw - matmul(self.columns.offset, gained)
        scores, overlap = self.orthogonalize(undeflated, earlier)
        variance = self.mean_square(scores)
        variance = jnp.where(variance > self._rounding(weights, undeflated), variance, 0)
        loadings = self.products_with(safe_divide(scores, variance))
        rotation = kernels.rotation(weights, overlap, earlier.rotations)
        return Factor(weights, loadings, rotation, scores, variance)

    def resolves(self, factor: Factor) -> Bool[Array, ""]:
        if self.keeps_weights_orthogonal:
            return jnp.array(True)
        # Rounding left in a far larger column leaks into later weights, and then cancels.
        magnitude = self.columns.magnitude
        uneven = jnp.any((magnitude > 0) & (magnitude < 1e-6))
        return ~uneven | (factor.variance > 100 * epsilon(magnitude))

    def scores_of(self, factors: Factor, rows: Int[Any, " h"]) -> Float[Array, "a h"]:
        return factors.scores if isinstance(rows, EveryRow) else factors.scores[:, rows]

    def spanning_basis(
        self, ridge: Float[Array, ""]
    ) -> tuple[Float[Array, "k p"], Float[Array, "k k"]]:
        columns = self.working_columns()
        # Any basis gives the same model, so the decomposition needs no derivative.
        # It waits for the ridge, by which the caller keeps two of them from running at once.
        root_weight = jnp.sqrt(jax.lax.stop_gradient(self.row_weight + 0 * ridge))[None]
        left, values, right = jnp.linalg.svd(
            jax.lax.stop_gradient(columns) * root_weight, full_matrices=False
        )
        floor = 2 * (jnp.linalg.norm(self.columns.noise) + 8 * epsilon(values) * values[0])
        length = jnp.where(values > floor, safe_divide(1, jnp.sqrt(values**2 + ridge)), 0)
        if len(values) == len(columns):
            basis = left.T * length[:, None]
        else:  # Written as sums of rows, the basis follows them under differentiation.
            basis = matmul(right * root_weight * safe_divide(length, values)[:, None], columns.T)
        scores = matmul(basis, columns)
        return basis, matmul(self._weighted(scores), scores.T)

    def working_columns(self) -> Float[Array, "p n"]:
        return (self.stored.values.T - self.columns.offset[:, None]) * self.columns.gain[:, None]

    def mean_square(self, vectors: Float[Array, "*k n"]) -> Float[Array, "*k"]:
        return jnp.sum(self._weighted(vectors) * vectors, axis=-1)

    def products_with(self, vectors: Float[Array, "*k n"]) -> Float[Array, "*k p"]:
        """The mean product of each of `vectors` with each working column."""
        weighted = self._weighted(vectors)
        centring = jnp.multiply.outer(weighted.sum(axis=-1), self.columns.offset)
        products = matmul(weighted, self.stored.values) - centring
        return products * jnp.broadcast_to(self.columns.gain, products.shape)

    def orthogonalize(
        self, vectors: Float[Array, "*k n"], earlier: Factor
    ) -> tuple[Float[Array, "*k n"], Float[Array, "*k a"]]:
        """Regress `vectors` on the earlier scores. Returns the residuals and the coefficients."""
        inverse_variance = jnp.broadcast_to(
            safe_divide(1, earlier.variance), (*vectors.shape[:-1], len(earlier.variance))
        )
        overlap = jnp.zeros_like(inverse_variance)
        for _ in range(2):  # The second pass removes the rounding error of the first.
            weighted = self._weighted(vectors)
            part = matmul(earlier.scores, weighted.T).T * inverse_variance
            # Centring leaves a constant of rounding size, which could pass for a component.
            constant = jnp.where(self.is_centred, weighted.sum(axis=-1, keepdims=True), 0)
            vectors, overlap = vectors - matmul(part, earlier.scores) - constant, overlap + part
        return vectors, overlap

    def _weighted(self, vectors: Float[Array, "*k n"]) -> Float[Array, "*k n"]:
        return vectors * jnp.broadcast_to(self.row_weight, vectors.shape)

    def _rounding(self, weights: Array, undeflated: Array) -> Float[Array, ""]:
        """The score variance that rounding alone produces once the rank is used up."""
        noise = weights * self.columns.noise
        # Weights can line up with the noise, whose top singular value grows with p / n.
        alignment = (1 + jnp.sqrt(len(weights) / self.n_rows)) ** 2
        cancelled = (8 * epsilon(weights)) ** 2 * self.mean_square(undeflated)
        return alignment * matmul(noise, noise) + cancelled


@dataclass(frozen=True)
class DataTrainingSet(TrainingSet):
    x: DataBlock
    y: DataBlock
    refresh_ratio: float
    recomputes_cross: bool

    def leading_pair(
        self, remainder: Remainder, x_factors: Factor
    ) -> tuple[Float[Array, " p"], Float[Array, " q"], Bool[Array, ""]]:
        if self.x.keeps_weights_orthogonal:
            along_earlier = matmul(x_factors.weights, remainder.cross.T).T
            cross = remainder.cross - matmul(along_earlier, x_factors.weights)
            remainder = remainder._replace(cross=cross)
        return super().leading_pair(remainder, x_factors)

    def start(self) -> Remainder:
        y = self.y.working_columns()
        spread = self.y.columns.spread
        return Remainder(self.x.products_with(y), y, spread**2, spread)

    def regress_y(self, remainder: Remainder, x: Factor) -> Float[Array, " q"]:
        return kernels.loadings(remainder.y.T, x.scores, self.x.row_weight)

    def deflate_y(self, remainder: Remainder, y: Factor, x_factors: Factor) -> Remainder:
        residual = kernels.deflate(remainder.y, y.loadings, y.scores)
        variance = self.y.mean_square(residual)
        spread = safe_sqrt(variance)
        # The cross product keeps the rounding error of the larger Y that it was computed from.
        stale = remainder.y_magnitude > self.refresh_ratio * (spread + self.y.columns.noise)
        stale = any_in_batch(stale.any())
        magnitude = jnp.where(stale, spread, remainder.y_magnitude)

        def cleaned() -> Float[Array, "q n"]:
            return self.x.orthogonalize(residual, x_factors)[0]

        if self.recomputes_cross:
            residual = jax.lax.cond(stale, cleaned, lambda: residual)
            return Remainder(self.x.products_with(residual), residual, variance, magnitude)
        cross = jax.lax.cond(
            stale, lambda: self.x.products_with(cleaned()), lambda: remainder.cross
        )
        return Remainder(cross, residual, variance, magnitude)

    def resolves_end(self, remainder: Remainder) -> Bool[Array, ""]:
        return jnp.array(True)


@dataclass(frozen=True)
class DataRoute(Route):
    """All folds multiply the same array, so under `vmap` they share matrix products."""

    refresh_ratio: float
    """X'Y is recomputed, at the cost of one more product, when Y has shrunk by this factor."""
    keeps_weights_orthogonal: bool = field(default=True, kw_only=True)
    """Skipping this saves a p x A array a fold. In float64 it matters only for extreme units."""
    recomputes_cross: bool = field(default=False, kw_only=True)
    """With one target, X'y afresh costs what the X loadings do, and XLA drops those if unused."""

    training_set_type = DataTrainingSet

    def training_set(
        self, data: Dataset, shared: PyTree, fold: Fold, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        weight = fold.training_weight(data.weight)
        weight = weight / weight.sum()
        n_rows = jnp.asarray(fold.training_rows(data.weight), weight.dtype)
        x = self._block(data.x, weight, n_rows, scalings[0])
        y = self._block(data.y, weight, n_rows, scalings[1])
        return self.training_set_type(x, y, n_rows, self.refresh_ratio, self.recomputes_cross)

    def _block(self, stored: Stored, weight: Array, n_rows: Array, scaling: Scaling) -> DataBlock:
        largest = jnp.finfo(weight.dtype).max  # A held-out infinity would make 0 * inf.
        mean_square = sum_over_rows(
            lambda w, rows: matmul(w, jnp.minimum(rows * rows, largest)),
            (stored.values,),
            EveryRow(),
            weight,
            self.block_rows,
        )
        moments = ColumnMoments(matmul(weight, stored.values), mean_square, mean_square, n_rows)
        columns = describe_columns(stored, moments, scaling, CANCELLATION_LIMIT, self.input_type)
        return DataBlock(
            stored,
            columns,
            self.block_rows,
            weight,
            n_rows,
            scaling.center,
            self.keeps_weights_orthogonal,
        )


@dataclass(frozen=True)
class PrivateDataRoute(DataRoute):
    """Each fold centres its own copy of the data. Nothing cancels, so this is the last resort."""

    wants_shift = False

    def _block(self, stored: Stored, weight: Array, n_rows: Array, scaling: Scaling) -> DataBlock:
        centred, shift = jax.lax.stop_gradient(kernels.center(stored.values, weight))
        unit = unit_for(matmul(weight, jnp.abs(centred)), shift)
        private = Stored((stored.values - shift[None]) / unit[None], shift, unit)
        return super()._block(private, weight, n_rows, scaling)


def unit_for(deviation: Float[Array, " p"], mean: Float[Array, " p"]) -> Float[Array, " p"]:
    """A unit in which the squares of each column, and of its mean, stay in range."""
    unit = jax.lax.stop_gradient(jnp.maximum(deviation, epsilon(mean) * jnp.abs(mean)))
    return jnp.where(unit > 0, unit, 1)
