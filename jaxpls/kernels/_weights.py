"""Weights: the directions in X and Y whose scores covary most."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ._arithmetic import matmul, safe_divide, safe_sqrt
from ._eigenvector import leading_eigenvector


def _rescale(array: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Bring the largest entry to 1, so that squares neither overflow nor underflow."""
    return array * safe_divide(1, jnp.max(jnp.abs(jax.lax.stop_gradient(array))))


def _to_unit_length(vector: Float[Array, " k"]) -> Float[Array, " k"]:
    return vector * safe_divide(1, safe_sqrt(matmul(vector, vector)))


@jax.jit(inline=True)
def normalize(vector: Float[Array, " k"]) -> Float[Array, " k"]:
    """Scale to unit length. A zero vector stays zero."""
    return _to_unit_length(_rescale(vector))


@jax.jit(inline=True, static_argnames="rescale")
def singular_pair(
    cross: Float[Array, "p q"], rescale: bool = True
) -> tuple[Float[Array, " p"], Float[Array, " q"]]:
    """The leading left and right singular vectors of `cross`, up to a common sign.

    `rescale=False` saves a pass over a matrix whose squares are known to be in range.
    """
    p, q = cross.shape
    if q > p:
        right, left = singular_pair(cross.T, rescale)
        return left, right
    rows = _rescale(cross.T) if rescale else cross.T
    if q == 1:
        return _to_unit_length(rows[0]), jnp.ones(1, cross.dtype)
    right = leading_eigenvector(matmul(rows, rows.T))
    return _to_unit_length(matmul(right, rows)), right


@jax.jit(inline=True)
def weight_sign(weights: Float[Array, "*components p"]) -> Float[Array, "*components"]:
    """The sign rule: the factor, 1 or -1, that makes the largest weight positive."""
    # Of tied entries the first decides. Two plain reductions are faster here than one argmax.
    size, priority = jnp.abs(weights), jnp.arange(weights.shape[-1], 0, -1, dtype=weights.dtype)
    marks = jnp.sign(weights) * jnp.broadcast_to(priority, weights.shape)
    marks = jnp.where(size == size.max(axis=-1, keepdims=True), marks, 0)
    negative = -marks.min(axis=-1) > marks.max(axis=-1)
    return jnp.where(negative, -1, 1).astype(weights.dtype)


@jax.jit(inline=True)
def svd_weights(cross: Float[Array, "p q"]) -> tuple[Float[Array, " p"], Float[Array, " q"]]:
    """The X and Y weights for `cross` = X'Y: its leading singular pair, under the sign rule."""
    x_weights, y_weights = singular_pair(cross)
    sign = weight_sign(x_weights)
    return sign * x_weights, sign * y_weights
