"""The orders of Y that a permutation test compares with the true one."""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool, Float, Int

from .._backend.arrays import AnyArray, namespace, safe_divide, sum_by_label
from .draws import orders_traded, orders_within
from .likeness import likeness_p_value

_SHARE_FOR_FREE_TRADE = 0.5
_N_RANGES = 4
_WEIGHT_LEVEL = 0.01


def shuffles(
    y: Float[AnyArray, "n q"],
    units: Int[np.ndarray, " n"],
    active: Bool[np.ndarray, " n"],
    n_draws: int,
    generator: np.random.Generator,
) -> Int[AnyArray, "draws n"]:
    """Whole units trade their values of Y, which are shuffled inside each unit too.

    Trades between units of one size are exact, but leave a unit of a rare size its own values.
    That costs power as far as Y differs between units, and there, repeating or dropping rows to
    fit another size does no harm. So the more Y does, the more orders trade across sizes.
    """
    rows = np.flatnonzero(active)
    _, members, sizes = np.unique(units[rows], return_inverse=True, return_counts=True)
    if sizes.max() == 1:
        return orders_within(0 * units, active, n_draws, generator)
    exact = orders_traded(units, active, n_draws, generator, across_sizes=False)
    if np.ptp(sizes) == 0:
        return exact
    free = orders_traded(units, active, n_draws, generator, across_sizes=True)
    share = _shared_variance(y[rows], members)
    thresholds = _SHARE_FOR_FREE_TRADE * generator.random((n_draws, 1))
    return namespace(share).where(thresholds.astype(share.dtype) < share, free, exact)


def _shared_variance(
    y: Float[AnyArray, "n q"], units: Int[np.ndarray, " n"]
) -> Float[AnyArray, ""]:
    """The intraclass correlation, averaged over the targets that vary."""
    xp, n_units = namespace(y), int(units.max()) + 1
    y = y if y.dtype == np.float64 else y.astype(np.float32)
    is_observed = ~xp.isnan(y)

    def variance(labels: Int[np.ndarray, " n"], n_labels: int) -> Float[AnyArray, " q"]:
        def sums(values: AnyArray) -> AnyArray:
            return sum_by_label(xp.where(is_observed, values, 0), labels, n_labels)

        counts = sums(xp.ones_like(y))
        deviations = y - safe_divide(sums(y), counts)[labels]
        return safe_divide(sums(deviations**2).sum(axis=0), (counts - 1).clip(min=0).sum(axis=0))

    within, overall = variance(units, n_units), variance(0 * units, 1)
    shares = safe_divide(overall - within, overall)
    return safe_divide(shares.sum(), (overall > 0).sum(dtype=y.dtype))


def weights_follow(
    y: Float[np.ndarray, "n q"], weight: Float[np.ndarray, " n"], units: Int[np.ndarray, " n"]
) -> bool:
    """Whether the weights depend on Y, as class weights do, and so must be shuffled with it.

    Weights that depend on X must stay with X. For those that depend on neither, either is exact.
    """
    y, weight, units = (values[weight > 0] for values in (y, weight, units))
    if np.ptp(weight) == 0:
        return False

    def p_value(target: Float[np.ndarray, " n"]) -> float:
        distinct, ranks = np.unique(target, return_inverse=True)
        ranges = ranks * _N_RANGES // len(distinct)
        rows = np.unique(units * _N_RANGES + ranges, return_index=True)[1]  # No replicates.
        return likeness_p_value(np.log(weight[rows, None]), ranges[rows])

    return min(map(p_value, y.T)) * y.shape[1] < _WEIGHT_LEVEL
