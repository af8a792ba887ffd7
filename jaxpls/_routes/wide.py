"""The wide route: one product with XX' for each component, and none with X.

Weights are sums of rows, w = X'a, so their scores are XX'a (Rännar et al. 1994, J. Chemometrics 8,
111-125). Inside the loop such a vector is held as [a, XX'a], which deflates as w would. It pays
with many targets or few rows. Like the covariance route it squares the condition number, and
reports when it has run out of digits.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from jaxtyping import Float, PyTree

from .._backend.arrays import (
    Absent,
    AnyArray,
    Flag,
    concatenate,
    inverse_sqrt,
    matmul,
    namespace,
    row_products,
    scaled,
    stop_gradient,
    times,
    vecdot,
    vecmat,
)
from .._backend.chunks import Pooled, over_last_axis
from .._backend.eigenvector import leading_eigenvector
from .._backend.loops import EVERY_ROW, Index
from .columns import Scaling
from .covariance import MOST_CANCELLED
from .data import DataBlock, DataRoute, DataTrainingSet, Keeps, training_weights
from .dataset import Dataset
from .resample import Resample
from .training_set import Factor, Remainder, TrainingSet

_FEWEST_COLUMNS = 512  # BLAS sums the products of fewer at a lower rate.


class RowProducts(NamedTuple):
    """XX', which need not be held as a matrix."""

    times: Callable[[Float[AnyArray, "... k n"]], Float[AnyArray, "... k n"]]
    squares: Float[AnyArray, "... n"]
    """Its diagonal, or the mean size of the terms that were summed for that."""

    @classmethod
    def of(cls, matrix: Float[AnyArray, "... n n"]) -> RowProducts:
        return cls(lambda rows: times(rows, matrix), namespace(matrix).linalg.diagonal(matrix))


@dataclass(slots=True)
class WideBlock(DataBlock):
    products: RowProducts | Absent = None
    """Of the working block's rows, give or take a constant row if it is centred."""
    terms: Float[AnyArray, "... n"] | Absent = None
    """What the square of each entry of `a` adds to the variance of the terms of XX'a."""

    @property
    def width(self) -> int:
        return 2 * self.row_weight.shape[-1]

    def no_factors(self, leading: tuple[int, ...], count: int) -> Factor:
        factors = DataBlock.no_factors(self, leading, count)
        xp, squares = namespace(factors.variance), stop_gradient(self.products.squares)
        self.terms = scaled(squares, vecdot(stop_gradient(self.row_weight), squares))
        return factors._replace(deflated=xp.zeros_like(factors.variance))

    def scores(self, weights: Float[AnyArray, "... width"]) -> Float[AnyArray, "... n"]:
        return _halves(weights)[1]

    def cancelled(
        self, weights: Float[AnyArray, "... width"], scores: Float[AnyArray, "... n"]
    ) -> Float[AnyArray, "..."]:
        return vecdot(_halves(weights)[0] ** 2, self.terms)

    def products_with_each(
        self, weighted: Float[AnyArray, "... k n"]
    ) -> Float[AnyArray, "... k width"]:
        return concatenate([weighted, self.products.times(weighted)], axis=-1)

    def finish(self, factors: Factor) -> Factor:
        found = factors._replace(scores=factors.scores[..., 1:, :], regressors=None)
        if not self.keeps.rotations:
            return found
        sums = (
            _halves(found.weights)[0],
            factors.regressors[..., 1:, :],
            _halves(found.rotations)[0],
        )
        weights, loadings, rotations = (DataBlock.products_with_each(self, a) for a in sums)
        return found._replace(weights=weights, loadings=loadings, rotations=rotations)

    def resolves(self, factors: Factor) -> Flag:
        return factors.deflated < MOST_CANCELLED**2 * factors.variance


def _halves(
    vectors: Float[AnyArray, "... width"],
) -> tuple[Float[AnyArray, "... n"], Float[AnyArray, "... n"]]:
    n = vectors.shape[-1] // 2
    return vectors[..., :n], vectors[..., n:]


@dataclass(slots=True)
class WideTrainingSet(DataTrainingSet):
    def leading_pair(
        self, remainder: Remainder, x_factors: Factor, index: Index = EVERY_ROW
    ) -> tuple[Float[AnyArray, "... width"], Float[AnyArray, "... q"], Flag]:
        cross = remainder.cross
        if cross.shape[-2] == 1:
            x, y = cross[..., 0, :], namespace(cross).ones_like(cross[..., 0])
        else:
            sums, scores = _halves(cross)
            products = matmul(sums, scores.mT)
            y = leading_eigenvector(products + products.mT)
            x = vecmat(y, cross)
        return scaled(x, inverse_sqrt(vecdot(*_halves(x)))), y, True

    def resolves_end(self, y: Factor) -> Flag:
        return False  # A column in far smaller units leaves no trace in XX'.


def wide_training_set(
    x: DataBlock, products: RowProducts, y: DataBlock, weight: AnyArray
) -> WideTrainingSet:
    keeps = x.keeps._replace(weights=x.keeps.rotations, loadings_in_loop=False, n_partial_sums=1)
    wide = WideBlock(x.stored, x.columns, x.row_weight, x.n_rows, x.is_centred, keeps)
    wide.products = products
    return WideTrainingSet(wide, y, x.n_rows, weight, None)


@dataclass(frozen=True, kw_only=True)
class WideRoute(DataRoute):
    """Each resample sums the products of its own scaled rows."""

    needs_float64 = True

    def training_set(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        weight, share, n_rows = training_weights(data, resample)
        x, y = self.stored(data, shared, resample, share)
        x = self.block(x, share, n_rows, scalings[0], self.keeps)
        y = self.block(y, share, n_rows, scalings[1], Keeps())

        def of_columns(values: AnyArray, offset: AnyArray, gain: AnyArray, is_new: Flag) -> Pooled:
            values = values if x.is_centred is True else values - offset[..., None, :]
            return Pooled(None, row_products(values * (gain * is_new)[..., None, :]))

        parts = x.stored.values, x.columns.offset, x.columns.multiplier
        per_column = share.shape[-1] * math.prod(x.columns.multiplier.shape[:-1])
        most = max(self.block_elements // per_column, _FEWEST_COLUMNS)
        products = RowProducts.of(over_last_axis(of_columns, parts, most).summed)
        return wide_training_set(x, products, y, weight)
