"""Sparse PLS."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, Int, PyTree

from .. import kernels
from .._backend.arrays import AnyArray, Flag, namespace, stop_gradient, vecmat
from .._backend.fixed_point import fixed_point
from .._backend.linalg import kth_largest
from .._backend.loops import Index
from .._routes.training_set import TrainingSet, leading_pair
from .method import Direction, Method, State, known_value


def _as_counts(counts: Any) -> Any:
    return None if counts is None else namespace(*jax.tree.leaves(counts)).array(counts)


class Sparse(Method):
    """Lê Cao's sparse PLS, as mixOmics's `spls` in regression mode: soft-thresholded weights.

    `keep_x` and `keep_y` say how many weights stay non-zero: one count for all components, or one
    for each. They may be traced. `keep_y=None` keeps every target.
    """

    keep_x: Int[AnyArray, "*components"] = eqx.field(converter=_as_counts)
    keep_y: Int[AnyArray, "*components"] | None = eqx.field(default=None, converter=_as_counts)

    runs_on_numpy: ClassVar[bool] = True
    reads_vectors: ClassVar[bool] = False
    iterates: ClassVar[bool] = True

    def most_components(self, n: int, p: int, q: int) -> int:
        listed = [len(c) for c in (self.keep_x, self.keep_y) if c is not None and c.ndim == 1]
        return min([n, p, *listed])

    def objection(self, n: int, p: int, q: int, n_components: int) -> str | None:
        for name, counts in ("keep_x", self.keep_x), ("keep_y", self.keep_y):
            if counts is None and name == "keep_y":
                continue
            if counts is None or counts.ndim > 1 or counts.dtype.kind not in "iu":
                return f"{name} must be an integer, or one for each component, not {counts}."
            if (known := known_value(counts)) is not None and np.any(known < 1):
                return f"{name} must be at least 1, not {known}."
        return None

    def is_defined(self, training: TrainingSet) -> Flag:
        return (self.keep_x >= 1).all() & (self.keep_y is None or (self.keep_y >= 1).all())

    def choose(self, training: TrainingSet, state: State, index: Index) -> tuple[Direction, PyTree]:
        xp, cross = namespace(state.remainder.cross), state.remainder.cross

        def step(guesses: Float[AnyArray, "... q+2"]) -> tuple[AnyArray, AnyArray]:
            """One round of NIPALS on the Y weights, followed by where each side was last cut."""
            x, x_cut = _shrink(
                vecmat(guesses[..., :-2], cross), self.keep_x, index, guesses[..., -2]
            )
            y, y_cut = _shrink(kernels.scores(cross, x), self.keep_y, index, guesses[..., -1])
            return x, xp.concatenate([y, x_cut[..., None], y_cut[..., None]], axis=-1)

        no_cuts, converged = xp.zeros((*cross.shape[:-2], 2), cross.dtype), True
        guesses = xp.concatenate([leading_pair(cross)[1], no_cuts], axis=-1)
        if cross.shape[-2] > 1:
            guesses, converged = fixed_point(lambda guesses: step(guesses)[1], guesses)
        return Direction(step(guesses)[0], guesses[..., :-2], converged=converged), None


def _shrink(
    vector: Float[AnyArray, "... k"],
    counts: Int[AnyArray, "*components"] | None,
    index: Index,
    guess: Float[AnyArray, "..."],
) -> tuple[Float[AnyArray, "... k"], Float[AnyArray, "..."]]:
    """Soft-threshold so that the largest entries stay, ties included, and normalise.

    Also returns a size between those kept and those dropped, as the next call's `guess`.
    """
    xp, vector = namespace(vector), kernels.normalize(vector)
    if counts is None:
        return vector, xp.zeros_like(guess)
    count, size = xp.asarray(counts)[index] if counts.ndim else xp.asarray(counts), abs(vector)
    smallest_kept = kth_largest(stop_gradient(size), count, stop_gradient(guess))
    is_kept = size >= smallest_kept[..., None]
    threshold = xp.where(is_kept, 0, size).max(axis=-1)
    shrunk = xp.where(is_kept, vector - xp.sign(vector) * threshold[..., None], 0)
    return kernels.normalize(shrunk), stop_gradient((smallest_kept + threshold) / 2)
