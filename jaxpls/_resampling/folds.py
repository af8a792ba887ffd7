"""Stacks of folds, built on the host from labels or from index pairs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import nullcontext

import jax
import jax.core
import numpy as np
from jaxtyping import Int

from .._backend.arrays import is_traced
from .._routes.resample import Resample, Rows, stack_of
from .bands import Bands, Runs, in_bands, one_stack


def resubstitution(n: int) -> Resample:
    """One fold that trains on every row, and is tested on them too."""
    return stack_of(1, held=Rows(np.arange(n, dtype=np.int32)[None], np.ones((1, n), bool)))


def shuffled_labels(
    n: int, n_folds: int, n_repeats: int, random_state: np.random.RandomState
) -> Int[np.ndarray, "repeats n"]:
    """The fold of each item in each repeat, as scikit-learn's `RepeatedKFold` deals them."""
    sizes = n // n_folds + (np.arange(n_folds) < n % n_folds)
    labels, in_order = np.empty((n_repeats, n), np.intp), np.arange(n_folds).repeat(sizes)
    for repeat in labels:
        repeat[random_state.permutation(n)] = in_order
    return labels


def folds_from_labels(labels: Int[np.ndarray, "repeats n"]) -> Resample:
    """Each fold holds out the rows with its label, from 0 up, and trains on the others."""
    held = _runs_of_labels(labels)
    return one_stack(held, held)


def bands_from_labels(labels: Int[np.ndarray, "repeats n"]) -> Bands:
    held = _runs_of_labels(labels)
    return in_bands(held, held)


def _runs_of_labels(labels: Int[np.ndarray, "repeats n"]) -> Runs:
    n_repeats, n = labels.shape
    per_repeat = int(labels.max()) + 1
    numbers = (labels + per_repeat * np.arange(n_repeats)[:, None]).ravel()
    # NumPy sorts narrow integers in linear time.
    rows = numbers.astype(np.min_scalar_type(per_repeat * n_repeats)).argsort(kind="stable") % n
    return Runs(rows, np.bincount(numbers))


def folds_from_key(
    units: Int[np.ndarray, " n"], n_folds: int, n_repeats: int, key: jax.Array
) -> Resample:
    """Folds dealt by JAX, so that the key may be traced. The units must be of one size."""
    members = units.argsort(kind="stable").reshape(units.max() + 1, -1).astype(np.int32)
    places = folds_from_labels(
        np.arange(len(members)).repeat(members.shape[1])[None] % n_folds
    ).held
    with nullcontext() if is_traced(key) else jax.core.eval_context():
        keys = jax.random.split(key, n_repeats)
        orders = jax.vmap(lambda key: jax.random.permutation(key, members))(keys)
    orders = orders if is_traced(orders) else np.asarray(orders)
    numbers = orders.reshape(n_repeats, -1)[:, places.numbers].reshape(n_repeats * n_folds, -1)
    held = Rows(numbers, np.tile(places.is_real, (n_repeats, 1)))
    return stack_of(len(numbers), held=held, left_out=held)


def bands_from_pairs(pairs: Iterable[tuple[np.ndarray, np.ndarray]], n: int) -> Bands:
    """Any (train, test) indices. A row counts in training as often as it is listed."""
    held, left_out, repeated = [], [], {}
    for fold, (train, test) in enumerate(pairs):  # The training rows are too many to keep.
        times = np.bincount(train, minlength=n)
        held.append(test)
        left_out.append(np.flatnonzero(times == 0))
        if times.max() > 1:
            repeated[fold] = np.maximum(times, 1)
    if not repeated:
        return in_bands(_runs(held), _runs(left_out))
    row_weight = np.ones((len(held), n), np.int32)
    row_weight[list(repeated)] = list(repeated.values())
    return Bands((one_stack(_runs(held), _runs(left_out))._replace(row_weight=row_weight),))


def _runs(sets: Sequence[np.ndarray]) -> Runs:
    return Runs(np.concatenate(sets), np.array([len(rows) for rows in sets]))
