"""Monte Carlo uninformative variable elimination."""

from dataclasses import dataclass

import numpy as np

from .._backend.arrays import safe_divide
from .._inputs.checks import read_count
from ._base import Mask, Search, Selector, largest, require_share, shrinking_sizes


@dataclass(frozen=True)
class UVE(Selector):
    """Monte Carlo uninformative variable elimination: keep the columns with stable coefficients.

    A column's stability is the mean of its coefficient over random sets of rows, divided by the
    standard deviation. As many of the most stable are kept as give the lowest loss. With several
    targets, a column counts where it is most stable. Cai, Li and Shao (2008), Chemom. Intell. Lab.
    Syst. 90, 188-194.
    """

    n_draws: int = 100
    """How many models to fit. They have the count that is best for all columns."""
    share: float = 0.8
    """The share of the rows that each is fitted on."""
    step: float = 0.1
    """Each number of columns that is tried is less than the one before by this share."""

    def __post_init__(self) -> None:
        read_count("n_draws", self.n_draws, 2)
        require_share("share", self.share)
        require_share("step", self.step)

    def select(self, search: Search) -> Mask:
        mask, rows = search.available, search.draw_rows(self.n_draws, self.share)
        coef = search.coefficients(mask, search.best_count(mask), rows)
        mean, sd = abs(coef.mean(axis=0)), coef.std(axis=0, ddof=1)
        # A coefficient that never moves is as stable as can be, unless it is zero.
        stability = np.where((sd == 0) & (mean > 0), np.inf, safe_divide(mean, sd)).max(axis=1)
        sizes = shrinking_sizes(int(mask.sum()), self.step)
        return search.best([largest(stability, mask, size) for size in sizes])
