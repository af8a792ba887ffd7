"""Random resamples and reorderings of rows, drawn on the host.

`units` numbers the groups from 0. Rows that are not `active` have no weight and take no part.
"""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool, Int

from .._backend.chunks import even_size

_MOST_NUMBERS = 2**24
_ENOUGH_TO_DIFFER = 16  # Nearly every draw shows two kinds among so many of its units.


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
    classes: Int[np.ndarray, " n"] | None = None,
) -> Int[np.ndarray, "draws n"]:
    """How often each row occurs when the units are drawn with replacement."""
    members = np.unique(units[active], return_inverse=True)[1]
    n_units = members.max() + 1
    kinds = np.flatnonzero(active) if classes is None else classes[active]
    lowest, highest = np.full(n_units, kinds.max()), np.zeros(n_units, int)
    np.minimum.at(lowest, members, kinds)
    np.maximum.at(highest, members, kinds)
    times = np.zeros((n_draws, n_units), np.int32)
    pending = np.arange(n_draws)
    while len(pending):  # A draw of one row or one class cannot be fitted, so it is made again.
        drawn = generator.integers(n_units, size=(len(pending), n_units))
        has_one_kind = np.ones(len(pending), bool)
        for some in drawn[:, :_ENOUGH_TO_DIFFER], drawn:
            some = some[has_one_kind]
            has_one_kind[has_one_kind] = lowest[some].min(axis=1) == highest[some].max(axis=1)
        drawn += n_units * np.arange(len(pending))[:, None]
        times[pending] = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        pending = pending[has_one_kind]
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


def orders_traded(
    units: Int[np.ndarray, " n"],
    active: Bool[np.ndarray, " n"],
    n_draws: int,
    generator: np.random.Generator,
    across_sizes: bool,
) -> Int[np.ndarray, "draws n"]:
    """Orders in which each unit takes the rows of one unit, shuffled.

    That unit is of its own size, unless `across_sizes`. Rows are then dropped or repeated to fit.
    """
    rows = np.flatnonzero(active)
    rows = rows[np.argsort(units[rows], kind="stable")]
    sizes = np.unique(units[rows], return_counts=True)[1]
    starts, members = sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)
    markets = 0 * sizes if across_sizes else sizes
    donors = orders_within(markets, sizes > 0, n_draws, generator)[:, members]
    places = starts[donors] + (np.arange(len(rows)) - starts[members]) % sizes[donors]
    orders = orders_within(units, active, n_draws, generator)
    orders[:, rows] = np.take_along_axis(orders[:, rows], places, axis=1)
    return orders


def _unshuffled(n: int, n_draws: int) -> Int[np.ndarray, "draws n"]:
    return np.tile(np.arange(n, dtype=np.int32), (n_draws, 1))
