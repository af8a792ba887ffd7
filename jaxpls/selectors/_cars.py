"""Competitive adaptive reweighted sampling."""

from dataclasses import dataclass

import numpy as np

from .._backend.progress import with_progress
from .._inputs.checks import read_count
from ._base import Mask, Search, Selector, largest, require_share


@dataclass(frozen=True)
class CARS(Selector):
    """Competitive adaptive reweighted sampling: columns survive by the size of their coefficients.

    Each run fits the survivors on a random set of rows. It keeps the largest coefficients, of a
    number that falls exponentially from p to 2, and then those that come up in p draws with odds
    by their size. The run with the lowest loss wins. Li, Liang, Xu and Cao (2009), Anal. Chim.
    Acta 648, 77-84.
    """

    n_runs: int = 50
    """How many runs. Their models have the count that is best for all columns."""
    share: float = 0.8
    """The share of the rows that each run fits on."""

    def __post_init__(self) -> None:
        read_count("n_runs", self.n_runs, 2)
        require_share("share", self.share)

    def select(self, search: Search) -> Mask:
        mask, draws = search.available, search.draw_rows(self.n_runs, self.share)
        p, count, path = int(mask.sum()), search.best_count(mask), []
        sizes = np.geomspace(p, min(p, 2), self.n_runs).round().astype(int)
        for rows, size in with_progress(zip(draws, sizes, strict=True), self.n_runs):
            # The length for each column, without squares that could overflow.
            weight = np.hypot.reduce(abs(search.coefficients(mask, count, rows[None])[0]), axis=1)
            odds = np.where(largest(weight, mask, size), weight, 0).astype(np.float64)
            if odds.any():  # Otherwise Y is constant on these rows, and they say nothing.
                mask = odds > 0
                mask[odds > 0] = search.generator.multinomial(p, odds[mask] / odds.sum()) > 0
            if not path or (mask != path[-1]).any():
                path.append(mask)
        return search.best(path)
