"""Stacks of folds, built on the host from labels or from index pairs."""

from collections.abc import Sequence
from contextlib import nullcontext

import jax
import jax.core
import numpy as np
from jaxtyping import Int

from .._backend.arrays import is_traced
from .._routes.resample import Resample, Rows, stack_of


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
    n_repeats, n = labels.shape
    per_repeat = int(labels.max()) + 1
    numbers = (labels + per_repeat * np.arange(n_repeats)[:, None]).ravel()
    # NumPy sorts narrow integers in linear time.
    rows = numbers.astype(np.min_scalar_type(per_repeat * n_repeats)).argsort(kind="stable") % n
    held = _pad_runs(rows, np.bincount(numbers))
    return stack_of(len(held.is_real), held=held, left_out=held)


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


def folds_from_pairs(pairs: Sequence[tuple[np.ndarray, np.ndarray]], n: int) -> Resample:
    """Any (train, test) indices. A row counts in training as often as it is listed."""
    left_out, has_repeats = [], False
    for train, _ in pairs:
        times = np.bincount(train, minlength=n)
        left_out.append(np.flatnonzero(times == 0))
        has_repeats |= times.max() > 1
    folds = stack_of(len(pairs), held=_pad([test for _, test in pairs]), left_out=_pad(left_out))
    if not has_repeats:
        return folds
    times = np.stack([np.bincount(train, minlength=n) for train, _ in pairs])
    return folds._replace(row_weight=np.maximum(times, 1).astype(np.int32))


def _pad(runs: Sequence[np.ndarray]) -> Rows:
    return _pad_runs(np.concatenate(runs), np.array([len(run) for run in runs]))


def _pad_runs(values: np.ndarray, lengths: np.ndarray) -> Rows:
    """Lay consecutive runs of `values` out as rows, padded with zeros."""
    is_real = np.arange(lengths.max()) < lengths[:, None]
    padded = np.zeros(is_real.shape, np.int32)
    padded[is_real] = values
    return Rows(padded, is_real)
