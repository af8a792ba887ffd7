"""PLS-SVD."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree

from .. import kernels
from .._operators.training_set import Remainder, TrainingSet, working_pair
from ..kernels._arithmetic import AnyArray, epsilon, matmul, namespace
from .method import Direction, Method, Side, State, direction_for, scores_of_weights


class SingularPairs(NamedTuple):
    """The singular pairs of a matrix, to be taken from the largest down."""

    left_over: Float[Array, "q p"]
    floor: Float[Array, ""]
    """Singular values under this are rounding."""

    @classmethod
    def of(cls, matrix: Float[Array, "q p"]) -> Self:
        return cls(matrix, 8 * epsilon(matrix) * jnp.linalg.norm(matrix))

    def take(self) -> tuple[Direction, Self]:
        matrix = self.left_over
        pair = direction_for(matrix, *working_pair(matrix))
        matrix = kernels.deflate(matrix, kernels.scores(matrix, pair.x), pair.x)
        matrix = kernels.deflate(matrix, pair.y, matmul(pair.y, matrix))
        value = jnp.where(pair.covariance > self.floor, pair.covariance, 0)
        return pair._replace(covariance=value), self._replace(left_over=matrix)


class SVD(Method):
    """PLS correlation: the weights are the singular vectors of X'Y, and nothing is deflated.

    The scores are correlated. Loadings and predictions come from regression on all of them.
    """

    symmetric: ClassVar[bool] = True
    skips_missing: ClassVar[bool] = False

    def start(self, training: TrainingSet, remainder: Remainder, capacity: int) -> PyTree:
        return SingularPairs.of(remainder.cross)

    def choose(
        self, training: TrainingSet, state: State, index: Int[Array, ""]
    ) -> tuple[Direction, PyTree]:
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
