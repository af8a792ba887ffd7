"""The covariance route: one product with X'X for each component.

This is the kernel algorithm of Dayal and MacGregor (1997, J. Chemometrics 11, 73-85). It squares
the condition number, so it reports when it has run out of digits.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from jaxtyping import Float, PyTree

from .. import kernels
from .._backend.arrays import (
    Absent,
    AnyArray,
    Flag,
    concatenate,
    epsilon,
    inverse_sqrt,
    matmul,
    matvec,
    namespace,
    outer,
    reciprocal,
    vecdot,
    vecmat,
)
from .._backend.chunks import Pooled, map_chunks, vectorize
from .._backend.loops import Index, rows_before
from .columns import ColumnMoments, Scaling, describe_columns
from .dataset import Dataset, Stored, shifted
from .products import sum_products, sum_shared_products
from .resample import Resample, Rows
from .training_set import (
    Block,
    Factor,
    Remainder,
    Route,
    TrainingSet,
    along,
    most_along,
    row_counts,
    smallest_variance,
)

# A variance may be this much smaller than the terms it came from: nine digits stay in float64.
MOST_CANCELLED = 2.0**21


@dataclass(slots=True)
class CovarianceBlock(Block):
    """The stored block's covariance is `(gram - rows.T @ diag(row_weight) @ rows) / total`.

    `stored.values` are the caller's own. They are shifted when they are read.
    """

    gram: Float[AnyArray, "... p p"]
    total: Float[AnyArray, "... 1"]
    rows: Float[AnyArray, "... m p"]
    row_weight: Float[AnyArray, "... m"]
    keeps_weights: bool = True
    floor: Float[AnyArray, "..."] | Absent = None

    def no_factors(self, leading: tuple[int, ...], count: int) -> Factor:
        xp, rms = namespace(self.columns.rms), self.columns.rms
        self.floor = smallest_variance(self.columns)
        room = partial(xp.zeros, (*leading, count, rms.shape[-1]), rms.dtype)
        weights = room() if self.keeps_weights else None
        return Factor(weights, room(), room(), xp.zeros((*leading, count), rms.dtype))

    def covariance_with(self, vector: Float[AnyArray, "... p"]) -> Float[AnyArray, "... p"]:
        """The working block's covariance times `vector`."""
        vector = vector * self.columns.multiplier
        product = vecmat(vector, self.gram)
        product -= vecmat(self.row_weight * kernels.scores(self.rows, vector), self.rows)
        product *= self.columns.multiplier
        product *= 1 / self.total
        return product

    def extract(self, earlier: Factor, index: Index, weights: Float[AnyArray, "... p"]) -> Factor:
        overlap = matvec(rows_before(earlier.loadings, index), weights)
        rotation = kernels.rotation(weights, overlap, rows_before(earlier.rotations, index))
        covariance = self.covariance_with(rotation)
        variance = vecdot(rotation, covariance)
        loadings = covariance * reciprocal(variance, self.floor)[..., None]
        return Factor(weights, loadings, rotation, variance)

    def resolves(self, factors: Factor) -> Flag:
        terms = self.columns.term_rms**2
        largest_terms = along(factors.rotations, terms) + along(factors.weights, terms)
        return largest_terms < MOST_CANCELLED * factors.variance

    def spanning_basis(
        self, ridge: Float[AnyArray, "... 1"]
    ) -> tuple[Float[AnyArray, "... p p"], Float[AnyArray, "... p p"]]:
        xp, terms = namespace(self.columns.rms), self.columns.term_rms
        length = xp.sign(terms) * inverse_sqrt(terms**2 + ridge)
        stored = self.gram - matmul(self.rows.mT * self.row_weight[..., None, :], self.rows)
        multiplier = length * self.columns.multiplier
        basis = length[..., None] * xp.eye(length.shape[-1], dtype=length.dtype)
        return basis, stored * outer(multiplier, multiplier / self.total)

    def stored_rows(self, rows: Rows) -> Float[AnyArray, "... h p"]:
        return shifted(rows.of_block(self.stored.values), self.stored.shift)


@dataclass(slots=True)
class CovarianceTrainingSet(TrainingSet):
    x: CovarianceBlock  # pyright: ignore[reportIncompatibleVariableOverride]
    cross: Float[AnyArray, "... q p"]

    def start(self) -> Remainder:
        return Remainder(self.cross)

    def regress_y(
        self, remainder: Remainder, x: Factor
    ) -> tuple[Float[AnyArray, "... q"], Float[AnyArray, "... q"]]:
        covariances = kernels.scores(remainder.cross, x.weights)
        return covariances * reciprocal(x.variance, self.x.floor)[..., None], covariances

    def deflate(
        self,
        remainder: Remainder,
        y: Factor,
        x_factors: Factor,
        n_found: Index,
        deflate_cross: Callable[[AnyArray], AnyArray],
    ) -> Remainder:
        return Remainder(deflate_cross(remainder.cross))

    def covariance_floor(self, x: Factor, y: Factor) -> Float[AnyArray, "... a"]:
        """Y'X is never computed again here, so it keeps the rounding of all its terms."""
        x_terms = most_along(x.weights, self.x.columns.term_rms)
        y_terms = most_along(y.weights, self.y.columns.term_rms)
        return 2 * epsilon(x_terms) * x_terms * y_terms + TrainingSet.covariance_floor(self, x, y)

    def resolves_end(self, y: Factor) -> Flag:
        # After a near-exact fit, the data route can go on from the small residual of Y.
        columns = self.y.columns
        left = columns.rms**2 - vecmat(y.variance, y.loadings**2)
        return (left >= epsilon(left) ** 0.5 * columns.term_rms**2).all(axis=-1)


