"""Forward and backward interval PLS."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._backend.progress import with_progress
from .._inputs.checks import read_count, require_memory
from .._results.rules import first_lowest
from ._base import Mask, Search, Selector, at_best_count, require_one_of


@dataclass(frozen=True)
class Intervals(Selector):
    """Interval PLS: cut the columns into `count` runs of equal width, and choose among those.

    Each step adds the interval, or removes the one, that leaves the lowest loss. The steps go on
    until all are in, or one is left, and the subset with the lowest loss on the way is kept.
    Nørgaard et al. (2000), Appl. Spectrosc. 54, 413-419; Leardi and Nørgaard (2004),
    J. Chemometrics 18, 486-497.
    """

    count: int
    """The number of intervals. Where it does not divide the columns, the first are one wider."""
    direction: Literal["forward", "backward"] = "forward"
    """Start from no interval and add, or from all and remove."""

    def __post_init__(self) -> None:
        read_count("count", self.count, 1)
        require_one_of("direction", self.direction, ("forward", "backward"))

    def select(self, search: Search) -> Mask:
        p = len(search.available)
        count = read_count("The count of intervals", self.count, 1, p, "the number of columns")
        require_memory(4.0 * count * p, f"{count} intervals", "Use fewer.")
        widths = p // count + (np.arange(count) < p % count)
        intervals = np.eye(count, dtype=bool).repeat(widths, axis=1) & search.available
        intervals = intervals[intervals.any(axis=1)]

        path, losses = [search.available], list(at_best_count(search.loss([search.available])))
        current = np.zeros(p, bool) if self.direction == "forward" else search.available
        n_steps = len(intervals) - 1
        for _ in with_progress(range(n_steps), n_steps):
            loss = at_best_count(search.loss_of_changes(current, intervals))
            best = first_lowest(loss)
            current, intervals = current ^ intervals[best], np.delete(intervals, best, axis=0)
            path.append(current)
            losses.append(loss[best])
        return search.best(path, losses)
