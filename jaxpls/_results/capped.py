"""A held-out error that outliers cannot dominate."""

from __future__ import annotations

from jaxtyping import Float

from .._backend.arrays import AnyArray, namespace, vecmat
from .._backend.medians import SD_PER_MAD, weighted_median
from .._routes.resample import Rows
from .held_out import HeldOut

_MOST_DEVIATIONS = 3.0


def with_capped_errors(
    held_out: HeldOut, rows: Rows, y: Float[AnyArray, "n q"], weight: Float[AnyArray, " n"]
) -> HeldOut:
    """An error counts up to three robust deviations of all those of its count and target.

    Normal errors lose 0.5% of their mean square to that.
    """
    xp, weight = namespace(held_out.press), rows.weights(weight)
    errors = abs(held_out.predictions - rows.of_block(y)[..., None, :, :])
    errors = xp.where(weight[:, None, :, None] > 0, errors, 0)
    by_count = errors.transpose(1, 3, 0, 2).reshape(errors.shape[1], errors.shape[3], -1)
    cap = _MOST_DEVIATIONS * SD_PER_MAD * weighted_median(by_count, weight.reshape(-1))
    squares = xp.minimum(errors, xp.where(cap > 0, cap, xp.inf)[:, None, :]) ** 2
    press = held_out.sum_by_fold(vecmat(weight[:, None, :], squares), 0)
    return held_out._replace(press=press.astype(held_out.press.dtype))
