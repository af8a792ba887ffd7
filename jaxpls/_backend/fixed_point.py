"""Iterate a map of vectors of about unit size until it stands still, differentiably."""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from .arrays import AnyArray, epsilon, namespace, vecdot
from .loops import repeat_while

MOST_ITERATIONS = 1000
_FREE_ITERATIONS = 30  # Early steps may reverse on their way to a fixed point.
_SHORTEST_STEP = 0.1


def fixed_point(
    step: Callable[[AnyArray], AnyArray], start: Float[AnyArray, "*batch k"]
) -> tuple[Float[AnyArray, "*batch k"], Bool[AnyArray, "*batch"]]:
    """The vector that `step` leaves alone, and whether the iteration got there."""
    xp = namespace(start)

    def advance(state: tuple) -> tuple:
        vector, last_move, length, iterations = state
        move = step(vector) - vector
        # An iteration that overshoots can cycle for ever. Shorter steps end at the same point.
        overshoots = (vecdot(move, last_move) < 0) & (iterations >= _FREE_ITERATIONS)
        # Halve the step at the midpoint too: a slow rotation escapes the overshoot test.
        halves = overshoots | (iterations == MOST_ITERATIONS // 2)
        length = xp.where(halves, xp.maximum(length / 2, _SHORTEST_STEP), length)
        return vector + length[..., None] * move, move, length, iterations + 1

    def is_moving(state: tuple) -> AnyArray:
        _, move, _, iterations = state
        return (abs(move).max(axis=-1) > epsilon(start) ** 0.8) & (iterations < MOST_ITERATIONS)

    def iterate(start: AnyArray) -> AnyArray:
        ones = xp.ones_like(start)
        return repeat_while(xp, is_moving, advance, (start, ones, ones[..., 0], 0))[0]

    if xp is np:
        vector = iterate(start)
    else:  # The derivative comes from the equation that holds at the end, not from the iterations.
        vector = jax.lax.custom_root(
            lambda vector: step(vector) - vector,
            jax.lax.stop_gradient(start),
            lambda _, start: iterate(start),
            lambda linear, right: jnp.linalg.solve(jax.jacfwd(linear)(right), right),
        )
    return vector, abs(step(vector) - vector).max(axis=-1) <= epsilon(start) ** 0.5
