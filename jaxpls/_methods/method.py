"""What a method is. To add one, subclass `Method` and write `choose`."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import equinox as eqx
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PyTree

from .. import kernels
from .._operators.training_set import Factor, Remainder, TrainingSet
from ..kernels._arithmetic import AnyArray, matmul, namespace


class State(NamedTuple):
    """The loop's progress. Components not yet found, or not supported, are rows of zeros."""

    x: Factor
    y: Factor
    remainder: Remainder
    memory: PyTree
    """Whatever the method carries from one component to the next."""
    n_effective: Int[Array, ""]
    converged: Bool[Array, ""]
    trusted: Bool[Array, ""]


class Direction(NamedTuple):
    """Unit weights for the next component."""

    x: Float[Array, " p"]
    y: Float[Array, " q"]
    covariance: Float[Array, ""]
    """Of the scores. The fit ends when this is down to rounding."""
    converged: ArrayLike = True


class Side(NamedTuple):
    """One block's vectors, a column for each component."""

    weights: Float[AnyArray, "*stack p a"]
    loadings: Float[AnyArray, "*stack p a"]
    rotations: Float[AnyArray, "*stack p a"]
    score_sd: Float[AnyArray, "*stack a"]


def strongest_direction(cross: Float[Array, "q p"]) -> Direction:
    """The leading singular pair of Y'X."""
    x_weights, y_weights = kernels.singular_pair(cross.T)
    return Direction(x_weights, y_weights, matmul(y_weights, kernels.scores(cross, x_weights)))


class Method(eqx.Module):
    """A member of the PLS family."""

    symmetric: ClassVar[bool] = False
    """Whether it treats X and Y alike, rather than being built to predict Y."""
    deflates_y_by_own_scores: ClassVar[bool] = False

    def most_components(self, n: int, p: int, q: int) -> int:
        return min(n, p, q) if self.symmetric else min(n, p)

    def objection(self, n: int, p: int, q: int, n_components: int) -> str | None:
        """Why the method has no meaning on such data, if it has none."""
        return None

    def start(self, training: TrainingSet, remainder: Remainder, capacity: int) -> PyTree:
        """The first value of `State.memory`."""
        return None

    @abstractmethod
    def choose(self, state: State, index: Int[Array, ""]) -> tuple[Direction, PyTree]:
        """The weights of component `index`, and the new memory."""

    def present_x(self, x: Side) -> Side:
        """The X vectors as the method defines them, given the nested, orthogonal ones."""
        return x

    def present_y(self, y: Side, x: Side) -> Side:
        """The Y vectors as the method defines them. By default, rotations are C (Q'C)^+."""
        inverse = namespace(y.weights).linalg.pinv(matmul(y.loadings.mT, y.weights))
        return y._replace(rotations=matmul(y.weights, inverse))
