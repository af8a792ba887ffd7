"""Sparse PLS."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PyTree

from .. import kernels
from .._operators.training_set import TrainingSet, working_pair
from ..kernels._arithmetic import AnyArray, matmul, namespace
from ..kernels._fixed_point import fixed_point
from .method import Direction, Method, State, direction_for, known_value


def _as_counts(counts: Any) -> Any:
    return None if counts is None else namespace(*jax.tree.leaves(counts)).array(counts)


class Sparse(Method):
    """Lê Cao's sparse PLS, as mixOmics's `spls` in regression mode: soft-thresholded weights.

    `keep_x` and `keep_y` say how many weights stay non-zero: one count for all components, or one
    for each. They may be traced. `keep_y=None` keeps every target.
    """

    keep_x: Int[AnyArray, "*components"] = eqx.field(converter=_as_counts)
    keep_y: Int[AnyArray, "*components"] | None = eqx.field(default=None, converter=_as_counts)

    is_rotation_invariant: ClassVar[bool] = False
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

    def is_defined(self, training: TrainingSet) -> ArrayLike:
        return jnp.all(jnp.array([jnp.all(counts >= 1) for counts in jax.tree.leaves(self)]))

    def choose(
        self, training: TrainingSet, state: State, index: Int[Array, ""]
    ) -> tuple[Direction, PyTree]:
        cross = state.remainder.cross

        def step(guesses: Float[Array, " q+2"]) -> tuple[Array, Array]:
            """One round of NIPALS on the Y weights, followed by where each side was last cut."""
            x, x_cut = _shrink(matmul(guesses[:-2], cross), self.keep_x, index, guesses[-2])
            y, y_cut = _shrink(kernels.scores(cross, x), self.keep_y, index, guesses[-1])
            return x, jnp.concatenate([y, jnp.stack([x_cut, y_cut])])

        guesses, converged = jnp.pad(working_pair(cross)[1], (0, 2)), True
        if len(cross) > 1:
            guesses, converged = fixed_point(lambda guesses: step(guesses)[1], guesses)
        return direction_for(cross, step(guesses)[0], guesses[:-2], converged), None


def _shrink(
    vector: Float[Array, " k"], counts: Any, index: Int[Array, ""], guess: Float[Array, ""]
) -> tuple[Float[Array, " k"], Float[Array, ""]]:
    """Soft-threshold so that the largest entries stay, ties included, and normalise.

    Also returns a size between those kept and those dropped, as the next call's `guess`.
    """
    vector = kernels.normalize(vector)
    if counts is None:
        return vector, jnp.zeros_like(guess)
    count = jnp.asarray(counts)[index] if counts.ndim else counts
    size = jnp.abs(vector)
    smallest_kept = _largest(count, *jax.lax.stop_gradient((size, guess)))
    kept = size >= smallest_kept
    threshold = jnp.max(jnp.where(kept, 0, size))
    shrunk = jnp.where(kept, vector - jnp.sign(vector) * threshold, 0)
    return kernels.normalize(shrunk), jax.lax.stop_gradient((smallest_kept + threshold) / 2)


def _largest(rank: Array, size: Float[Array, " k"], guess: Float[Array, ""]) -> Float[Array, ""]:
    """The `rank`-th largest size, by bisection. A good guess takes one pass; XLA sorts slowly."""

    def narrow(state: tuple) -> tuple:
        low, high, pivot = state
        is_above = size >= pivot
        n_above = is_above.sum(dtype=rank.dtype)
        just_above = jnp.min(jnp.where(is_above, size, high))
        just_below = jnp.max(jnp.where(is_above, low, size))
        low = jnp.where(n_above >= rank, just_above, low)
        high = jnp.select([n_above < rank, n_above == rank], [just_below, just_above], high)
        middle = (low + high) / 2
        return low, high, jnp.where(middle > low, middle, high)

    rank = jnp.clip(jnp.asarray(rank, jnp.int32), 1, len(size))
    low, high = size.min(), size.max()
    start = low, high, jnp.clip(guess, low, high)
    return jax.lax.while_loop(lambda state: state[0] < state[1], narrow, start)[0]
