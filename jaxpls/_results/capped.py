"""A held-out error that outliers cannot dominate."""

from __future__ import annotations

from jaxtyping import Float

from .._backend.arrays import AnyArray, namespace, vecdot
from .._backend.medians import SD_PER_MAD, weighted_median
from .._routes.resample import Rows
from .held_out import HeldOut

_MOST_DEVIATIONS = 3.0


def capped_squares(
    errors: Float[AnyArray, "... m"], weight: Float[AnyArray, "... m"]
) -> Float[AnyArray, "... m"]:
    """An error counts up to three robust deviations. Normal ones lose 0.5% of their mean square."""
    return _capped(errors, weight) ** 2


def capped_deviations(
    y: Float[AnyArray, "... m"], weight: Float[AnyArray, "... m"]
) -> Float[AnyArray, "... m"]:
    """The terms of TSS that go with them: those of a constant that outliers hardly move."""
    y = y - weighted_median(y, weight)[..., None]
    centre = vecdot(weight, _capped(y, weight)) / weight.sum(axis=-1)
    return capped_squares(y - centre[..., None], weight)


def _capped(errors: Float[AnyArray, "... m"], weight: Float[AnyArray, "... m"]) -> AnyArray:
    xp = namespace(errors, weight)
    weight = weight[(None,) * (errors.ndim - weight.ndim)]
    errors = xp.where(weight > 0, errors, 0)
    cap = _MOST_DEVIATIONS * SD_PER_MAD * weighted_median(abs(errors), weight)[..., None]
    return xp.where(cap > 0, errors.clip(-cap, cap), errors)


def with_capped_errors(
    held_out: HeldOut, rows: Rows, y: Float[AnyArray, "n q"], weight: Float[AnyArray, " n"]
) -> HeldOut:
    """Each count and target has its own cap, from the errors of all folds."""
    weight = rows.weights(weight)
    errors = (held_out.predictions - rows.of_block(y)[..., None, :, :]).transpose(1, 3, 0, 2)
    squares = capped_squares(errors.reshape(*errors.shape[:2], -1), weight.reshape(-1))
    press = vecdot(squares.reshape(errors.shape), weight[None, None]).transpose(2, 0, 1)
    return held_out._replace(press=held_out.sum_by_fold(press, 0).astype(held_out.press.dtype))
