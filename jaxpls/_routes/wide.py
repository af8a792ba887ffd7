"""The wide route: each resample fits on n coordinates of its rows, instead of p columns.

With XX' = LL', X is L times orthonormal rows, so any method that does not single out columns finds
the same scores in L. It pays when there are many targets or few rows. Like the covariance route it
squares the condition number, and reports when it has run out of digits.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, PyTree

from .._backend.arrays import (
    Absent,
    AnyArray,
    Flag,
    epsilon,
    largest,
    matvec,
    namespace,
    row_products,
    safe_sqrt,
    stop_gradient,
    vecdot,
)
from .._backend.chunks import Pooled, over_last_axis
from .._backend.linalg import cholesky, solve_lower
from .._backend.loops import Index
from .columns import Scaling
from .covariance import CANCELLATION_LIMIT
from .data import DataBlock, DataRoute, DataTrainingSet, Keeps, training_weights
from .dataset import Dataset, Stored
from .resample import Resample
from .training_set import Factor, TrainingSet

_FEWEST_COLUMNS = 512  # BLAS sums the products of fewer at a lower rate.


@dataclass(slots=True)
class WideBlock(DataBlock):
    """Inside the loop, vectors have n coordinates. `finish` gives those that are kept all p."""

    narrow: DataBlock | Absent = None
    """L, as a block."""
    has_digits: Flag = False

    def no_factors(self, leading: tuple[int, ...], count: int) -> Factor:
        return self.narrow.no_factors(leading, count)

    def extract(self, earlier: Factor, index: Index, weights: Float[AnyArray, "... n"]) -> Factor:
        return self.narrow.extract(earlier, index, weights)

    def products_with_each(
        self, weighted: Float[AnyArray, "... k n"]
    ) -> Float[AnyArray, "... k n"]:
        return self.narrow.products_with_each(weighted)

    def finish(self, factors: Factor) -> Factor:
        found, root = self.narrow.finish(factors), self.narrow.stored.values
        largest_terms = matvec(found.rotations**2, self.narrow.columns.term_rms**2)
        self.has_digits = largest_terms < CANCELLATION_LIMIT * found.variance
        if not self.keeps.rotations:
            return found._replace(weights=None, loadings=None, rotations=None)

        # L'a stands for X'a. Reversing both axes makes L' a lower triangle.
        xp, count = namespace(root), found.variance.shape[-1]
        narrow = xp.concatenate([found.weights, found.rotations], axis=-2)
        mixing = solve_lower(root.mT[..., ::-1, ::-1], narrow.mT[..., ::-1, :])[..., ::-1, :].mT
        mixing = xp.concatenate([mixing, factors.regressors[..., 1:, :]], axis=-2)
        vectors = DataBlock.products_with_each(self, mixing)
        weights, rotations, loadings = (
            vectors[..., i * count :, :][..., :count, :] for i in range(3)
        )
        return found._replace(weights=weights, loadings=loadings, rotations=rotations)

    def resolves(self, factors: Factor) -> Flag:
        return self.has_digits


@dataclass(slots=True)
class WideTrainingSet(DataTrainingSet):
    def resolves_end(self, y: Factor) -> Flag:
        return False  # A column in far smaller units leaves no trace in XX'.


@dataclass(frozen=True, kw_only=True)
class WideRoute(DataRoute):
    needs_float64 = True

    def training_set(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        weight, share, n_rows = training_weights(data, resample)
        x, y = self.stored(data, shared, resample, share)
        x = self.block(x, share, n_rows, scalings[0], self.keeps)
        wide = WideBlock(x.stored, x.columns, share, n_rows, x.is_centred, self.keeps)
        wide.narrow = self._narrowed(x)
        y = self.block(y, share, n_rows, scalings[1], Keeps())
        return WideTrainingSet(wide, y, n_rows, weight, self.refresh_ratio)

    def _narrowed(self, x: DataBlock) -> DataBlock:
        columns, share, n = x.columns, x.row_weight, x.row_weight.shape[-1]

        def of_columns(values: AnyArray, offset: AnyArray, gain: AnyArray, is_new: Flag) -> Pooled:
            values = values if x.is_centred is True else values - offset[..., None, :]
            return Pooled(None, row_products(values * (gain * is_new)[..., None, :]))

        parts = x.stored.values, columns.offset, columns.multiplier
        n_members = columns.multiplier.size // columns.multiplier.shape[-1]
        most = max(self.block_elements // (n * n_members), _FEWEST_COLUMNS)
        products = over_last_axis(of_columns, parts, most).summed

        # XX' may be singular. Its diagonal gains as much as rounding could have taken from it.
        xp = namespace(products)
        squares = stop_gradient(xp.linalg.diagonal(products))
        terms = 2 * n**0.5 * (squares + vecdot(share, squares)[..., None])
        root = cholesky(products + epsilon(terms) * terms[..., None] * np.eye(n))
        ones = xp.ones_like(terms)
        columns = columns._replace(
            offset=0 * ones,
            multiplier=ones,
            rms=ones,
            noise=ones * largest(columns.noise)[..., None],
            term_rms=ones * safe_sqrt(largest(share * terms))[..., None],
        )
        keeps = Keeps(loadings_in_loop=self.keeps.loadings_in_loop)
        return DataBlock(Stored(root, 0 * ones), columns, share, x.n_rows, x.is_centred, keeps)
