"""The covariance route: one product with the shared X'X for each component.

This is the kernel algorithm of Dayal and MacGregor (1997, J. Chemometrics 11, 73-85). It squares
the condition number, so it reports when it has run out of digits.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PyTree

from .. import kernels
from ..kernels._arithmetic import epsilon, matmul, safe_divide
from .columns import ColumnMoments, Scaling, describe_columns
from .dataset import Dataset, Fold, Stored, take
from .products import BlockProducts, Products, sum_products, sum_products_per_fold
from .training_set import Block, Factor, Remainder, Route, TrainingSet

# A variance may be this much smaller than the terms it came from: nine digits stay in float64.
_CANCELLATION_LIMIT = 2.0**21


class Downdate(NamedTuple):
    """Rows whose products are still to be taken out of a Gram matrix."""

    x: Float[Array, "m p"]
    y: Float[Array, "m q"]
    weight: Float[Array, " m"]


@dataclass(frozen=True)
class CovarianceBlock(Block):
    """The stored block's covariance is `gram / total - rows.T @ diag(row_weight) @ rows`."""

    gram: Float[Array, "p p"]
    total: Float[Array, ""]
    rows: Float[Array, "m p"]
    row_weight: Float[Array, " m"]

    @property
    def n_scores(self) -> int:
        return 0

    def covariance_with(self, vector: Float[Array, " p"]) -> Float[Array, " p"]:
        """The working block's covariance times `vector`."""
        gained = vector * self.columns.gain
        removed = matmul(self.row_weight * kernels.scores(self.rows, gained), self.rows)
        return (matmul(gained, self.gram) * (1 / self.total) - removed) * self.columns.gain

    def extract(self, earlier: Factor, weights: Float[Array, " p"]) -> Factor:
        rotation = kernels.rotation(weights, matmul(earlier.loadings, weights), earlier.rotations)
        covariance = self.covariance_with(rotation)
        variance = matmul(rotation, covariance)
        noise = weights * self.columns.noise
        variance = jnp.where(variance > matmul(noise, noise), variance, 0)
        loadings = covariance * safe_divide(1, variance)
        return Factor(weights, loadings, rotation, jnp.zeros(0, weights.dtype), variance)

    def resolves(self, factor: Factor) -> Bool[Array, ""]:
        return self.largest_terms(factor) < _CANCELLATION_LIMIT * factor.variance

    def largest_terms(self, factor: Factor) -> Float[Array, ""]:
        """The size of the terms that the variance of `factor` is a sum of."""
        rotation, weights = (v * self.columns.magnitude for v in (factor.rotations, factor.weights))
        return matmul(rotation, rotation) + matmul(weights, weights)

    def spanning_basis(
        self, ridge: Float[Array, ""]
    ) -> tuple[Float[Array, "p p"], Float[Array, "p p"]]:
        magnitude = jax.lax.stop_gradient(self.columns.magnitude)
        length = safe_divide(jnp.sign(magnitude), jnp.sqrt(magnitude**2 + ridge))
        stored = self.gram / self.total - matmul(self.rows.T * self.row_weight[None], self.rows)
        gain = length * self.columns.gain
        return jnp.diag(length), stored * jnp.outer(gain, gain)


@dataclass(frozen=True)
class CovarianceTrainingSet(TrainingSet):
    cross: Float[Array, "q p"]

    def start(self) -> Remainder:
        columns = self.y.columns
        no_rows = jnp.zeros((len(self.cross), 0), self.cross.dtype)
        return Remainder(self.cross, no_rows, columns.spread**2, columns.magnitude)

    def regress_y(self, remainder: Remainder, x: Factor) -> Float[Array, " q"]:
        return safe_divide(kernels.scores(remainder.cross, x.weights), x.variance)

    def deflate_y(self, remainder: Remainder, y: Factor, x_factors: Factor) -> Remainder:
        return remainder._replace(y_variance=remainder.y_variance - y.variance * y.loadings**2)

    def resolves_end(self, remainder: Remainder) -> Bool[Array, ""]:
        # After a near-exact fit, the data route can go on from the small residual of Y.
        floor = epsilon(self.cross) ** 0.5 * remainder.y_magnitude**2
        return jnp.all(remainder.y_variance >= floor)


