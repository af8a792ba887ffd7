"""Iterate a map of vectors of about unit size until it stands still, differentiably."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ._arithmetic import any_in_batch, epsilon, matmul

MOST_ITERATIONS = 1000


def fixed_point(
    step: Callable[[Float[Array, " q"]], Float[Array, " q"]], start: Float[Array, " q"]
) -> tuple[Float[Array, " q"], Bool[Array, ""]]:
    """The vector that `step` leaves alone, and whether the iteration got there."""

    def advance(state: tuple) -> tuple:
        vector, _, iterations, last_move, length = state
        move = step(vector) - vector
        moving = jnp.max(jnp.abs(move)) > epsilon(start) ** 0.8
        # An iteration that overshoots can cycle for ever. Shorter steps end at the same point.
        overshoots = (matmul(move, last_move) < 0) & (iterations >= 30)
        circles = iterations == MOST_ITERATIONS // 2  # A slow circle never quite reverses.
        length = jnp.where(overshoots | circles, jnp.maximum(length / 2, 0.1), length)
        return vector + length * move, any_in_batch(moving), iterations + 1, move, length

    def iterate(_: Callable, start: Array) -> Array:
        state = start, jnp.array(True), 0, jnp.zeros_like(start), jnp.ones_like(start[0])
        return jax.lax.while_loop(lambda s: s[1] & (s[2] < MOST_ITERATIONS), advance, state)[0]

    # The derivative comes from the equation that holds at the end, not from the iterations.
    vector = jax.lax.custom_root(
        lambda vector: step(vector) - vector,
        jax.lax.stop_gradient(start),
        iterate,
        lambda linear, right: jnp.linalg.solve(jax.jacfwd(linear)(right), right),
    )
    return vector, jnp.max(jnp.abs(step(vector) - vector)) <= epsilon(start) ** 0.5
