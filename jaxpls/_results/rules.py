"""Rules that choose a component count from cross-validation. Ties go to the fewer components."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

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
    sum_by_label,
)
from .._backend.chunks import Pooled, map_chunks
from .._inputs.schemes import read_random_state
from .curves import Curves

RuleName: TypeAlias = Literal["1se", "min", "q2_increment", "randomization"]
Count: TypeAlias = Int[Any, ""]

SMALLEST_Q2_GAIN = 0.01
SIGNIFICANCE = 0.01
N_SIGN_FLIPS = 999
_MOST_FLIPS_AT_ONCE = 2**21


def lowest(curves: Curves, random_state: Any) -> Count:
    """The count with the lowest loss."""
    return _first_lowest(curves.loss)


def one_standard_error(curves: Curves, random_state: Any) -> Count:
    """The fewest components whose loss is within one standard error of the lowest."""
    loss, error = curves._loss_and_error()
    best = _first_lowest(loss)
    return (loss <= (loss + error)[best]).argmax()


def q2_increment(curves: Curves, random_state: Any) -> Count:
    """Move on to a larger count only if it adds 0.01 to the Q2 of the count kept so far."""
    loss = curves.loss
    xp = namespace(loss)
    kept, kept_loss = xp.zeros((), int), loss[0]
    for count in range(1, len(loss)):
        better = loss[count] <= kept_loss - SMALLEST_Q2_GAIN
        kept, kept_loss = xp.where(better, count, kept), xp.where(better, loss[count], kept_loss)
    return kept


def randomization(curves: Curves, random_state: Any) -> Count:
    """The fewest components not significantly worse than the best, by random sign flips.

    Van der Voet (1994), Chemom. Intell. Lab. Syst. 25, 313-323.
    """
    losses, n = curves._row_losses().mT, len(curves.y)
    xp = namespace(losses)
    # A row's errors in different repeats are not independent, so they flip together.
    per_row = losses.sum(axis=0) if curves.held_in_order else sum_by_label(losses, curves.held, n)
    excess = per_row - per_row[:, _first_lowest(curves.loss), None]

    def count_as_large(flips: AnyArray, is_new: Flag) -> Pooled:
        # Flipping some signs leaves the total as large when those terms sum to zero or less.
        is_flipped = xp.unpackbits(flips, axis=-1, count=n).astype(excess.dtype)
        as_large = (matmul(is_flipped, excess) <= 0).astype(excess.dtype)
        return Pooled(None, fill_unless(is_new, as_large).sum(axis=0))

    seed = 0 if is_traced(random_state) else read_random_state(random_state).randint(2**31)
    flips = np.random.default_rng(seed).integers(256, size=(N_SIGN_FLIPS, -(-n // 8)), dtype="u1")
    flips = flips if xp is np else jax.lax.optimization_barrier(flips)
    as_large = map_chunks(count_as_large, flips, max(_MOST_FLIPS_AT_ONCE // n, 16)).summed
    return ((1 + as_large) / (1 + N_SIGN_FLIPS) > SIGNIFICANCE).argmax()


def _first_lowest(loss: Float[AnyArray, " counts"]) -> Count:
    root = abs(loss) ** 0.5
    return (root <= root.min() + 64 * epsilon(loss) * root[0]).argmax()


RULES: dict[str, Callable[[Curves, Any], Count]] = {
    "1se": one_standard_error,
    "min": lowest,
    "q2_increment": q2_increment,
    "randomization": randomization,
}
