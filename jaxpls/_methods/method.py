"""What a method is. To add one, subclass `Method` and override what differs."""

from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.core
import numpy as np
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
    resolved: ArrayLike = True
    """False asks for a safer route."""


class Side(NamedTuple):
    """One block's vectors, a column for each component."""

    weights: Float[AnyArray, "*stack p a"]
    loadings: Float[AnyArray, "*stack p a"]
    rotations: Float[AnyArray, "*stack p a"]
    score_sd: Float[AnyArray, "*stack a"]


def direction_for(
    cross: Float[Array, "q p"],
    x_weights: Float[Array, " p"],
    y_weights: Float[Array, " q"],
    converged: ArrayLike = True,
) -> Direction:
    covariance = matmul(y_weights, kernels.scores(cross, x_weights))
    return Direction(x_weights, y_weights, covariance, converged)


def scores_of_weights(x: Side) -> Float[AnyArray, "*stack a a"]:
    """P'W, which is unit upper triangular: undeflated X times W is T (P'W)."""
    xp = namespace(x.weights)
    above = xp.triu(matmul(x.loadings.mT, x.weights), 1)
    return above + xp.broadcast_to(xp.eye(above.shape[-1], dtype=above.dtype), above.shape)


def known_value(setting: Any) -> np.ndarray | None:
    """One of a method's numbers, or None if it is traced."""
    return None if isinstance(setting, jax.core.Tracer) else np.asarray(setting)


class Method(eqx.Module):
    """A member of the PLS family."""

    # Equinox would make each bound method a pytree, at a cost that shows in small fits.
    __getattribute__ = object.__getattribute__

    symmetric: ClassVar[bool] = False
    """Whether it treats X and Y alike, rather than being built to predict Y."""
    deflates_y_by_own_scores: ClassVar[bool] = False
    skips_missing: ClassVar[bool] = True
    """Whether it is a NIPALS method, and so has a form for data with holes."""
    reads_loadings: ClassVar[bool] = False
    """Whether `choose` reads the X loadings. This and `iterates` guide only the plan."""
    iterates: ClassVar[bool] = False
    """Whether `choose` iterates to a fixed point when there are several targets."""
    is_rotation_invariant: ClassVar[bool] = True
    """Whether its predictions stay the same when unscaled X is written in another basis."""

    def most_components(self, n: int, p: int, q: int) -> int:
        return min(n, p, q) if self.symmetric else min(n, p)

    def objection(self, n: int, p: int, q: int, n_components: int) -> str | None:
        """Why the method has no meaning on such data, if it has none."""
        return None

    def is_defined(self, training: TrainingSet) -> ArrayLike:
        """`objection` for traced values, which cannot raise. If False, the fit is NaN."""
        return True

    def start(self, training: TrainingSet, remainder: Remainder, capacity: int) -> PyTree:
        """The first value of `State.memory`."""
        return None

    def choose(
        self, training: TrainingSet, state: State, index: Int[Array, ""]
    ) -> tuple[Direction, PyTree]:
        """The weights of component `index`, and the new memory.

        By default they are the leading singular vectors of the deflated X'Y.
        """
        pair = training.leading_pair(state.remainder, state.x)
        return direction_for(state.remainder.cross, *pair), None

    def present_x(self, x: Side) -> Side:
        """The X vectors as the method defines them, given the nested, orthogonal ones."""
        return x

    def present_y(self, y: Side, x: Side) -> Side:
        """The Y vectors as the method defines them. By default, rotations are C (Q'C)^+."""
        inverse = namespace(y.weights).linalg.pinv(matmul(y.loadings.mT, y.weights))
        return y._replace(rotations=matmul(y.weights, inverse))
