"""Centring and scaling."""

from __future__ import annotations

import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from .._backend.arrays import (
    AnyArray,
    choose,
    epsilon,
    holds_everywhere,
    limits,
    multiply_into,
    namespace,
    safe_sqrt,
    stop_gradient,
    vecmat,
)
from .._backend.programs import compiled_for_jax


@compiled_for_jax
def center(
    block: Float[AnyArray, "... n p"], row_weight: Float[AnyArray, "... n"] | None = None
) -> tuple[Float[AnyArray, "... n p"], Float[AnyArray, "... p"]]:
    """Subtract each column's weighted mean. Returns the centred block and the means."""
    return _center(block, _shares(block, row_weight))


@compiled_for_jax
def is_constant(
    mean: Float[AnyArray, "... p"], sd: Float[AnyArray, "... p"]
) -> Bool[AnyArray, "... p"]:
    """Which columns vary by no more than the rounding of their values."""
    return sd <= 2 * epsilon(sd) * abs(mean)


@compiled_for_jax
def column_scale(
    mean: Float[AnyArray, "... p"], sd: Float[AnyArray, "... p"], power: ArrayLike = True
) -> Float[AnyArray, "... p"]:
    """Each column's divisor: its standard deviation to `power`, or 1 if it is constant."""
    return to_power(choose(~is_constant(mean, sd), sd, 1), power)


@compiled_for_jax
def standardize(
    block: Float[AnyArray, "... n p"],
    power: ArrayLike = True,
    row_weight: Float[AnyArray, "... n"] | None = None,
) -> tuple[Float[AnyArray, "... n p"], Float[AnyArray, "... p"], Float[AnyArray, "... p"]]:
    """Centre and scale (ddof 1). Returns the new block, the means and the divisors."""
    share = _shares(block, row_weight)
    n_rows = (share > 0).sum(axis=-1, keepdims=True, dtype=share.dtype)
    with np.errstate(all="ignore"):
        centred, mean, unit = center_exactly(block, share)
    unit = 1 if unit is None else unit
    sd = unit * safe_sqrt(vecmat(share, centred * centred) * (n_rows / (n_rows - 1)))
    scale = column_scale(mean, sd, power)
    gain = choose(~is_constant(mean, sd), unit / scale, 0)
    return multiply_into(centred, gain[..., None, :]), mean, scale


def center_exactly(
    block: Float[AnyArray, "... n p"], share: Float[AnyArray, "... n"]
) -> tuple[Float[AnyArray, "... n p"], Float[AnyArray, "... p"], Float[AnyArray, "... p"] | None]:
    """The centred block, the means, and the unit that it is in, if its squares needed one.

    A second round of centring removes the rounding of the first.
    """
    rough, mean = _center(block, share)
    if namespace(rough) is np:
        centred, remainder = _center(rough, share)
        is_safe = is_in_range(vecmat(share, centred * centred))
        if holds_everywhere(is_safe) or not centred.mT[~is_safe].any():  # Zeros need no unit.
            return centred, mean + remainder, None
    rough, unit = in_safe_units(rough, mean, share)
    centred, remainder = _center(rough, share)
    return centred, mean + unit * remainder, unit


def _center(
    block: Float[AnyArray, "... n p"], share: Float[AnyArray, "... n"]
) -> tuple[Float[AnyArray, "... n p"], Float[AnyArray, "... p"]]:
    mean = vecmat(share, block)
    return block - mean[..., None, :], mean


def is_in_range(mean_square: Float[AnyArray, "... p"]) -> Bool[AnyArray, "... p"]:
    """Whether squares of this size keep their digits, and leave room to be summed."""
    eps, tiny, largest = limits(mean_square.dtype)
    return (mean_square > tiny / eps) & (mean_square < largest * eps**2)


def in_safe_units(
    deviations: Float[AnyArray, "... n p"],
    level: Float[AnyArray, "... p"],
    share: Float[AnyArray, "... n"],
) -> tuple[Float[AnyArray, "... n p"], Float[AnyArray, "... p"]]:
    """`deviations` from `level`, divided by a unit near their mean size, and that unit."""
    xp = namespace(deviations, share)
    eps, tiny, largest = limits(deviations.dtype)
    unit = stop_gradient(vecmat(share, abs(deviations)) + eps * abs(level))
    unit = choose(unit > tiny, unit, 1)
    unit = unit / (2 * xp.frexp(unit)[0])  # Dividing by a power of two rounds nothing.
    # Only a row without weight can reach this bound. An infinity there would spoil the others.
    bound = largest**0.5 / 1024
    return xp.minimum(xp.maximum(deviations / unit[..., None, :], -bound), bound), unit


def to_power(sd: Float[AnyArray, "... p"], power: ArrayLike) -> Float[AnyArray, "... p"]:
    if power is True:
        return sd
    xp = namespace(sd, power)
    if power is False:
        return xp.ones_like(sd)
    each = xp.asarray(power)[..., None]
    # A choice is far cheaper than a general power.
    return xp.where(each, sd, 1) if each.dtype == np.bool_ else sd ** each.astype(sd.dtype)


def _shares(
    block: Float[AnyArray, "... n p"], row_weight: Float[AnyArray, "... n"] | None
) -> Float[AnyArray, "... n"]:
    if row_weight is None:
        xp, n = namespace(block), block.shape[-2]
        return xp.full(n, 1 / n, xp.result_type(block, 1.0))
    return row_weight / row_weight.sum(axis=-1, keepdims=True)
