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
    stop_gradient,
    vecdot,
    vecmat,
)
from .._backend.loops import Index
from .._routes.training_set import Remainder, TrainingSet, leading_pair
from .method import Direction, Method, Side, State, scores_of_weights

_FEWEST_FOR_LAPACK = 4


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
    # LAPACK is the faster on a tall matrix.
    tall = finite_or_zero(matrix.mT if p > q else matrix)
    left, values, right = np.linalg.svd(tall, full_matrices=False)
    y, x = (right.mT, left.mT) if p > q else (left, right)
    # Deflation keeps more digits of pairs that are far smaller than the first.
    is_even = values[..., count - 1] > epsilon(values) ** (1 / 3) * values[..., 0]
    return Decomposed(y, values, x) if is_even.all() else SingularPairs.of(matrix)


class SVD(Method):
    """PLS correlation: the weights are the singular vectors of X'Y, and nothing is deflated.

    The scores are correlated. Loadings and predictions come from regression on all of them.
    """

    symmetric: ClassVar[bool] = True
    skips_missing: ClassVar[bool] = False
    runs_on_numpy: ClassVar[bool] = True
    is_rotation_invariant: ClassVar[bool] = True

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
