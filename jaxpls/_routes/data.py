"""The data route: two products with X for each component.

Keeping the residual of Y and orthogonalising the scores twice makes it as stable as NIPALS
(Björck and Indahl 2017, J. Chemometrics 31, e2898), with no deflated copy of X.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, PyTree

from .. import kernels
from .._backend.arrays import (
    Absent,
    AnyArray,
    Flag,
    choose,
    epsilon,
    finite_or_zero,
    in_order,
    inverse_sqrt,
    largest,
    matmul,
    matvec,
    multiply_into,
    namespace,
    reciprocal,
    scaled,
    stop_gradient,
    times,
    vecdot,
    vecmat,
)
from .._backend.chunks import Pooled, over_last_axis
from .._backend.loops import EVERY_ROW, Index, if_any, rows_before, with_row
from ..kernels._scaling import center_exactly, in_safe_units
from .columns import ColumnMoments, Scaling, describe_columns
from .dataset import Dataset, Stored, shifted
from .resample import Resample, Rows
from .training_set import (
    Block,
    Factor,
    Remainder,
    Route,
    TrainingSet,
    leading_pair,
    most_along,
    row_counts,
    smallest_variance,
)

# Centring inside the products is accurate while the shift is within 16 deviations of the mean.
CANCELLATION_LIMIT = 16.0**2
# Columns whose rounding differs by more than this need weights that are kept orthogonal.
_MOST_UNEVEN = 1e6
_FEW_ELEMENTS = 2**15


class Keeps(NamedTuple):
    """What a fit finds beside its scores. NumPy computes all that is written, needed or not."""

    weights: bool = True
    rotations: bool = True
    loadings: bool = True
    loadings_in_loop: bool = True
    """Otherwise they come from one product after it."""
    orthogonal_weights: bool = True
    """It matters in float32 and for extreme units, and needs the weights."""
    cross: bool = True
    """Whether Y'X follows the deflation."""
    n_partial_sums: int = 1
    """Y'X is summed in so many runs of rows. Each is shorter than the whole, and rounds less."""


_KEEPS_ALL = Keeps()


