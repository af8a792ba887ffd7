"""Rules that choose a component count from cross-validation. Ties go to the fewer components."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import jax
import numpy as np
from jaxtyping import Float, Int

from .._backend.arrays import (
    AnyArray,
    Flag,
    epsilon,
    fill_unless,
    is_traced,
    matmul,
    namespace,
    safe_divide,
    sum_by_label,
)
from .._backend.chunks import Pooled, map_chunks
from .._inputs.schemes import read_random_state
from .class_cv_result import ClassCVResult
from .curves import Curves

RuleName: TypeAlias = Literal["1se", "min", "q2_increment", "randomization"]
Count: TypeAlias = Int[Any, ""]

SMALLEST_Q2_GAIN = 0.01
SIGNIFICANCE = 0.01
N_SIGN_FLIPS = 999
# A classifier must beat guessing by so many standard errors: from the spread between folds, and
# from chance alone, as a few folds can agree by luck. They keep noise out in three runs of four.
LEAD_IN_STANDARD_ERRORS, LEAD_IN_CHANCE_ERRORS = 2.0, 1.5
# With fewer, a p-value under 1% needs nearly every unit to agree, and under 7 is out of reach.
_FEWEST_UNITS_TO_FLIP = 12
_MOST_FLIPS_AT_ONCE = 2**21


class Sampling(NamedTuple):
    """What a rule needs to resample the errors."""

    random_state: Any
    units: Int[np.ndarray, " n"]
    """Each row's independent unit, from 0."""
    n_units: int
    """How many of them have a weight."""


def lowest(curves: Curves, sampling: Sampling) -> Count:
    """The count with the lowest loss."""
    return first_lowest(curves.loss)


def one_standard_error(curves: Curves, sampling: Sampling) -> Count:
    """The fewest components whose loss is within one standard error of the lowest.

    For classes it is 0 unless the lowest is clearly better than guessing.
    """
    loss, error = curves._loss_and_error()
    best = first_lowest(loss)
    chosen = (loss <= (loss + error)[best]).argmax()
    if not isinstance(curves, ClassCVResult):
        return chosen
    xp = namespace(loss)
    lead = xp.maximum(
        LEAD_IN_STANDARD_ERRORS * error, LEAD_IN_CHANCE_ERRORS * curves._chance_error()
    )
    return xp.where((loss + lead)[best] < loss[0], chosen, 0)


def q2_increment(curves: Curves, sampling: Sampling) -> Count:
    """Move on to a larger count only if it adds 0.01 to the Q2 of the count kept so far."""
    loss = curves.loss
    xp = namespace(loss)
    kept, kept_loss = xp.zeros((), int), loss[0]
    for count in range(1, len(loss)):
        better = loss[count] <= kept_loss - SMALLEST_Q2_GAIN
        kept, kept_loss = xp.where(better, count, kept), xp.where(better, loss[count], kept_loss)
    return kept


def randomization(curves: Curves, sampling: Sampling) -> Count:
    """The fewest components not significantly worse than the best, by random sign flips.

    Van der Voet (1994), Chemom. Intell. Lab. Syst. 25, 313-323.
    """
    (random_state, units, n_units), losses = sampling, curves._row_losses().mT
    xp, rows = namespace(losses), curves.slots.numbers
    # A row's errors in different repeats are not independent, and nor are those of a unit's rows.
    per_row = losses.sum(axis=0) if curves.held_in_order else sum_by_label(losses, rows, len(units))
    excess = per_row - per_row[:, first_lowest(curves.loss), None]
    allowance = 0.0
    if (n_labels := int(units.max()) + 1) < len(units):
        if n_units >= _FEWEST_UNITS_TO_FLIP:
            excess = sum_by_label(excess, units, n_labels)
        else:  # Flip rows, and widen the spread of their total to what the units show.
            widening = _design_effect(excess, curves.sample_weight, units, n_labels) ** 0.5
            allowance = (excess.sum(axis=0) * (1 - 1 / widening) / 2)[None]
    n = len(excess)

    def count_as_large(flips: AnyArray, is_new: Flag) -> Pooled:
        # Flipping some signs leaves the total as large when those terms sum to zero or less.
        is_flipped = xp.unpackbits(flips, axis=-1, count=n).astype(excess.dtype)
        as_large = (matmul(is_flipped, excess) <= allowance).astype(excess.dtype)
        return Pooled(None, fill_unless(is_new, as_large).sum(axis=0))

    seed = 0 if is_traced(random_state) else read_random_state(random_state).randint(2**31)
    flips = np.random.default_rng(seed).integers(256, size=(N_SIGN_FLIPS, -(-n // 8)), dtype="u1")
    flips = flips if xp is np else jax.lax.optimization_barrier(flips)
    as_large = map_chunks(count_as_large, flips, max(_MOST_FLIPS_AT_ONCE // n, 16)).summed
    return ((1 + as_large) / (1 + N_SIGN_FLIPS) > SIGNIFICANCE).argmax()


def _design_effect(
    terms: Float[AnyArray, "n counts"],
    weight: Float[AnyArray, " n"],
    units: Int[np.ndarray, " n"],
    n_labels: int,
) -> Float[AnyArray, " counts"]:
    """The variance of the terms' total between units over that between rows, and 1 at the least."""
    share = (weight / weight.sum())[:, None]
    deviation = terms - share * terms.sum(axis=0, keepdims=True)

    def variance(deviation: AnyArray, share: AnyArray) -> AnyArray:
        return safe_divide(deviation * deviation, 1 - share).sum(axis=0)

    of_units = variance(*(sum_by_label(part, units, n_labels) for part in (deviation, share)))
    return safe_divide(of_units, variance(deviation, share)).clip(min=1)


def first_lowest(loss: Float[AnyArray, " counts"]) -> Count:
    root = abs(loss) ** 0.5
    return (root <= root.min() + 64 * epsilon(loss) * root[0]).argmax()


RULES: dict[str, Callable[[Curves, Sampling], Count]] = {
    "1se": one_standard_error,
    "min": lowest,
    "q2_increment": q2_increment,
    "randomization": randomization,
}
