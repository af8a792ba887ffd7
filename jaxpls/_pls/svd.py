"""PLS-SVD."""

from __future__ import annotations

from typing import ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Float, PyTree

from .. import kernels
from .._backend.arrays import (
    AnyArray,
    epsilon,
    finite_or_zero,
    matmul,
    namespace,
    row_products,
    stop_gradient,
    vecdot,
    vecmat,
)
from .._backend.linalg import cholesky
from .._backend.loops import Index
from .._routes.training_set import Remainder, TrainingSet, leading_pair
from .method import Direction, Method, Side, State, scores_of_weights

_FEWEST_FOR_LAPACK, _FEWEST_TO_SHORTEN = 4, 2**12


class SingularPairs(NamedTuple):
    """The singular pairs of a matrix, to be taken from the largest down."""

    left_over: Float[AnyArray, "... q p"]
    floor: Float[AnyArray, "..."]
    """Singular values under this are rounding."""

    @classmethod
    def of(cls, matrix: Float[AnyArray, "... q p"]) -> Self:
        size = namespace(matrix).linalg.norm(stop_gradient(matrix), axis=(-2, -1))
        return cls(matrix, 8 * epsilon(matrix) * size)

    def take(self) -> tuple[Direction, Self]:
        x, y = leading_pair(self.left_over)
        along_x = kernels.scores(self.left_over, x)
        matrix = kernels.deflate(self.left_over, along_x, x)
        matrix = kernels.deflate(matrix, y, vecmat(y, matrix))
        value = vecdot(y, along_x)
        value = namespace(value).where(value > self.floor, value, 0)
        return Direction(x, y, value), self._replace(left_over=matrix)


class Decomposed(NamedTuple):
    """The same from LAPACK, all at once. That is faster, but has no derivative at a tie."""

    y: Float[AnyArray, "... q k"]
    values: Float[AnyArray, "... k"]
    x: Float[AnyArray, "... k p"]

    def take(self) -> tuple[Direction, Self]:
        y, values, x = self
        rest = self._make([y[..., 1:], values[..., 1:], x[..., 1:, :]])
        return Direction(x[..., 0, :], y[..., 0], values[..., 0]), rest


def singular_pairs(matrix: Float[AnyArray, "... q p"], count: int) -> SingularPairs | Decomposed:
    """For a caller that will take `count` of them."""
    q, p = matrix.shape[-2:]
    if namespace(matrix) is not np or not _FEWEST_FOR_LAPACK <= count <= min(q, p):
        return SingularPairs.of(matrix)
    short = finite_or_zero(matrix if p > q else matrix.mT)
    left = _left_singular(short)[..., :count]
    right = matmul(left.mT, short)
    values = np.sqrt(vecdot(right, right))
    # Deflation keeps more digits of pairs that are far smaller than the first.
    if not (values[..., -1] > epsilon(values) ** (1 / 3) * values[..., 0]).all():
        return SingularPairs.of(matrix)
    right /= values[..., None]
    return Decomposed(left, values, right) if p > q else Decomposed(right.mT, values, left.mT)


def _left_singular(short: Float[np.ndarray, "... k m"]) -> Float[np.ndarray, "... k k"]:
    """LAPACK is slow on long rows, so it gets a k x k root of their products.

    The rows are first made nearly orthogonal, as the products of such rows lose no digits. If
    they have no root the result is zero, which sends the caller to deflation.
    """
    (k, m), eps = short.shape[-2:], epsilon(short)
    if k * m < _FEWEST_TO_SHORTEN or m < 3 * k:
        return np.linalg.svd(short, full_matrices=False)[0]
    rough = np.linalg.eigh(row_products(short))[1][..., ::-1]
    products = row_products(rough.mT @ short)
    # Rows past the rank are rounding, and may depend on the others.
    nudge = k * eps * (np.linalg.diagonal(products) + eps**2 * products[..., :1, 0])
    root = cholesky(products + nudge[..., None] * np.eye(k, dtype=short.dtype))
    return rough @ np.linalg.svd(root)[0] if np.isfinite(root).all() else 0 * rough


class SVD(Method):
    """PLS correlation: the weights are the singular vectors of X'Y, and nothing is deflated.

    The scores are correlated. Loadings and predictions come from regression on all of them.
    """

    symmetric: ClassVar[bool] = True
    skips_missing: ClassVar[bool] = False
    runs_on_numpy: ClassVar[bool] = True
    is_rotation_invariant: ClassVar[bool] = True
    reads_vectors: ClassVar[bool] = False
    reads_cross: ClassVar[bool] = False

    def start(self, training: TrainingSet, remainder: Remainder, capacity: int) -> PyTree:
        return singular_pairs(remainder.cross, capacity)

    def choose(self, training: TrainingSet, state: State, index: Index) -> tuple[Direction, PyTree]:
        return state.memory.take()

    def present_x(self, x: Side) -> Side:
        mixing = scores_of_weights(x) * x.score_sd[..., None]
        score_sd = namespace(mixing).linalg.norm(mixing, axis=-2)
        return Side(x.weights, _unmix(x.loadings, x), x.weights, score_sd)

    def present_y(self, y: Side, x: Side) -> Side:
        return y._replace(loadings=_unmix(y.loadings, x), rotations=y.weights)


def _unmix(loadings: Float[AnyArray, "*stack k a"], x: Side) -> Float[AnyArray, "*stack k a"]:
    """Loadings on the orthogonal scores T as loadings on XW = T (P'W)."""
    return matmul(loadings, namespace(loadings).linalg.inv(scores_of_weights(x)).mT)