@dataclass(frozen=True)
class CovarianceRoute(Route):
    """All folds multiply the same X'X, then correct for the few rows that they leave out."""

    shares_work = True
    needs_float64 = True

    def share(self, data: Dataset, folds: Fold) -> PyTree:
        return sum_products(data, data.weight, self.block_rows)

    def training_set(
        self, data: Dataset, shared: PyTree, fold: Fold, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        rows = fold.removed
        downdate = Downdate(data.x.values[rows], data.y.values[rows], _removed_weight(data, fold))
        return self._assemble(data, fold, scalings, shared, shared, downdate)

    def _assemble(
        self,
        data: Dataset,
        fold: Fold,
        scalings: tuple[Scaling, Scaling],
        whole: Products,
        kept: Products,
        downdate: Downdate,
    ) -> TrainingSet:
        total = kept.weight - downdate.weight.sum()
        n_rows = jnp.asarray(fold.training_rows(data.weight), total.dtype)
        weight = downdate.weight / total

        def block(
            stored: Stored, whole: BlockProducts, kept: BlockProducts, rows: Array, scaling: Scaling
        ) -> CovarianceBlock:
            mean = kept.sums / total - matmul(weight, rows)
            mean_square = jnp.diagonal(kept.gram) / total - matmul(weight, rows * rows)
            largest_term = jnp.diagonal(whole.gram) / jnp.abs(total)
            moments = ColumnMoments(mean, mean_square, largest_term, n_rows)
            columns = describe_columns(
                stored, moments, scaling, _CANCELLATION_LIMIT, self.input_type
            )
            # Centring is two more corrections: out goes the mean, back comes what is kept of it.
            rows = jnp.concatenate([rows, mean[None], (mean - columns.offset)[None]])
            row_weight = jnp.append(weight, jnp.array([1, -1], weight.dtype))
            return CovarianceBlock(
                stored, columns, self.block_rows, kept.gram, total, rows, row_weight
            )

        x = block(data.x, whole.x, kept.x, downdate.x, scalings[0])
        y = block(data.y, whole.y, kept.y, downdate.y, scalings[1])
        cross = kept.cross / total - matmul(y.rows.T * y.row_weight[None], x.rows)
        cross = cross * jnp.outer(y.columns.gain, x.columns.gain)
        return CovarianceTrainingSet(x, y, n_rows, cross)


@dataclass(frozen=True)
class FoldCovarianceRoute(CovarianceRoute):
    """For a few large folds: each has its own X'X, the whole one less that of its rows."""

    n_covering: int
    """So many leading folds remove every row exactly once between them. Zero if none do."""

    def share(self, data: Dataset, folds: Fold) -> PyTree:
        weight = _removed_weight(data, folds)
        removed = sum_products_per_fold(data, folds.removed, weight, self.block_rows)
        if not self.n_covering:
            return super().share(data, folds), removed
        return jax.tree.map(lambda part: part[: self.n_covering].sum(axis=0), removed), removed

    def training_set(
        self, data: Dataset, shared: PyTree, fold: Fold, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        whole, removed = shared
        kept = jax.tree.map(lambda total, parts: total - parts[fold.number], whole, removed)
        nothing = Downdate(
            *(
                jnp.zeros((0, *part.shape[1:]), part.dtype)
                for part in (data.x.values, data.y.values, data.weight)
            )
        )
        return self._assemble(data, fold, scalings, whole, kept, nothing)


def _removed_weight(data: Dataset, fold: Fold) -> Float[Array, "*folds m"]:
    return take(data.weight, fold.removed) * fold.amount.astype(data.weight.dtype)