@dataclass(slots=True)
class DataBlock(Block):
    row_weight: Float[AnyArray, "... n"]
    n_rows: Float[AnyArray, "..."]
    is_centred: Flag
    keeps: Keeps
    floor: Float[AnyArray, "..."] | Absent = None

    @property
    def width(self) -> int:
        """Of its vectors, inside the loop."""
        return self.stored.values.shape[-1]

    def no_factors(self, leading: tuple[int, ...], count: int) -> Factor:
        xp, dtype = namespace(self.columns.rms), self.row_weight.dtype
        n, p = self.row_weight.shape[-1], self.width
        self.floor = smallest_variance(self.columns)

        def room(*shape: int, is_kept: bool = True) -> AnyArray | Absent:
            return xp.zeros((*leading, *shape), dtype) if is_kept else None

        mean_row = xp.asarray(self.is_centred, dtype)[None]
        return Factor(
            weights=room(count, p, is_kept=self.keeps.weights),
            loadings=room(count, p, is_kept=self.keeps.loadings and self.keeps.loadings_in_loop),
            rotations=room(count, p, is_kept=self.keeps.rotations),
            variance=room(count),
            scores=with_row(room(count + 1, n), 0, mean_row),
            regressors=with_row(room(count + 1, n), 0, mean_row * self.row_weight),
            deflated=room(count, is_kept=dtype != np.float64),
        )

    def extract(self, earlier: Factor, index: Index, weights: Float[AnyArray, "... p"]) -> Factor:
        undeflated = self.scores(weights)
        basis = _with_regressors(earlier, index + 1)
        scores, overlap = _regress_out(undeflated, *basis)
        # The second pass removes the rounding error of the first.
        scores, correction = _regress_out(scores, *basis)
        weighted = scores * self.row_weight
        variance = vecdot(weighted, scores)
        regressors = scaled(weighted, reciprocal(variance, self.floor))
        loadings = self.products_with(regressors) if self.keeps.loadings_in_loop else None
        rotation = None
        if earlier.rotations is not None:
            overlap = (overlap + correction)[..., 1:]
            rotation = kernels.rotation(weights, overlap, rows_before(earlier.rotations, index))
        deflated = None if earlier.deflated is None else self.cancelled(weights, undeflated)
        return Factor(weights, loadings, rotation, variance, scores, regressors, deflated)

    def cancelled(
        self, weights: Float[AnyArray, "... p"], scores: Float[AnyArray, "... n"]
    ) -> Float[AnyArray, "..."]:
        """The variance of what the scores of `weights` are the small remainder of."""
        return vecdot(scores * self.row_weight, scores)

    def finish(self, factors: Factor) -> Factor:
        loadings = factors.loadings
        if loadings is None and self.keeps.loadings:
            loadings = self.products_with_each(factors.regressors[..., 1:, :])
        scores = factors.scores[..., 1:, :]
        return factors._replace(loadings=loadings, scores=scores, regressors=None)

    def scores(self, weights: Float[AnyArray, "... p"]) -> Float[AnyArray, "... n"]:
        """The working block times `weights`, give or take a constant if it is centred."""
        values, weights = self.stored.values, weights * self.columns.multiplier
        scores = kernels.scores(values, weights)
        scores = in_order(scores) if values.shape[-1] > 4 * values.shape[-2] else scores
        if self.is_centred is True:
            return scores
        return scores - vecdot(weights, self.columns.offset)[..., None]

    def products_with(self, weighted: Float[AnyArray, "... n"]) -> Float[AnyArray, "... p"]:
        """The working block's columns times a vector, which sums to zero if they are centred."""
        return self.products_with_each(weighted[..., None, :])[..., 0, :]

    def products_with_each(
        self, weighted: Float[AnyArray, "... k n"]
    ) -> Float[AnyArray, "... k p"]:
        products = times(weighted, self.stored.values)
        if self.is_centred is not True:
            sums = weighted.sum(axis=-1, keepdims=True)
            products = products - sums * self.columns.offset[..., None, :]
        return multiply_into(products, self.columns.multiplier[..., None, :])

    def working_columns(self) -> Float[AnyArray, "... p n"]:
        centred = self.stored.values.mT - self.columns.offset[..., None]
        return multiply_into(centred, self.columns.multiplier[..., None])

    def scores_of(self, factors: Factor, rows: Rows) -> Float[AnyArray, "... a h"]:
        return rows.of_block(factors.scores.mT).mT

    def variance_floor(self, factors: Factor) -> Float[AnyArray, "... a"]:
        # Weights can line up with the noise, whose top singular value grows with p / n.
        alignment = (1 + (self.stored.values.shape[-1] / self.n_rows) ** 0.5) ** 2
        deflated = factors.deflated
        if deflated is None:  # Float64 can afford the most that it could be.
            deflated = most_along(factors.weights, stop_gradient(self.columns.rms)) ** 2
        cancelled = (8 * epsilon(factors.variance)) ** 2 * deflated
        return alignment[..., None] * Block.variance_floor(self, factors) + cancelled

    def resolves(self, factors: Factor) -> Flag:
        if self.keeps.orthogonal_weights:
            return True
        # Rounding left in a far larger column leaks into later weights, and then cancels.
        is_even = largest(self.columns.noise) ** 2 < _MOST_UNEVEN**2 * self.floor
        return is_even[..., None] | (factors.variance > 100 * epsilon(factors.variance))

    def spanning_basis(
        self, ridge: Float[AnyArray, "... 1"]
    ) -> tuple[Float[AnyArray, "... k p"], Float[AnyArray, "... k k"]]:
        xp, columns = namespace(self.columns.rms), self.working_columns()
        # Any basis gives the same model, so the decomposition needs no derivative.
        # It waits for the ridge, by which the caller keeps two of them from running at once.
        root_weight = xp.sqrt(stop_gradient(self.row_weight + 0 * ridge))[..., None, :]
        weighted = finite_or_zero(stop_gradient(columns) * root_weight)
        if weighted.shape[-1] > 2 * weighted.shape[-2]:  # R of QR has the same left vectors.
            weighted = xp.linalg.qr(weighted.mT, mode="r").mT
        left, values, right = xp.linalg.svd(weighted, full_matrices=False)
        noise = xp.linalg.norm(self.columns.noise, axis=-1, keepdims=True)
        is_real = values > 2 * (noise + 8 * epsilon(values) * values[..., :1])
        length = inverse_sqrt(values**2 + ridge)
        if values.shape[-1] == columns.shape[-2]:
            # With a ridge, a derivative can lead into the directions that the rows do not span.
            has_ridge = ridge > epsilon(values) ** 0.5 * values[..., :1] ** 2
            basis = left.mT * xp.where(is_real | has_ridge, length, 0)[..., None]
        else:  # Written as sums of rows, the basis follows them under differentiation.
            length = xp.where(is_real, length, 0)
            basis = matmul(
                right * root_weight * (length * reciprocal(values))[..., None], columns.mT
            )
        scores = matmul(basis, columns)
        return basis, matmul(scores * self.row_weight[..., None, :], scores.mT)


