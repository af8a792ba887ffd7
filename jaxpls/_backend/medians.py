"""Medians of weighted values."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from .arrays import AnyArray, epsilon, namespace, stop_gradient, take_last

SD_PER_MAD = 1.482602218505602
"""For normal data: the standard deviation over the median absolute deviation."""


def weighted_median(
    values: Float[AnyArray, "... n"], weight: Float[AnyArray, "... n"]
) -> Float[AnyArray, "..."]:
    """The median as if each value were repeated by its weight."""
    xp = namespace(values, weight)
    values, weight = xp.asarray(values), xp.asarray(weight)
    if xp is np and weight.size == values.shape[-1] and weight.any():
        counted = np.flatnonzero(weight)
        if np.ptp(weight.take(counted)) == 0:  # A plain sort is several times as fast.
            ranked = np.sort(values.take(counted, -1))[(None,) * (weight.ndim - values.ndim)]
            return (ranked[..., (len(counted) - 1) // 2] + ranked[..., len(counted) // 2]) / 2
    order = xp.argsort(stop_gradient(values), axis=-1)
    reached = take_last(stop_gradient(weight), order).cumsum(axis=-1)
    half, slack = reached[..., -1:] / 2, epsilon(reached) * reached.shape[-1] ** 0.5 * 4
    # Where the weights split exactly in two, the median lies between two values.
    middle = xp.stack([(reached < half * (1 + side * slack)).sum(axis=-1) for side in (-1, 1)], -1)
    return take_last(values, take_last(order, middle.clip(max=values.shape[-1] - 1))).mean(axis=-1)