class _Shared(NamedTuple):
    shifts: tuple[Float[AnyArray, " p"], Float[AnyArray, " q"]]
    whole: Float[AnyArray, "k k"] | None
    left_out: Float[AnyArray, "folds k k"] | None = None


@dataclass(frozen=True, kw_only=True)
class CovarianceRoute(Route):
    """All folds multiply the same X'X, then correct for the few rows that they leave out."""

    keeps_weights: bool = True
    """Those of X. Without them the guards take the worst case."""

    needs_float64 = True
    sums_products = True

    def share(self, data: Dataset, resamples: Resample | Absent) -> PyTree:
        shifts = data.typical_rows()
        return _Shared(shifts, sum_products(self, data, shifts, data.weight))

    def training_set(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        return self._assemble(data, shared, resample, scalings, shared.whole, resample.left_out)

    def _assemble(
        self,
        data: Dataset,
        shared: _Shared,
        resample: Resample,
        scalings: tuple[Scaling, Scaling],
        sums: Float[AnyArray, "... k k"],
        still_in: Rows | None,
    ) -> TrainingSet:
        """`sums` are the products of the training rows, and of the rows `still_in`."""
        xp, weight, p = namespace(sums), resample.weights(data.weight), data.x.shape[1]
        n_rows = resample.count_training(row_counts(data, weight))
        total = sums[..., :1, 0] + xp.zeros((*n_rows.shape, 1), sums.dtype)
        removed = total[..., :0] if still_in is None else still_in.weights(weight)
        total = total - removed.sum(axis=-1, keepdims=True)
        squares = xp.linalg.diagonal(sums)
        terms = squares if shared.whole is None else xp.linalg.diagonal(shared.whole)

        def block(
            values: AnyArray, shift: AnyArray, part: slice, scaling: Scaling
        ) -> CovarianceBlock:
            mean, mean_square, rows = sums[..., 0, part], squares[..., part], []
            if still_in is not None:
                rows = [shifted(still_in.of_block(values), shift)]
                mean = mean - vecmat(removed, rows[0])
                mean_square = mean_square - vecmat(removed, rows[0] * rows[0])
            mean, stored = mean / total, Stored(values, shift)
            moments = ColumnMoments(
                mean, mean_square / total, terms[..., part] / abs(total), n_rows[..., None]
            )
            columns = describe_columns(stored, moments, scaling, MOST_CANCELLED, self.input_eps)
            # Subtract mean mean'. With center=False, add it back in the caller's coordinates.
            rows, row_weight = [*rows, mean[..., None, :]], [removed, total]
            if scaling.center is not True:
                rows.append((mean - columns.offset)[..., None, :])
                row_weight.append(-total)
            corrections = concatenate(rows, -2), concatenate(row_weight, -1)
            return CovarianceBlock(stored, columns, sums[..., part, part], total, *corrections)

        in_x, in_y = slice(1, 1 + p), slice(1 + p, None)
        x = block(data.x, shared.shifts[0], in_x, scalings[0])
        x.keeps_weights = self.keeps_weights
        y = block(data.y, shared.shifts[1], in_y, scalings[1])
        cross = sums[..., in_y, in_x] - matmul(y.rows.mT * y.row_weight[..., None, :], x.rows)
        cross = cross * outer(y.columns.multiplier / total, x.columns.multiplier)
        return CovarianceTrainingSet(x, y, n_rows, weight, cross)


@dataclass(frozen=True, kw_only=True)
class FoldCovarianceRoute(CovarianceRoute):
    """For a few large folds: each has its own X'X, the whole one less that of its rows."""

    n_covering: int
    """So many leading folds leave every row out exactly once between them. Zero if none do."""

    def share(self, data: Dataset, resamples: Resample | Absent) -> PyTree:
        shifts = data.typical_rows()

        def of_folds(rows: Rows, _: Flag) -> Pooled:
            return Pooled(
                vectorize(lambda one: sum_products(self, data, shifts, data.weight, one), rows)
            )

        left_out = map_chunks(of_folds, resamples.left_out, 1, n_threads=self.n_threads).kept
        if self.n_covering:
            return _Shared(shifts, left_out[: self.n_covering].sum(axis=0), left_out)
        return _Shared(shifts, sum_products(self, data, shifts, data.weight), left_out)

    def prepare(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> PyTree:
        return shared, shared.whole - shared.left_out[resample.number]

    def training_set(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        return self._assemble(data, shared[0], resample, scalings, shared[1], None)


@dataclass(frozen=True, kw_only=True)
class OwnCovarianceRoute(CovarianceRoute):
    """For tall data and resamples that reweight every row: each sums its own products."""

    shares_pairs: bool = False
    """Whether a batch weights one table of products. That pays with few columns."""

    def share(self, data: Dataset, resamples: Resample | Absent) -> PyTree:
        return _Shared(data.typical_rows(), None)

    def training_set(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        weight = resample.for_training(resample.weights(data.weight))
        if self.shares_pairs:
            sums = sum_shared_products(data, shared.shifts, weight)
        else:
            sums = sum_products(self, data, shared.shifts, weight)
        return self._assemble(data, shared, resample, scalings, sums, None)
