"""The spectral route, for many fits of different Y on one training set of X.

On its principal axes X has a diagonal covariance, so once those are found a component costs no
product with X at all. The weights come out on those axes: scores and predictions are unchanged,
for any method that does not single out columns. Like the covariance route it squares the
condition number, and reports when it has run out of digits.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree

from ..kernels._arithmetic import epsilon, matmul, safe_divide, safe_sqrt
from .columns import Columns, Scaling
from .covariance_route import CovarianceBlock, CovarianceTrainingSet
from .data_route import DataBlock, DataRoute
from .dataset import Dataset, Fold, Stored
from .training_set import TrainingSet


class Spectrum(NamedTuple):
    """One fold's working X on its principal axes."""

    coordinates: Float[Array, "n r"]
    variances: Float[Array, " r"]
    columns: Columns
    training_rows: Int[Array, " m"]
    weighted: Float[Array, "m r"]
    """The coordinates of the training rows, times their weights."""


@dataclass(frozen=True)
class DiagonalBlock(CovarianceBlock):
    """`gram` holds only the diagonal, and there is nothing to downdate."""

    def covariance_with(self, vector: Float[Array, " r"]) -> Float[Array, " r"]:
        return self.gram * vector


@dataclass(frozen=True)
class SpectralRoute(DataRoute):
    n_training: int
    """No fold trains on more rows than this."""

    needs_float64 = True

    def decompose(self, data: Dataset, fold: Fold, scalings: tuple[Scaling, Scaling]) -> Spectrum:
        """The work that all Y share."""
        x = self._blocks(data, fold, scalings)[0]
        rows = jnp.argsort(x.row_weight == 0, stable=True)[: self.n_training]
        working, weight = x.working_columns().T, x.row_weight[rows, None]
        training = working[rows] * safe_sqrt(weight)
        if training.shape[1] <= len(rows):
            variances, axes = _principal_axes(matmul(training.T, training))
            coordinates = matmul(working, axes)
        else:
            kernel = matmul(working, training.T)
            variances, axes = _principal_axes(kernel[rows] * safe_sqrt(weight))
            coordinates = matmul(kernel, axes * safe_divide(1, safe_sqrt(variances))[None])
        columns = _on_axes(x.columns, variances)
        return Spectrum(coordinates, variances, columns, rows, coordinates[rows] * weight)

    def training_set(
        self, data: Dataset, shared: PyTree, fold: Fold, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        y = self._blocks(data, fold, scalings)[1]
        centred = y.stored.values - y.columns.offset[None]
        y_gram = matmul(centred.T * y.row_weight[None], centred)
        cross = matmul(y.working_columns()[:, shared.training_rows], shared.weighted)

        def block(kind: type, stored: Stored, columns: Columns, gram: Array) -> CovarianceBlock:
            one, no_rows = jnp.ones((), gram.dtype), stored.values[:0]
            return kind(stored, columns, self.block_rows, gram, one, no_rows, no_rows[:, 0])

        stored = Stored(shared.coordinates, shared.columns.offset, shared.columns.gain)
        return CovarianceTrainingSet(
            block(DiagonalBlock, stored, shared.columns, shared.variances),
            block(CovarianceBlock, y.stored, y.columns, y_gram),
            y.n_rows,
            cross,
        )

    def _blocks(
        self, data: Dataset, fold: Fold, scalings: tuple[Scaling, Scaling]
    ) -> tuple[DataBlock, DataBlock]:
        """Whichever of the two is not used is never computed."""
        training = super().training_set(data, None, fold, scalings)
        return training.x, training.y  # pyright: ignore[reportReturnType]


def _principal_axes(gram: Float[Array, "r r"]) -> tuple[Float[Array, " r"], Float[Array, "r r"]]:
    """Eigenvalues and eigenvectors, with zeros for those that are rounding."""
    variances, axes = jnp.linalg.eigh(gram)
    is_real = variances > 16 * epsilon(gram) * variances[-1]
    return jnp.where(is_real, variances, 0), jnp.where(is_real[None], axes, 0)


def _on_axes(columns: Columns, variances: Float[Array, " r"]) -> Columns:
    """The axes need no preprocessing, and each has the rounding error of the largest."""
    ones = jnp.ones_like(variances)
    return columns._replace(
        mean=0 * ones,
        scale=ones,
        weight=ones,
        offset=0 * ones,
        gain=ones,
        spread=safe_sqrt(variances),
        # The sum carries a NaN or an infinity in X on to the check for bad input.
        magnitude=ones * (safe_sqrt(variances[-1]) + 0 * columns.magnitude.sum()),
        noise=ones * columns.noise.max(),
    )
