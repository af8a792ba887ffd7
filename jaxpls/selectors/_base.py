"""What a selector is, and what it may ask of the data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from numbers import Real
from typing import TypeAlias

import numpy as np
from jaxtyping import Bool, Float, Int

from .._results.model import PLSModel
from .._results.rules import first_lowest

Mask: TypeAlias = Bool[np.ndarray, " p"]
Masks: TypeAlias = Bool[np.ndarray, "subsets p"] | Sequence[Mask]


class Search(ABC):
    """The rows that a selector may learn from. Inside an outer fold, its training rows alone.

    A mask has an entry for each column that the steps leave.
    """

    available: Mask
    """The columns to choose from: those whose `feature_weight` is above zero."""
    generator: np.random.Generator
    """The source of random numbers, seeded by `random_state`."""

    @abstractmethod
    def loss(self, masks: Masks) -> Float[np.ndarray, "subsets counts"]:
        """The cross-validated loss of each subset with 0, 1, 2, ... components, as one batch."""

    @abstractmethod
    def fit(self, mask: Mask, n_components: int) -> PLSModel:
        """The model of the columns in `mask`. Its members have entries for those alone."""

    @abstractmethod
    def draw_rows(self, n_draws: int, share: float) -> Bool[np.ndarray, "draws n"]:
        """Random sets of rows, each a `share` of them, without replacement. Groups stay whole."""

    @abstractmethod
    def coefficients(
        self, mask: Mask, n_components: int, rows: Bool[np.ndarray, "draws n"]
    ) -> Float[np.ndarray, "draws p q"]:
        """Those of scaled X for scaled Y on each set of `rows`, and zero outside `mask`."""

    def loss_of_changes(
        self, mask: Mask, changes: Bool[np.ndarray, "subsets p"]
    ) -> Float[np.ndarray, "subsets counts"]:
        """`loss(mask ^ changes)`, which is quicker where each change flips only a few columns."""
        return self.loss(mask ^ changes)

    def best_count(self, mask: Mask) -> int:
        """The component count with the lowest loss, from 1 up."""
        return 1 + int(first_lowest(self.loss([mask])[0, 1:]))

    def best(self, masks: Masks, losses: Sequence[float] | None = None) -> Mask:
        """The subset with the lowest loss. Ties go to the fewer columns."""
        order = np.argsort(np.sum(masks, axis=1), stable=True)
        loss = at_best_count(self.loss(masks)) if losses is None else np.array(losses)
        return masks[int(order[first_lowest(loss[order])])]


class Selector(ABC):
    """A way to choose variables. To add one, subclass this and write `select`."""

    @abstractmethod
    def select(self, search: Search) -> Mask:
        """The columns to keep."""


def at_best_count(loss: Float[np.ndarray, "subsets counts"]) -> Float[np.ndarray, " subsets"]:
    """With no component all subsets are alike, so that count has no say."""
    return loss[:, 1:].min(axis=1)


def largest(importance: Float[np.ndarray, " p"], among: Mask, count: int) -> Mask:
    """The `count` most important of the columns `among`. Ties go to the earlier."""
    columns, mask = np.flatnonzero(among), np.zeros_like(among)
    mask[columns[np.argsort(-importance[columns], stable=True)[:count]]] = True
    return mask


def shrinking_sizes(start: int, step: float) -> Int[np.ndarray, " steps"]:
    """From `start` down to 1, each time less the share `step`, and less one at the least."""
    sizes = [start]
    while sizes[-1] > 1:
        sizes.append(sizes[-1] - max(int(step * sizes[-1]), 1))
    return np.array(sizes)


def require_share(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 < value < 1):
        raise ValueError(f"{name} must lie between 0 and 1, not {value!r}.")


def require_one_of(name: str, value: str, allowed: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
