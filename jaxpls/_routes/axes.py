"""The principal-axes route, for many fits of different Y on one training set of X.

On its principal axes X has a diagonal covariance, so once those are found a component costs no
product with X at all. The weights come out on those axes: scores and predictions are unchanged,
for any method that does not single out columns. Like the covariance route it squares the
condition number, and reports when it has run out of digits.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, PyTree

from .._backend.arrays import (
    AnyArray,
    Flag,
    epsilon,
    finite_or_zero,
    inverse_sqrt,
    matmul,
    namespace,
    safe_sqrt,
    times,
)
from .columns import Columns, Scaling
from .covariance import CovarianceBlock, CovarianceTrainingSet
from .data import DataRoute, Keeps, training_weights
from .dataset import Dataset, Stored
from .resample import Resample
from .training_set import Factor, TrainingSet


class Axes(NamedTuple):
    """One fold's working X on its principal axes."""

    coordinates: Float[AnyArray, "n r"]
    weighted: Float[AnyArray, "n r"]
    """The coordinates times each row's share of the training weight."""
    variances: Float[AnyArray, " r"]
    columns: Columns
    is_whole: Bool[AnyArray, ""]
    """Whether there is an axis for every dimension that X could have."""


@dataclass(slots=True)
class DiagonalBlock(CovarianceBlock):
    """`gram` holds only the diagonal, and there is nothing to correct."""

    gram: Float[AnyArray, " p"]

    def covariance_with(self, vector: Float[AnyArray, "... r"]) -> Float[AnyArray, "... r"]:
        return self.gram * vector


@dataclass(slots=True)
class AxesTrainingSet(CovarianceTrainingSet):
    is_whole: Bool[AnyArray, ""]

    def resolves_end(self, y: Factor) -> Flag:
        # An axis that looked like rounding may have been a column in far smaller units.
        return self.is_whole & CovarianceTrainingSet.resolves_end(self, y)


@dataclass(frozen=True, kw_only=True)
class AxesRoute(DataRoute):
    """It takes one fold at a time, crossed with many orders of Y."""

    n_training: int
    """No fold trains on more rows than this."""

    needs_float64 = True

    def prepare(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> PyTree:
        _, share, n_rows = training_weights(data, resample)
        x, xp = self.block(shared[0], share, n_rows, scalings[0], Keeps()), namespace(share)
        rows = xp.argsort(share == 0, stable=True)[: self.n_training]
        working, root_share = x.working_columns().T, safe_sqrt(share[rows, None])
        training = working[rows] * root_share
        if training.shape[1] <= len(rows):
            variances, axes = _principal_axes(matmul(training.T, training))
            coordinates = matmul(working, axes)
        else:
            kernel = matmul(working, training.T)
            variances, axes = _principal_axes(kernel[rows] * root_share)
            coordinates = matmul(kernel, axes * inverse_sqrt(variances)[None])
        n_columns = (x.columns.rms > 0).sum(dtype=share.dtype)
        is_whole = (variances > 0).sum(dtype=share.dtype) >= xp.minimum(n_columns, n_rows - 1)
        columns = _on_axes(x.columns, variances)
        return Axes(
            coordinates, coordinates * share[:, None], variances, columns, is_whole
        ), shared[1]

    def training_set(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        axes, stored_y = shared
        weight, share, n_rows = training_weights(data, resample)
        stored_y = stored_y._replace(values=resample.reordered(stored_y.values))
        y = self.block(stored_y, share, n_rows, scalings[1], Keeps())
        stored, total = Stored(axes.coordinates, axes.columns.offset), np.ones(1)
        no_rows = axes.coordinates[:0], axes.variances[:0]
        x = DiagonalBlock(stored, axes.columns, axes.variances, total, *no_rows, self.keeps.weights)
        cross = times(y.working_columns(), axes.weighted)
        return AxesTrainingSet(x, y, n_rows, weight, cross, axes.is_whole)


def _principal_axes(
    gram: Float[AnyArray, "r r"],
) -> tuple[Float[AnyArray, " r"], Float[AnyArray, "r r"]]:
    """Eigenvalues and eigenvectors, with zeros for those that are rounding."""
    xp = namespace(gram)
    variances, axes = xp.linalg.eigh(finite_or_zero(gram))
    is_real = variances > 16 * epsilon(gram) * variances[-1]
    return xp.where(is_real, variances, 0), xp.where(is_real[None], axes, 0)


def _on_axes(columns: Columns, variances: Float[AnyArray, " r"]) -> Columns:
    """The axes need no preprocessing, and each has the rounding error of the largest."""
    ones = namespace(variances).ones_like(variances)
    return columns._replace(
        mean=0 * ones,
        scale=ones,
        weight=ones,
        offset=0 * ones,
        multiplier=ones,
        rms=safe_sqrt(variances),
        # The sum carries a NaN or an infinity in X on to the check for bad input.
        term_rms=ones * (safe_sqrt(variances[-1]) + 0 * columns.term_rms.sum()),
        noise=ones * columns.noise.max(),
    )
