"""Random resamples and reorderings of rows, drawn on the host.

`units` numbers the groups from 0. Rows that are not `active` have no weight and take no part.
"""

import numpy as np
from jaxtyping import Bool, Int

from .._backend.chunks import even_size

_MOST_NUMBERS = 2**24


def chunk_sizes(n_draws: int, numbers_per_draw: int) -> list[int]:
    """Equal chunks, so that one program serves all, of bounded memory."""
    size = even_size(n_draws, max(_MOST_NUMBERS // numbers_per_draw, 16))
    return [min(size, n_draws - start) for start in range(0, n_draws, size)]


def as_generator(random_state: np.random.RandomState) -> np.random.Generator:
    return np.random.default_rng(random_state.randint(2**32, size=4, dtype=np.uint32))


def bootstrap_counts(
    units: Int[np.ndarray, " n"],
    active: Bool[np.ndarray, " n"],
    n_draws: int,
    generator: np.random.Generator,
) -> Int[np.ndarray, "draws n"]:
    """How often each row occurs when the units are drawn with replacement."""
    _, members, sizes = np.unique(units[active], return_inverse=True, return_counts=True)
    n_units = len(sizes)
    times = np.zeros((n_draws, n_units), np.int32)
    pending = np.arange(n_draws)
    while len(pending):  # A draw that repeats one row cannot be fitted, so it is made again.
        drawn = generator.integers(n_units, size=(len(pending), n_units))
        drawn += n_units * np.arange(len(pending))[:, None]
        times[pending] = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        pending = np.flatnonzero((times.max(axis=1) == n_units) & (sizes[times.argmax(1)] == 1))
    counts = np.ones((n_draws, len(units)), np.int32)
    counts[:, active] = times[:, members]
    return counts


def orders_within(
    units: Int[np.ndarray, " n"],
    active: Bool[np.ndarray, " n"],
    n_draws: int,
    generator: np.random.Generator,
) -> Int[np.ndarray, "draws n"]:
    """Orders in which rows trade places only inside their unit."""
    rows = np.flatnonzero(active)
    rows = rows[np.argsort(units[rows], kind="stable")]
    orders = _unshuffled(len(units), n_draws)
    shuffled = generator.permuted(orders[:, rows], axis=1)
    if units[rows[0]] != units[rows[-1]]:
        by_unit = np.argsort(units[shuffled], axis=1, kind="stable")
        shuffled = np.take_along_axis(shuffled, by_unit, axis=1)
    orders[:, rows] = shuffled
    return orders


def orders_between(
    units: Int[np.ndarray, " n"],
    active: Bool[np.ndarray, " n"],
    n_draws: int,
    generator: np.random.Generator,
) -> Int[np.ndarray, "draws n"]:
    """Orders in which all the rows of a unit take the first row of one other unit."""
    rows = np.flatnonzero(active)
    _, first, members = np.unique(units[rows], return_index=True, return_inverse=True)
    orders = _unshuffled(len(units), n_draws)
    orders[:, rows] = generator.permuted(orders[:, rows[first]], axis=1)[:, members]
    return orders


def _unshuffled(n: int, n_draws: int) -> Int[np.ndarray, "draws n"]:
    return np.tile(np.arange(n, dtype=np.int32), (n_draws, 1))
