"""How well scores rank the rows of a class above the others."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, namespace, running_total, safe_divide, take_last


class RocCurve(NamedTuple):
    """One class against the rest, from (0, 0) to (1, 1) as the threshold falls."""

    false_positive_rate: Float[np.ndarray, " points"]
    true_positive_rate: Float[np.ndarray, " points"]
    thresholds: Float[np.ndarray, " points"]
    """A row counts as of the class if its score is this or more. The first is infinite."""
    auc: float


def area_under_curve(
    scores: Float[AnyArray, "... rows"],
    inside: Float[AnyArray, "... rows"],
    outside: Float[AnyArray, "... rows"],
) -> Float[AnyArray, "..."]:
    """The chance that a row of the class outscores one of the rest. Ties count half.

    `inside` and `outside` are the rows' weights in the class and in the rest.
    """
    xp = namespace(scores, inside)
    inside, outside = (safe_divide(w, w.sum(axis=-1, keepdims=True)) for w in (inside, outside))

    def share_above(scores: AnyArray) -> AnyArray:
        order = xp.argsort(scores, axis=-1, stable=True)
        below = running_total(take_last(outside, order), axis=-1)[..., :-1]
        return (take_last(inside, order) * below).sum(axis=-1)

    # A stable sort leaves tied pairs in the same order both ways, so they cancel.
    area = (1 + (share_above(scores) - share_above(-scores))) / 2
    return xp.where(xp.isnan(scores).any(axis=-1), np.nan, area.clip(0, 1))


def roc_curve(
    scores: Float[np.ndarray, " rows"],
    inside: Float[np.ndarray, " rows"],
    outside: Float[np.ndarray, " rows"],
) -> RocCurve:
    levels, level_of_row = np.unique(-scores, return_inverse=True)
    false, true = (running_total(np.bincount(level_of_row, w), 0) for w in (outside, inside))
    area = float(area_under_curve(scores, inside, outside))
    return RocCurve(false / false[-1], true / true[-1], np.append(np.inf, -levels), area)
