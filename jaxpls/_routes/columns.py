"""How one training set centres and scales a block, worked out from the block's moments."""

from __future__ import annotations

from typing import NamedTuple

from jaxtyping import ArrayLike, Float

from .. import kernels
from .._backend.arrays import (
    AnyArray,
    Flag,
    choose,
    epsilon,
    every,
    holds_everywhere,
    largest,
    limits,
    namespace,
    safe_sqrt,
    stop_gradient,
)
from ..kernels._scaling import is_in_range, to_power
from .dataset import Stored

# Products with a column are off by about this many rounding steps of its terms.
_ROUNDING_STEPS = 4


class Scaling(NamedTuple):
    """The preprocessing asked for on one block. True and False are static, and save work."""

    center: Flag
    power: ArrayLike
    weight: Float[AnyArray, "... p"] | None = None
    origin: Float[AnyArray, " p"] | None = None
    """What was subtracted before the block was stored."""


class ColumnMoments(NamedTuple):
    """Weighted moments of the stored values over the training rows."""

    mean: Float[AnyArray, "... p"]
    mean_square: Float[AnyArray, "... p"]
    largest_term: Float[AnyArray, "... p"]
    """The mean square before anything was subtracted from it, which sets its rounding error."""
    n_rows: Float[AnyArray, "... #p"]


class Columns(NamedTuple):
    """A block's preprocessing.

    The preprocessed block is `(original - mean) * weight / scale`. Components are found on that
    block divided by `largest_rms`: the working block, which is `(stored - offset) * multiplier`.
    """

    mean: Float[AnyArray, "... p"]
    scale: Float[AnyArray, "... p"]
    weight: Float[AnyArray, "... p"]
    largest_rms: Float[AnyArray, "... 1"]
    offset: Float[AnyArray, "... p"]
    multiplier: Float[AnyArray, "... p"]
    rms: Float[AnyArray, "... p"]
    """Of each working column."""
    term_rms: Float[AnyArray, "... p"]
    """Of the terms that products with each working column sum over."""
    noise: Float[AnyArray, "... p"]
    """Variation this small in a working column is rounding."""
    trusted: Flag

    def slopes(self, loadings: Float[AnyArray, "... a p"]) -> Float[AnyArray, "... a p"]:
        """Loadings of the working block, in the caller's units."""
        return loadings * (self.scale * self.largest_rms)[..., None, :]


def describe_columns(
    stored: Stored,
    moments: ColumnMoments,
    scaling: Scaling,
    cancellation_limit: float | None,
    input_eps: float,
) -> Columns:
    """Preprocess a block. It is trusted unless a variance cancelled by more than the limit.

    `input_eps` is the rounding step of the data, which may be coarser than that of the moments.
    """
    xp, eps = namespace(moments.mean, *scaling), limits(moments.mean.dtype)[0]
    shift = stored.shift if scaling.origin is None else stored.shift + scaling.origin
    mean = shift + stored.in_original_units(moments.mean)
    level = mean if stored.unit is None else mean / stored.unit  # The mean, in stored units.
    variance = moments.mean_square - moments.mean * moments.mean
    rms = safe_sqrt(variance)
    sd = rms * xp.sqrt(moments.n_rows / (moments.n_rows - 1))
    varies = ~kernels.is_constant(level if input_eps == eps else level * (input_eps / eps), sd)
    scale = to_power(choose(varies, stored.in_original_units(sd), 1), scaling.power)

    if scaling.center is True:
        weight, offset, term_rms = varies.astype(sd.dtype), moments.mean, moments.largest_term
    else:  # The mean stays in, and so does a constant column, which may be an intercept.
        kept = xp.where(scaling.center, 0, level)
        weight = xp.where(scaling.center, varies, True).astype(sd.dtype)
        mean, offset = xp.where(scaling.center, mean, 0), moments.mean - kept
        rms, term_rms = safe_sqrt(variance + kept * kept), moments.largest_term + kept * kept
    weight = weight if scaling.weight is None else weight * scaling.weight

    multiplier = stored.in_original_units(weight / scale)
    largest_rms = largest(stop_gradient(multiplier * rms))[..., None]
    largest_rms = choose(largest_rms != 0, largest_rms, 1)
    multiplier = multiplier / largest_rms
    rms = multiplier * rms

    # The rest serves only the guards, which have no derivatives.
    frozen, level = stop_gradient(multiplier), stop_gradient(level)
    term_rms = frozen * xp.sqrt(stop_gradient(term_rms))
    # The cap keeps one coarsely rounded column from ending the fit for all the others.
    input_noise = xp.minimum(frozen * abs(level), stop_gradient(rms) * input_eps**-0.5)
    return Columns(
        mean=mean,
        scale=scale,
        weight=weight,
        largest_rms=largest_rms,
        offset=offset,
        multiplier=multiplier,
        rms=rms,
        term_rms=term_rms,
        noise=input_eps * (input_noise + _ROUNDING_STEPS * term_rms),
        trusted=not cancellation_limit or _has_digits(moments, variance, level, cancellation_limit),
    )


def _has_digits(
    moments: ColumnMoments, variance: AnyArray, level: AnyArray, cancellation_limit: float
) -> Flag:
    """Whether no variance has cancelled, and no square has left the range of its type."""
    terms = moments.largest_term
    is_sound = (terms <= cancellation_limit * variance) & is_in_range(terms)
    if holds_everywhere(is_sound):
        return True
    # A constant column has no variance to lose.
    is_constant = is_in_range(terms) & (terms <= (epsilon(terms) * level) ** 2)
    return every(is_sound | namespace(terms).where(moments.mean == 0, terms == 0, is_constant))
