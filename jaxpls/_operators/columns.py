"""How one training set centres and scales a block, worked out from the block's moments."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, DTypeLike, Float

from .. import kernels
from ..kernels._arithmetic import AnyArray, epsilon, safe_sqrt
from .dataset import Stored


class Scaling(NamedTuple):
    """The preprocessing asked for on one block."""

    center: ArrayLike
    power: ArrayLike
    weight: Float[AnyArray, " p"] | None


class ColumnMoments(NamedTuple):
    """Weighted moments of the stored values over the training rows."""

    mean: Float[Array, " p"]
    mean_square: Float[Array, " p"]
    largest_term: Float[Array, " p"]
    """The mean square before anything was subtracted from it, which sets its rounding error."""
    n_rows: Float[Array, "*#p"]


class Columns(NamedTuple):
    """A block's preprocessing.

    The preprocessed block is `(original - mean) * weight / scale`. Components are found on that
    block divided by `size`, the working block, which equals `(stored - offset) * gain`.
    """

    mean: Float[Array, " p"]
    scale: Float[Array, " p"]
    weight: Float[Array, " p"]
    size: Float[Array, ""]
    offset: Float[Array, " p"]
    gain: Float[Array, " p"]
    spread: Float[Array, " p"]
    """Root mean square of each working column."""
    magnitude: Float[Array, " p"]
    """Root mean square of the terms that products with each working column sum over."""
    noise: Float[Array, " p"]
    """Variation this small in a working column is rounding."""
    trusted: Bool[Array, ""]


def describe_columns(
    stored: Stored,
    moments: ColumnMoments,
    scaling: Scaling,
    cancellation_limit: float,
    input_type: DTypeLike | None = None,
) -> Columns:
    """Preprocess a block. It is trusted unless a variance cancelled by more than the limit."""
    own_eps = epsilon(moments.mean)
    eps = own_eps if input_type is None else float(jnp.finfo(input_type).eps)
    level = stored.shift / stored.unit + moments.mean
    variance = moments.mean_square - moments.mean**2
    sd = safe_sqrt(variance * moments.n_rows / (moments.n_rows - 1))
    as_coarse = level * (eps / own_eps)  # A level that is rounded here as the input was.
    constant = kernels.is_constant(as_coarse, sd)

    scale = kernels.column_scale(as_coarse * stored.unit, sd * stored.unit, scaling.power)
    weight = jnp.where(constant & scaling.center, 0, jnp.ones_like(sd))
    if scaling.weight is not None:
        weight = weight * scaling.weight
    kept_level = jnp.where(scaling.center, 0, level)
    gain = weight * stored.unit / scale
    spread = jnp.abs(gain) * safe_sqrt(variance + kept_level**2)
    size = jax.lax.stop_gradient(jnp.max(spread))
    size = jnp.where(size > 0, size, 1)
    gain, spread = gain / size, spread / size

    magnitude = jnp.abs(gain) * safe_sqrt(moments.largest_term + kept_level**2)
    # The cap keeps one coarsely rounded column from ending the fit for all the others.
    input_rounding = jnp.minimum(eps * jnp.abs(gain * level), eps**0.5 * spread)
    resolved = moments.largest_term <= jnp.maximum(
        cancellation_limit * variance, (own_eps * level) ** 2
    )
    return Columns(
        mean=jnp.where(scaling.center, stored.shift + stored.unit * moments.mean, 0),
        scale=scale,
        weight=weight,
        size=size,
        offset=moments.mean - kept_level,
        gain=gain,
        spread=spread,
        magnitude=magnitude,
        noise=input_rounding + 4 * eps * magnitude,
        trusted=jnp.all(resolved & _squares_in_range(moments)),
    )


def _squares_in_range(moments: ColumnMoments) -> Bool[Array, " p"]:
    limits = jnp.finfo(moments.mean.dtype)
    underflows = (moments.mean_square < limits.tiny / limits.eps) & (moments.mean != 0)
    return ~underflows & (moments.largest_term < limits.max * limits.eps**2)
