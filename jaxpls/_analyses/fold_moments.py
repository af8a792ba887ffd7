"""Deal a stream of rows to folds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from jaxtyping import Int

from .._inputs.batches import read_batches
from .._inputs.checks import read_count, require_memory
from .._inputs.schemes import read_random_state
from .._results.moments import Moments
from .._results.scatter import Accumulator


def fold_moments(
    batches: Iterable[Any],
    cv: int = 5,
    *,
    deal: Literal["rows", "batches"] = "rows",
    random_state: Any = 0,
) -> list[Moments]:
    """The moments of each of `cv` folds, in one pass.

    Args:
        batches: Each is (X, Y) or (X, Y, sample_weight).
        cv: The number of folds.
        deal: "rows" deals each row to a fold, in a way that does not depend on where batches end.
            "batches" never splits a batch, which suits rows that are related within batches.
        random_state: Seeds the deal.
    """
    if not hasattr(cv, "__index__") or np.ndim(cv):
        raise TypeError(
            f"cv must be a fold count for batches, not {cv!r}. For other folds, build the Moments "
            "of each and call cross_validate_moments."
        )
    n_folds = read_count("cv", cv, 2)
    if deal not in ("rows", "batches"):
        raise ValueError(f'deal must be "rows" or "batches", not {deal!r}.')
    dealer = Dealer(n_folds, read_random_state(random_state))
    folds, layout = [], None
    for batch in read_batches(batches):
        layout = batch.layout
        if not folds:
            width = layout.p + layout.q
            require_memory(
                80.0 * n_folds * width**2, f"The moments of {n_folds} folds", "Use fewer folds."
            )
            folds = [Accumulator(width, n_folds) for _ in range(n_folds)]
        of_batch = dealer.deal(1) if deal == "batches" else None
        for piece in batch.pieces():
            labels = dealer.deal(len(piece[0])) if of_batch is None else of_batch
            for fold in np.unique(labels):
                chosen = labels == fold if of_batch is None else slice(None)
                folds[fold].add(*(part[chosen] for part in piece))
    if dealer.n_dealt < n_folds:
        raise ValueError(
            f"cv is {n_folds}, but can be at most {dealer.n_dealt}, the number of {deal}."
        )
    assert layout is not None
    return [Moments(fold.result(), layout) for fold in folds]


class Dealer:
    """Deals in rounds that give each fold one item, in random order, so that folds stay even."""

    def __init__(self, n_folds: int, generator: np.random.RandomState) -> None:
        self.n_folds, self.generator = n_folds, generator
        self.n_dealt = 0
        self.rest_of_round = np.empty(0, np.intp)

    def deal(self, count: int) -> Int[np.ndarray, " count"]:
        """The folds of the next `count` items."""
        n_rounds = -(-(count - len(self.rest_of_round)) // self.n_folds)
        rounds = self.generator.random_sample((n_rounds, self.n_folds)).argsort(axis=1)
        labels, self.rest_of_round = np.split(np.append(self.rest_of_round, rounds), [count])
        self.n_dealt += count
        return labels
