"""Stacks of folds, built on the host from labels or from index pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from .._operators.dataset import Fold


class Splits(NamedTuple):
    folds: Fold
    n_covering: int
    """So many leading folds remove every row exactly once between them. Zero if none do."""


def no_split() -> Splits:
    """One fold that trains on every row: an ordinary fit."""
    no_rows = np.zeros((1, 0), np.int32)
    return Splits(Fold(np.zeros(1, np.int32), no_rows, no_rows.astype(bool), no_rows, no_rows), 0)


def resubstitution(n: int) -> Splits:
    """One fold that trains on every row, and is tested on them too."""
    every_row = np.arange(n, dtype=np.int32)[None]
    return Splits(no_split().folds._replace(held=every_row, is_held=every_row >= 0), 0)


def splits_from_counts(counts: Int[np.ndarray, "draws n"]) -> Splits:
    """Folds that train on each row as often as `counts` says, and hold nothing out."""
    n_draws, n = counts.shape
    no_rows = np.zeros((n_draws, 0), np.int32)
    every_row = np.broadcast_to(np.arange(n, dtype=np.int32), counts.shape)
    numbers, amount = np.arange(n_draws, dtype=np.int32), (1 - counts).astype(np.int32)
    return Splits(Fold(numbers, no_rows, no_rows.astype(bool), every_row, amount), 0)


def shuffled_labels(
    n: int, n_folds: int, n_repeats: int, random_state: np.random.RandomState
) -> Int[np.ndarray, "repeats n"]:
    """The fold of each item in each repeat, as scikit-learn's `RepeatedKFold` deals them."""
    sizes = n // n_folds + (np.arange(n_folds) < n % n_folds)
    labels = np.empty((n_repeats, n), np.intp)
    for repeat in labels:
        repeat[random_state.permutation(n)] = np.repeat(np.arange(n_folds), sizes)
    return labels


def splits_from_labels(labels: Int[np.ndarray, "repeats n"]) -> Splits:
    """Each fold holds out the rows with its label, from 0 up, and trains on the others."""
    n_repeats, n = labels.shape
    per_repeat = int(labels.max()) + 1
    numbers = (labels + per_repeat * np.arange(n_repeats)[:, None]).ravel()
    # NumPy sorts narrow integers in linear time.
    rows = np.argsort(numbers.astype(np.min_scalar_type(numbers.max())), kind="stable") % n
    held, is_held = _pad_runs(rows, np.bincount(numbers))
    folds = Fold(
        np.arange(len(held), dtype=np.int32), held, is_held, held, is_held.astype(np.int32)
    )
    return Splits(folds, per_repeat)


def splits_from_pairs(pairs: Sequence[tuple[np.ndarray, np.ndarray]], n: int) -> Splits:
    """Any (train, test) indices. A row counts in training as often as it is listed."""
    removed, amounts = [], []
    for train, _ in pairs:
        amount = 1 - np.bincount(train, minlength=n)
        removed.append(np.flatnonzero(amount))
        amounts.append(amount[removed[-1]])
    held, is_held = _pad([test for _, test in pairs])
    numbers = np.arange(len(pairs), dtype=np.int32)
    folds = Fold(numbers, held, is_held, _pad(removed)[0], _pad(amounts)[0])

    leading = int(np.searchsorted(np.cumsum([len(rows) for rows in removed]), n)) + 1
    times = np.bincount(np.concatenate(removed[:leading]), np.concatenate(amounts[:leading]), n)
    return Splits(folds, leading if np.all(times == 1) else 0)


def _pad(runs: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return _pad_runs(np.concatenate(runs), np.array([len(run) for run in runs]))


def _pad_runs(values: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay consecutive runs of `values` out as rows, padded with zeros, and say which are real."""
    is_real = np.arange(lengths.max()) < lengths[:, None]
    padded = np.zeros(is_real.shape, np.int32)
    padded[is_real] = values
    return padded, is_real
