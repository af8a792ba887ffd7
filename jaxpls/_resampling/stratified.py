"""Deal rows into folds so that each fold has its share of every class."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float, Int


def stratified_labels(
    codes: Int[np.ndarray, " n"],
    units: Int[np.ndarray, " n"],
    n_folds: int,
    n_repeats: int,
    random_state: np.random.RandomState,
) -> Int[np.ndarray, "repeats n"]:
    """The fold of each row in each repeat. Rows of the same unit stay together."""
    counts = np.zeros((units.max() + 1, codes.max() + 1))
    np.add.at(counts, (units, codes), 1)
    deal = _deal_in_turn if len(counts) == len(units) else _deal_where_lacking
    labels = np.empty((n_repeats, len(counts)), np.intp)
    for repeat in labels:
        order = random_state.permutation(len(counts))
        repeat[order] = deal(counts[order], n_folds)
    return labels[:, units]


def _deal_in_turn(counts: Float[np.ndarray, "units k"], n_folds: int) -> Int[np.ndarray, " units"]:
    """Single rows: one class after another, round the folds."""
    folds = np.empty(len(counts), np.intp)
    folds[np.argsort(counts.argmax(axis=1), stable=True)] = np.arange(len(counts)) % n_folds
    return folds


def _deal_where_lacking(
    counts: Float[np.ndarray, "units k"], n_folds: int
) -> Int[np.ndarray, " units"]:
    """Groups: each in turn, large ones first, to the fold that has least of its classes."""
    shares = counts / counts.sum(axis=0)
    # Sizes are compared only roughly, so that repeats differ even when no two groups tie.
    rough_size = np.floor(np.log2(counts.sum(axis=1)))
    dealt = np.zeros((n_folds, counts.shape[1]))
    folds = np.empty(len(counts), np.intp)
    for unit in np.argsort(-rough_size, stable=True):
        folds[unit] = np.lexsort((dealt.sum(axis=1), dealt @ shares[unit]))[0]
        dealt[folds[unit]] += shares[unit]
    return folds
