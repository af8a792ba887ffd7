"""Sparse PLS."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PyTree

from .. import kernels
from .._operators.training_set import TrainingSet
from ..kernels._arithmetic import AnyArray, matmul, namespace
from ..kernels._fixed_point import fixed_point
from .method import Direction, Method, State, direction_for, known_value


def _as_counts(counts: Any) -> Any:
    return None if counts is None else namespace(*jax.tree.leaves(counts)).asarray(counts)


class Sparse(Method):
    """Lê Cao's sparse PLS, as mixOmics's `spls` in regression mode: soft-thresholded weights.

    `keep_x` and `keep_y` say how many weights stay non-zero: one count for all components, or one
    for each. They may be traced. `keep_y=None` keeps every target.
    """

    keep_x: Int[AnyArray, "*components"] = eqx.field(converter=_as_counts)
    keep_y: Int[AnyArray, "*components"] | None = eqx.field(default=None, converter=_as_counts)

    is_rotation_invariant: ClassVar[bool] = False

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

        def x_weights(y_weights: Array) -> Array:
            return _shrink(matmul(y_weights, cross), self.keep_x, index)

        y_weights, converged = fixed_point(
            lambda y: _shrink(kernels.scores(cross, x_weights(y)), self.keep_y, index),
            kernels.singular_pair(cross.T)[1],
        )
        return direction_for(cross, x_weights(y_weights), y_weights, converged), None


def _shrink(vector: Float[Array, " k"], counts: Any, index: Int[Array, ""]) -> Float[Array, " k"]:
    """Soft-threshold so that the largest entries stay, ties included, and normalise."""
    if counts is None:
        return kernels.normalize(vector)
    count = jnp.asarray(counts)[index] if counts.ndim else counts
    size = jnp.abs(vector)
    smallest_kept = jnp.sort(jax.lax.stop_gradient(size))[-jnp.clip(count, 1, len(size))]
    kept = size >= smallest_kept
    threshold = jnp.max(jnp.where(kept, 0, size))
    return kernels.normalize(jnp.where(kept, vector - jnp.sign(vector) * threshold, 0))