def _with_regressors(
    factors: Factor, n_rows: Index
) -> tuple[Float[AnyArray, "... a n"], Float[AnyArray, "... a n"]]:
    """The mean and the scores so far, and their regressors."""
    return rows_before(factors.scores, n_rows), rows_before(factors.regressors, n_rows)


def _regress_out(
    vector: Float[AnyArray, "... n"],
    scores: Float[AnyArray, "... a n"],
    regressors: Float[AnyArray, "... a n"],
) -> tuple[Float[AnyArray, "... n"], Float[AnyArray, "... a"]]:
    """Regress on `scores`. Returns the residual and the coefficients."""
    overlap = matvec(regressors, vector)
    return vector - vecmat(overlap, scores), overlap


@dataclass(slots=True)
class DataTrainingSet(TrainingSet):
    x: DataBlock  # pyright: ignore[reportIncompatibleVariableOverride]
    y: DataBlock  # pyright: ignore[reportIncompatibleVariableOverride]
    refresh_ratio: float | None

    @property
    def shares(self) -> Float[AnyArray, "... n"]:
        return self.x.row_weight

    def start(self) -> Remainder:
        y = self.y.working_columns()
        if self.x.is_centred is True:  # Products with X count on that, to the last digit.
            y = y - matvec(y, self.x.row_weight)[..., None]
        return self._afresh(y)

    def leading_pair(
        self, remainder: Remainder, x_factors: Factor, index: Index = EVERY_ROW
    ) -> tuple[Float[AnyArray, "... p"], Float[AnyArray, "... q"], Flag]:
        cross = remainder.cross
        if self.x.keeps.orthogonal_weights:  # Only rounding is left along the earlier weights.
            earlier = rows_before(x_factors.weights, index)
            cross = cross - matmul(matmul(cross, earlier.mT), earlier)
        return *leading_pair(cross), True

    def regress_y(
        self, remainder: Remainder, x: Factor
    ) -> tuple[Float[AnyArray, "... q"], Float[AnyArray, "... q"]]:
        loadings = matvec(remainder.y, x.regressors)
        return loadings, scaled(loadings, x.variance)

    def deflate(
        self,
        remainder: Remainder,
        y: Factor,
        x_factors: Factor,
        n_found: Index,
        deflate_cross: Callable[[AnyArray], AnyArray],
    ) -> Remainder:
        residual = kernels.deflate(remainder.y, y.loadings, y.scores)
        if not self.x.keeps.cross:
            return remainder._replace(y=residual)

        def afresh() -> Remainder:
            # Regressing on all scores again removes rounding, and in mode A deflates X.
            scores, regressors = _with_regressors(x_factors, n_found + 1)
            fitted = matmul(matmul(residual, regressors.mT), scores)
            cleaned = self._afresh(residual - fitted)
            return cleaned if y.regressors is None else cleaned._replace(y=residual)

        if self.refresh_ratio is None:
            return afresh()
        # Updates leave the rounding error of the larger Y'X that they started from.
        updated = Remainder(deflate_cross(remainder.cross), residual, remainder.fresh_size)
        is_stale = remainder.fresh_size > self.refresh_ratio**2 * _sum_of_squares(updated.cross)
        return if_any(is_stale, afresh, updated)

    def _afresh(self, y: Float[AnyArray, "... q n"]) -> Remainder:
        weighted, n_runs = y * self.x.row_weight[..., None, :], self.x.keeps.n_partial_sums
        if n_runs == 1:
            cross = self.x.products_with_each(weighted)
        else:  # With zeros outside each run, they all come from one reading of X.
            *leading, q, n = weighted.shape
            is_in = np.arange(n) * n_runs // n == np.arange(n_runs)[:, None, None]
            runs = (weighted[..., None, :, :] * is_in).reshape(*leading, n_runs * q, n)
            cross = self.x.products_with_each(runs).reshape(*leading, n_runs, q, -1).sum(axis=-3)
        return Remainder(cross, y, None if self.refresh_ratio is None else _sum_of_squares(cross))


def _sum_of_squares(cross: Float[AnyArray, "... q p"]) -> Float[AnyArray, "..."]:
    entries = stop_gradient(cross).reshape(*cross.shape[:-2], -1)
    return vecdot(entries, entries)


