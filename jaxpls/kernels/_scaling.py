"""Centring and scaling."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from ._arithmetic import epsilon, matmul, safe_sqrt


@jax.jit(inline=True)
def center(
    block: Float[Array, "n p"], row_weight: Float[Array, " n"] | None = None
) -> tuple[Float[Array, "n p"], Float[Array, " p"]]:
    """Subtract each column's weighted mean. Returns the centred block and the means."""
    if row_weight is None:
        row_weight = jnp.ones(len(block), block.dtype)
    mean = matmul(row_weight / row_weight.sum(), block)
    return block - mean[None], mean


@jax.jit(inline=True)
def is_constant(mean: Float[Array, " p"], sd: Float[Array, " p"]) -> Bool[Array, " p"]:
    """Which columns vary by no more than the rounding of their values."""
    return sd <= 2 * epsilon(sd) * jnp.abs(mean)


@jax.jit(inline=True)
def column_scale(
    mean: Float[Array, " p"], sd: Float[Array, " p"], power: ArrayLike = True
) -> Float[Array, " p"]:
    """Each column's divisor: its standard deviation to `power`, or 1 if it is constant."""
    sd = jnp.where(is_constant(mean, sd), 1, sd)
    if jnp.result_type(power) == jnp.bool_:  # Far cheaper than a general power.
        return jnp.where(power, sd, 1)
    return sd ** jnp.asarray(power, sd.dtype)


@jax.jit(inline=True)
def standardize(
    block: Float[Array, "n p"], power: ArrayLike = True
) -> tuple[Float[Array, "n p"], Float[Array, " p"], Float[Array, " p"]]:
    """Centre and scale (ddof 1). Returns the new block, the means and the divisors."""
    roughly_centred, rough_mean = center(block)
    centred, remainder = center(roughly_centred)
    mean = rough_mean + remainder
    sd = safe_sqrt(jnp.sum(centred**2, axis=0) / (len(block) - 1))
    scale = column_scale(mean, sd, power)
    return jnp.where(is_constant(mean, sd)[None], 0, centred / scale[None]), mean, scale
