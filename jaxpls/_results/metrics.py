"""The one definition of each measure of fit, from sums that any analysis can supply."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, Flag, choose, namespace, safe_divide, total, vecdot


def explained(press: AnyArray, tss: AnyArray) -> AnyArray:
    """Q2 or R2: 1 - PRESS / TSS, and 0 for a constant target."""
    return safe_divide(tss - press, tss) + 0 * press  # NaN must get past a TSS of zero.


def target_weight(tss: Float[AnyArray, "... q"], y_is_scaled: Flag) -> Float[AnyArray, "... q"]:
    """What each target's squared error counts for. Constant targets have no say in a mean."""
    xp = namespace(tss, y_is_scaled)
    own = safe_divide(1, tss * (tss > 0).sum(axis=-1, keepdims=True, dtype=tss.dtype))
    pooled = safe_divide(1, tss.sum(axis=-1, keepdims=True))
    return xp.where(xp.asarray(y_is_scaled)[..., None], own, pooled)


def overall_q2(
    press: Float[AnyArray, "... q"], tss: Float[AnyArray, "... q"], y_is_scaled: Flag
) -> Float[AnyArray, "..."]:
    """The mean Q2 of the targets that vary if Y is scaled, and otherwise their pooled Q2."""
    return ((tss - press) * target_weight(tss, y_is_scaled)).sum(axis=-1)


def deviations(
    y: Float[AnyArray, "... n q"],
    weight: Float[AnyArray, "... n #q"],
    pick: Callable[[AnyArray], AnyArray] = lambda rows: rows,
) -> Float[AnyArray, "... m q"]:
    """Some rows, by default all, less the mean of all. TSS is their weighted sum of squares."""
    y, weight = choose(weight != 0, y, 0).mT, weight.mT
    rows = np.arange(weight.shape[-1], dtype=np.int32)[(None,) * (weight.ndim - 1)]
    is_heaviest = rows == weight.argmax(axis=-1, keepdims=True).astype(np.int32)
    y = y - vecdot(is_heaviest.astype(y.dtype), y)[..., None]  # A constant is now exactly zero.
    return pick(y.mT) - vecdot(weight / total(weight, -1, keepdims=True), y)[..., None, :]


def error_rate(
    wrong: Float[AnyArray, "... k"], held: Float[AnyArray, "... k"]
) -> Float[AnyArray, "..."]:
    """The share of all rows that was misclassified, from each class's weights."""
    return wrong.sum(axis=-1) / held.sum(axis=-1)


def balanced_error_rate(
    wrong: Float[AnyArray, "... k"], held: Float[AnyArray, "... k"]
) -> Float[AnyArray, "..."]:
    """The mean error rate of the classes that were held out."""
    return safe_divide(wrong, held).sum(axis=-1) / (held != 0).sum(axis=-1, dtype=held.dtype)
