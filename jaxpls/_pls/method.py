"""What a method is. To add one, subclass `Method` and override what differs."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int, PyTree

from .._backend.arrays import AnyArray, Flag, is_traced, matmul, namespace
from .._backend.loops import Index
from .._routes.columns import Scaling
from .._routes.resample import Rows
from .._routes.training_set import Factor, Remainder, TrainingSet


class Direction(NamedTuple):
    """Unit weights for the next component."""

    x: Float[AnyArray, "... p"]
    y: Float[AnyArray, "... q"]
    covariance: Float[AnyArray, "..."] | None = None
    """The fit ends when this is down to rounding. By default it is that of the two scores."""
    converged: Flag = True
    resolved: Flag = True
    """False asks for a safer route."""


class Record(NamedTuple):
    """What the guards need to know of each component's `Direction`."""

    covariance: Float[AnyArray, "... a"]
    converged: Bool[AnyArray, "... a"]
    resolved: Bool[AnyArray, "... a"]


class State(NamedTuple):
    """The loop's progress. Components not yet found are rows of zeros."""

    x: Factor
    """X's `weights`, `loadings` and `rotations`, a row for each component."""
    y: Factor
    remainder: Remainder
    """Its `cross` is the deflated Y'X, q x p."""
    memory: PyTree
    """Whatever the method carries from one component to the next."""
    record: Record


class Side(NamedTuple):
    """One block's vectors, a column for each component."""

    weights: Float[AnyArray, "*stack p a"]
    loadings: Float[AnyArray, "*stack p a"]
    rotations: Float[AnyArray, "*stack p a"]
    score_sd: Float[AnyArray, "*stack a"]


def scores_of_weights(x: Side) -> Float[AnyArray, "*stack a a"]:
    """P'W, which is unit upper triangular: undeflated X times W is T (P'W)."""
    xp = namespace(x.weights)
    above = xp.triu(matmul(x.loadings.mT, x.weights), 1)
    return above + xp.broadcast_to(xp.eye(above.shape[-1], dtype=above.dtype), above.shape)


def known_value(setting: ArrayLike) -> np.ndarray | None:
    """One of a method's numbers, or None if it is traced."""
    return None if is_traced(setting) else np.asarray(setting)


# What holds for a `choose` of which nothing is known.
_UNDECLARED = {
    "runs_on_numpy": False,
    "is_rotation_invariant": False,
    "reads_vectors": True,
    "reads_cross": True,
}


class Method(eqx.Module):
    """A member of the PLS family.

    A subclass that overrides `choose` or `start` does not inherit `runs_on_numpy`,
    `is_rotation_invariant`, `reads_vectors` or `reads_cross`. It gets the safe values, unless it
    declares others.
    """

    # Equinox would make each bound method a pytree, at a cost that shows in small fits.
    __getattribute__ = object.__getattribute__

    symmetric: ClassVar[bool] = False
    """Whether it treats X and Y alike, rather than being built to predict Y."""
    deflates_y_by_own_scores: ClassVar[bool] = False
    skips_missing: ClassVar[bool] = True
    """Whether it is a NIPALS method, and so has a form for data with holes."""
    runs_on_numpy: ClassVar[bool] = True
    """Whether `choose` also takes NumPy arrays, with leading axes for the resamples."""
    is_rotation_invariant: ClassVar[bool] = True
    """Whether its predictions stay the same when unscaled X is written in another basis."""
    reads_vectors: ClassVar[bool] = False
    """Whether `choose` reads the earlier components' weights, loadings or rotations."""
    reads_cross: ClassVar[bool] = True
    """Whether `choose` reads the deflated Y'X. If not, it may be left as `start` saw it."""
    iterates: ClassVar[bool] = False
    """Whether `choose` iterates when there are several targets. It guides only the batch size."""
    calls_lapack: ClassVar[bool] = False
    """If so, JAX fits one resample at a time on a CPU, where batched calls can deadlock."""
    is_linear: ClassVar[bool] = True
    """Whether its predictions are X times coefficients."""
    describes_x: ClassVar[bool] = True
    """Whether its vectors have an entry for each column of X."""
    is_robust: ClassVar[bool] = False
    """Whether it sets gross rows aside. Its errors then count only up to a cap."""
    needs_rows: ClassVar[bool] = False
    """Whether it reads single rows, for which sums of products cannot stand in."""
    refits: ClassVar[bool] = False
    """Whether `held_out_path` gives its predictions. It then gets one resample at a time."""
    refits_together: ClassVar[bool] = False
    """Whether `held_out_path` also takes several folds at once on NumPy."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for trait, safe_value in _UNDECLARED.items():
            nearest = next(b for b in cls.__mro__ if {trait, "choose", "start"} & vars(b).keys())
            if trait not in vars(nearest):
                setattr(cls, trait, safe_value)

    def most_components(self, n: int, p: int, q: int) -> int:
        """The most components that data of this shape can give."""
        return min(n, p, q) if self.symmetric else min(n, p)

    def objection(self, n: int, p: int, q: int, n_components: int) -> str | None:
        """Why the method has no meaning on such data, if it has none."""
        return None

    def for_data(self, y: AnyArray, blocks: dict[str, tuple[int, ...]] | None) -> Self:
        """The method with what it needs to know of the targets, and of each block's columns."""
        return self

    def reweighted(
        self,
        training: TrainingSet,
        scalings: tuple[Scaling, Scaling],
        count: int,
        n_kept: Int[AnyArray, ""] | None,
    ) -> TrainingSet:
        """The training set to fit `count` components on, of which a trace may keep `n_kept`."""
        return training

    def held_out_path(
        self, training: TrainingSet, scalings: tuple[Scaling, Scaling], held: Rows, count: int
    ) -> Float[AnyArray, "counts h q"]:
        """For a method that `refits`: the predictions from 0 to `count` components."""
        raise NotImplementedError

    def is_defined(self, training: TrainingSet) -> Flag:
        """`objection` for traced values, which cannot raise. If False, the fit is NaN."""
        return True

    def start(self, training: TrainingSet, remainder: Remainder, capacity: int) -> PyTree:
        """The first value of `State.memory`."""
        return None

    def choose(self, training: TrainingSet, state: State, index: Index) -> tuple[Direction, PyTree]:
        """The weights of component `index`, and the new memory.

        By default they are the leading singular vectors of the deflated X'Y.
        """
        x, y, converged = training.leading_pair(state.remainder, state.x, index)
        return Direction(x, y, converged=converged), None

    def present_x(self, x: Side) -> Side:
        """The X vectors as the method defines them, given the nested, orthogonal ones."""
        return x

    def present_x_beside(self, x: Side, y: Side) -> Side:
        """`present_x`, for a method whose X vectors depend on Y's."""
        return self.present_x(x)

    def present_y(self, y: Side, x: Side) -> Side:
        """The Y vectors as the method defines them. By default, rotations are C (Q'C)^+."""
        if y.rotations is None:  # The caller does not want them.
            return y
        inverse = namespace(y.weights).linalg.pinv(matmul(y.loadings.mT, y.weights))
        return y._replace(rotations=matmul(y.weights, inverse))
