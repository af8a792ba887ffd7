"""Read the `cv`, `n_repeats`, `groups` and `random_state` arguments into folds."""

from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from jaxtyping import Int

from .._resampling.folds import Splits, shuffled_labels, splits_from_labels, splits_from_pairs
from .checks import is_traced, read_count, require_memory, require_same_rows
from .problem import Problem
from .tables import Table


def is_fold_count(cv: Any) -> bool:
    return isinstance(cv, Number) or getattr(cv, "shape", None) == ()


def read_random_state(random_state: Any) -> np.random.RandomState:
    if isinstance(random_state, np.random.RandomState):
        return random_state
    if isinstance(random_state, np.random.Generator):
        return np.random.RandomState(random_state.bit_generator)
    if random_state is not None:
        random_state = read_count("random_state", random_state, 0, 2**32 - 1, "the largest seed")
    return np.random.RandomState(random_state)


def read_splits(
    problem: Problem, cv: Any, n_repeats: Any, groups: Any, random_state: Any
) -> Splits:
    if is_traced(cv, groups):
        raise TypeError("cv and groups set array shapes, so they cannot be traced.")
    n = problem.shape[0]
    n_repeats = read_count("n_repeats", n_repeats, 1)
    units = np.arange(n) if groups is None else read_labels("groups", groups, problem.x)[1]
    if is_fold_count(cv):
        n_units, kind = int(units.max()) + 1, "rows" if groups is None else "groups"
        n_folds = read_count("cv", cv, 2, n_units, f"the number of {kind}")
        require_memory(40.0 * n * n_repeats, "The folds", "Lower n_repeats.")
        labels = shuffled_labels(n_units, n_folds, n_repeats, read_random_state(random_state))
        splits = splits_from_labels(labels[:, units])
    elif n_repeats > 1:
        raise ValueError("n_repeats needs cv to be a fold count: other folds would not change.")
    elif isinstance(cv, str):
        if cv != "loo":
            raise ValueError(f'cv must be a fold count, "loo", labels or splits, not {cv!r}.')
        splits = splits_from_labels(units[None])
    else:
        splits = _read_given_splits(problem, cv, groups, units)
    _require_training_rows(splits, problem)
    return splits


def read_labels(name: str, data: Any, x: Table) -> tuple[np.ndarray, Int[np.ndarray, " n"]]:
    """The distinct labels in sorted order, and each row's position among them."""
    series = nw.from_native(data, series_only=True, pass_through=True)
    is_series = isinstance(series, nw.Series)
    labels = np.asarray(data.tolist() if hasattr(data, "__dlpack__") else data)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"{name} needs one label for each row, not shape {labels.shape}.")
    table = Table(name, labels, index=nw.maybe_get_index(series) if is_series else None)
    require_same_rows(x, table)
    if is_series:
        absent = series.is_null().to_numpy()
        absent = absent if absent.any() else labels != labels
    else:
        cells = np.asarray(data, object).ravel() if isinstance(data, list | tuple) else labels
        absent = (cells != cells) | (
            np.equal(cells, np.array(None)) if cells.dtype == object else False
        )
    if absent.any():
        raise ValueError(f"{name} has no label at {table.cell([int(absent.argmax())])}.")
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError:
        raise TypeError(f"{name} mixes types of label, such as text and numbers.") from None


def _read_given_splits(problem: Problem, cv: Any, groups: Any, units: np.ndarray) -> Splits:
    n = problem.shape[0]
    if hasattr(cv, "split") and hasattr(cv, "get_n_splits"):
        y = None if is_traced(problem.y.values) else np.asarray(problem.y.values)
        cv = cv.split(np.empty((n, 0)), y[:, 0] if y is not None and y.shape[1] == 1 else y, groups)
    if not hasattr(cv, "__iter__"):
        raise TypeError(f'cv must be a fold count, "loo", labels or splits, not {cv!r}.')
    if not hasattr(cv, "shape"):
        cv = list(cv)
        if not cv:
            raise ValueError("cv has no folds. A generator can be used only once.")
    if isinstance(cv, list) and isinstance(cv[0], tuple | list | np.ndarray):
        pairs = [_read_pair(number, pair, units) for number, pair in enumerate(cv)]
        return splits_from_pairs(pairs, n)
    labels = read_labels("cv", cv, problem.x)[1]
    fold_of_unit = np.empty(n, labels.dtype)
    fold_of_unit[units] = labels
    if (split := fold_of_unit[units] != labels).any():
        raise ValueError(f"cv splits the group of row {split.argmax()} between folds.")
    return splits_from_labels(labels[None])


def _read_pair(number: int, pair: Any, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n = len(units)
    if len(pair) != 2:
        raise ValueError(f"Fold {number} of cv must be a (train, test) pair of row indices.")

    def rows(side: str, given: Any) -> np.ndarray:
        indices = np.asarray(given)
        if indices.dtype == bool and indices.shape == (n,):
            indices = np.flatnonzero(indices)
        if not indices.size:
            raise ValueError(f"Fold {number} of cv has no {side} rows.")
        if indices.ndim != 1 or indices.dtype.kind not in "iu":
            raise TypeError(f"Fold {number} of cv needs a list of integers as its {side} rows.")
        if len(outside := indices[(indices < -n) | (indices >= n)]):
            raise ValueError(f"Fold {number} of cv names row {outside[0]}, but X has {n} rows.")
        return indices.astype(np.intp) % n

    train, test = rows("training", pair[0]), rows("test", pair[1])
    if (leaked := np.isin(units[test], units[train], kind="table")).any():
        raise ValueError(
            f"Fold {number} of cv tests on row {test[leaked][0]}, "
            "and trains on that row or its group."
        )
    return train, test


def _require_training_rows(splits: Splits, problem: Problem) -> None:
    weight = problem.sample_weight
    weight = np.ones(len(weight)) if is_traced(weight) else np.asarray(weight)
    n_rows = splits.folds.training_rows(weight)
    if n_rows.min() < 2:
        raise ValueError(
            f"Fold {n_rows.argmin()} of cv leaves {n_rows.min()} training row(s) with a weight. "
            "A fit needs 2 or more."
        )
    if not weight[splits.folds.held[splits.folds.is_held]].any():
        raise ValueError("sample_weight is zero for every row that cv holds out.")
