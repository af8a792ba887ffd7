"""Rules that choose a component count from cross-validation. Ties go to the fewer components."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ..kernels._arithmetic import AnyArray, epsilon, namespace
from .curves import Curves

RuleName: TypeAlias = Literal["1se", "min", "q2_increment", "randomization"]
Count: TypeAlias = Int[Any, ""]

SMALLEST_Q2_GAIN = 0.01
SIGNIFICANCE = 0.01
N_SIGN_FLIPS = 999


def lowest(curves: Curves, seed: int) -> Count:
    """The count with the lowest loss."""
    return _first_lowest(curves.loss)


def one_standard_error(curves: Curves, seed: int) -> Count:
    """The fewest components whose loss is within one standard error of the lowest."""
    loss, error = curves._loss_and_error()
    best = _first_lowest(loss)
    return (loss <= (loss + error)[best]).argmax()


def q2_increment(curves: Curves, seed: int) -> Count:
    """Move on to a larger count only if it adds 0.01 to the Q2 of the count kept so far."""
    loss = curves.loss
    xp = namespace(loss)
    kept, kept_loss = xp.zeros((), int), loss[0]
    for count in range(1, len(loss)):
        better = loss[count] <= kept_loss - SMALLEST_Q2_GAIN
        kept, kept_loss = xp.where(better, count, kept), xp.where(better, loss[count], kept_loss)
    return kept


def randomization(curves: Curves, seed: int) -> Count:
    """The fewest components not significantly worse than the best, by random sign flips.

    Van der Voet (1994), Chemom. Intell. Lab. Syst. 25, 313-323.
    """
    losses = curves._row_losses().mT
    held = None if curves.held_in_order else curves.held
    p_values = _sign_flip_p_values(losses, held, len(curves.y), _first_lowest(curves.loss), seed)
    return (namespace(losses).asarray(p_values) > SIGNIFICANCE).argmax()


@jax.jit(static_argnums=2)
def _sign_flip_p_values(
    losses: Float[Array, "folds h counts"], held: Array | None, n: int, best: Array, seed: Array
) -> Float[Array, " counts"]:
    # A row's errors in different repeats are not independent, so they flip together.
    if held is None:
        per_row = losses.sum(axis=0)
    else:
        per_row = jnp.zeros((n, losses.shape[-1]), losses.dtype).at[held].add(losses)
    excess = per_row - per_row[:, best, None]

    def flipped_is_as_large(key: Array) -> Array:
        # Flipping some signs leaves the total as large when those terms sum to zero or less.
        flipped = jax.random.bits(key, (n,), jnp.uint8) & 1
        return jnp.where(flipped[:, None], excess, 0).sum(axis=0) <= 0

    keys = jax.random.split(jax.random.key(seed), N_SIGN_FLIPS)
    as_large = jax.lax.map(flipped_is_as_large, keys, batch_size=27)
    return (1 + as_large.sum(axis=0, dtype=excess.dtype)) / (1 + N_SIGN_FLIPS)


def _first_lowest(loss: Float[AnyArray, " counts"]) -> Count:
    root = abs(loss) ** 0.5
    return (root <= root.min() + 64 * epsilon(loss) * root[0]).argmax()


RULES: dict[str, Callable[[Curves, int], Count]] = {
    "1se": one_standard_error,
    "min": lowest,
    "q2_increment": q2_increment,
    "randomization": randomization,
}