@dataclass(frozen=True, kw_only=True)
class DataRoute(Route):
    """All resamples multiply the same shifted copy of X, and so share their matrix products."""

    keeps: Keeps = _KEEPS_ALL
    refresh_ratio: float | None = None
    """Y'X is updated until it has shrunk by this factor. None computes it for each component."""

    def share(self, data: Dataset, resamples: Resample | Absent) -> PyTree:
        def store(block: AnyArray, shift: AnyArray) -> Stored:
            if not self.stands_alone:  # Units that keep squares in range take more passes.
                return Stored(shifted(block, shift), shift)
            values, unit = in_safe_units(shifted(block, shift), shift, data.weight / len(block))
            return Stored(values, shift, unit)

        return tuple(map(store, data[:2], data.typical_rows()))

    def training_set(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        weight, share, n_rows = training_weights(data, resample)
        x, y = self.stored(data, shared, resample, share)
        x_block = self.block(x, share, n_rows, scalings[0], self.keeps)
        y_block = self.block(y, share, n_rows, scalings[1], Keeps())
        return DataTrainingSet(x_block, y_block, n_rows, weight, self.refresh_ratio)

    def stored(
        self, data: Dataset, shared: PyTree, resample: Resample, share: AnyArray
    ) -> tuple[Stored, Stored]:
        return shared[0], shared[1]._replace(values=resample.reordered(shared[1].values))

    def block(
        self, stored: Stored, share: AnyArray, n_rows: AnyArray, scaling: Scaling, keeps: Keeps
    ) -> DataBlock:
        mean_square = self._mean_square(stored.values, share)
        mean = vecmat(share, stored.values)
        moments = ColumnMoments(mean, mean_square, mean_square, n_rows[..., None])
        # With no other route to turn to, half the digits have to do.
        limit = self.input_eps**-0.5 if self.stands_alone else CANCELLATION_LIMIT
        columns = describe_columns(stored, moments, scaling, limit, self.input_eps)
        return DataBlock(stored, columns, share, n_rows, scaling.center, keeps)

    def _mean_square(self, values: AnyArray, share: AnyArray) -> Float[AnyArray, "... p"]:
        """In blocks along the longer side, so that no temporary is as large as X."""
        n, p = values.shape[-2:]
        if values.ndim == 2 and n * p > _FEW_ELEMENTS and _are_equal_and_few(share):
            return np.einsum("np,np->p", values, values) * share[0]
        if values.ndim > 2 or n * p <= self.block_elements:
            return vecmat(share, values * values)

        def of_columns(columns: AnyArray, _: Flag) -> Pooled:
            return Pooled(vecmat(share, columns * columns))

        def of_rows(share: AnyArray, rows: AnyArray, is_new: Flag) -> Pooled:
            return Pooled(None, vecmat(choose(is_new, share, 0), rows.T * rows.T))

        if p > n:
            return over_last_axis(of_columns, (values,), max(self.block_elements // n, 64)).kept
        return over_last_axis(of_rows, (share, values.T), max(self.block_elements // p, 64)).summed


@dataclass(frozen=True, kw_only=True)
class PrivateDataRoute(DataRoute):
    """Each resample centres its own copy. Nothing cancels, so this is the last resort."""

    def share(self, data: Dataset, resamples: Resample | Absent) -> PyTree:
        return None

    def stored(
        self, data: Dataset, shared: PyTree, resample: Resample, share: AnyArray
    ) -> tuple[Stored, Stored]:
        def store(block: AnyArray) -> Stored:
            return Stored(*center_exactly(block.astype(share.dtype, copy=False), share))

        return store(data.x), store(resample.reordered(data.y))

    def block(
        self, stored: Stored, share: AnyArray, n_rows: AnyArray, scaling: Scaling, keeps: Keeps
    ) -> DataBlock:
        mean_square = vecmat(share, stored.values * stored.values)
        zeros = namespace(share).zeros(mean_square.shape, share.dtype)
        moments = ColumnMoments(zeros, mean_square, mean_square, n_rows[..., None])
        columns = describe_columns(stored, moments, scaling, None, self.input_eps)
        return DataBlock(stored, columns, share, n_rows, scaling.center, keeps)


def _are_equal_and_few(share: Float[AnyArray, "... n"]) -> bool:
    """`einsum` needs no copy for the squares, but adds them one by one."""
    is_known = type(share) is np.ndarray and share.ndim == 1
    return is_known and len(share) * epsilon(share) < 1e-11 and bool(share.min() == share.max())


def training_weights(
    data: Dataset, resample: Resample, counted: Float[AnyArray, "... n"] | None = None
) -> tuple[Float[AnyArray, "... n"], Float[AnyArray, "... n"], Float[AnyArray, "..."]]:
    """Every row's weight, its share of the training weight, and the count of training rows."""
    weight = resample.weights(data.weight)
    weight = weight if counted is None else weight * counted
    training = resample.for_training(weight)
    share = training / training.sum(axis=-1, keepdims=True)
    return weight, share, row_counts(data, training).sum(axis=-1)
