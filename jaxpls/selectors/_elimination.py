"""Backward elimination by a model's own measure of importance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float

from .._backend.progress import with_progress
from .._results.model import PLSModel
from .._results.rules import first_lowest
from ._base import Mask, Search, Selector, largest, require_one_of, require_share, shrinking_sizes


@dataclass(frozen=True)
class Elimination(Selector):
    """Backward elimination: fit with the best count, drop the least important columns, repeat.

    It goes on until one column is left, and keeps the subset with the lowest loss on the way.
    Mehmood et al. (2012), Chemom. Intell. Lab. Syst. 118, 62-69, review it and its measures.
    """

    by: Literal["vip", "coef", "selectivity_ratio"] = "vip"
    """The measure. Coefficients are those of scaled X. Several targets give a Euclidean norm."""
    step: float = 0.1
    """The share of the remaining columns that each round drops."""

    def __post_init__(self) -> None:
        require_one_of("by", self.by, ("vip", "coef", "selectivity_ratio"))
        require_share("step", self.step)

    def select(self, search: Search) -> Mask:
        path, curves = [search.available], [search.loss([search.available])[0, 1:]]
        sizes = shrinking_sizes(int(search.available.sum()), self.step)[1:]
        for size in with_progress(sizes, len(sizes)):
            mask, importance = path[-1], np.zeros(len(search.available))
            importance[mask] = self._importance(search.fit(mask, 1 + int(first_lowest(curves[-1]))))
            path.append(largest(importance, mask, size))
            curves.append(search.loss(path[-1:])[0, 1:])
        return search.best(path, [curve.min() for curve in curves])

    def _importance(self, model: PLSModel) -> Float[np.ndarray, " kept"]:
        values = np.asarray(getattr(model, self.by))
        values = values.reshape(len(values), -1)
        if self.by == "coef":
            values = np.asarray(model.estimates.scaled(values))
        return np.linalg.norm(values, axis=1)
