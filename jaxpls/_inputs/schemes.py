"""Read the `cv`, `n_repeats`, `groups` and `random_state` arguments into folds.

A unit is what no fold may split: a group, or a row where there are no groups.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, islice
from numbers import Number
from typing import Any, TypeAlias

import jax.core
import jax.numpy as jnp
import narwhals.stable.v2 as nw
import numpy as np
from jaxtyping import Bool, Int, Shaped

from .._backend.arrays import is_traced, known_or_ones
from .._resampling.bands import Bands, as_bands
from .._resampling.folds import bands_from_labels, bands_from_pairs, folds_from_key, shuffled_labels
from .._resampling.stratified import stratified_labels
from .._routes.resample import Resample
from .checks import read_count, require_memory, require_same_rows
from .problem import Problem
from .tables import Table, as_narwhals, index_of

Codes: TypeAlias = Int[np.ndarray, " n"]
"""For each row, the number of its label, counting from 0."""
Rows: TypeAlias = Int[np.ndarray, " _"]

_SCHEMES = 'cv must be a fold count, "loo", labels or splits'
_BYTES_PER_DEALT_ROW = 40.0
_BYTES_PER_PADDED_CELL = 24.0
_MOST_REMEMBERED_ROWS = 2**16
_DEFAULT_REPEATS = 10


def is_fold_count(cv: Any) -> bool:
    return isinstance(cv, Number) or getattr(cv, "shape", None) == ()


def default_repeats(cv: Any, n_repeats: int | None) -> int:
    """Selection repeats a fold count's folds, unless it is told otherwise."""
    if n_repeats is None:
        return _DEFAULT_REPEATS if is_fold_count(cv) else 1
    return n_repeats


def is_key(random_state: Any) -> bool:
    """Whether it is one of JAX's random keys, typed or as `jax.random.PRNGKey` makes them."""
    if not isinstance(random_state, jax.Array):
        return False
    return random_state.shape == (2,) or jnp.issubdtype(random_state.dtype, jax.dtypes.prng_key)


def read_random_state(random_state: Any) -> np.random.RandomState:
    if isinstance(random_state, np.random.RandomState):
        return random_state
    if isinstance(random_state, np.random.Generator):
        return np.random.RandomState(random_state.bit_generator)
    if is_key(random_state):
        if is_traced(random_state):
            raise TypeError(
                "A traced key redraws the folds of cross_validate and select_n_components, for "
                "rows or for groups of one size. Here, pass a key or a seed that is not traced."
            )
        with jax.core.eval_context():
            return np.random.RandomState(np.asarray(jax.random.key_data(random_state)))
    if random_state is not None:
        random_state = read_count("random_state", random_state, 0, 2**32 - 1, "the largest seed")
    return np.random.RandomState(random_state)


def read_folds(
    problem: Problem,
    cv: Any,
    n_repeats: Any,
    groups: Any,
    random_state: Any,
    classes: Codes | None = None,
) -> Resample:
    """All the folds in one stack, each padded to the widest."""
    bands = read_bands(problem, cv, n_repeats, groups, random_state, classes)
    if len(bands.stacks) > 1:
        require_memory(
            _BYTES_PER_PADDED_CELL * bands.n_padded_cells,
            f"{bands.n_folds} folds of such different sizes",
            "Pass a fold count as cv.",
        )
    return bands.as_one_stack()


def read_bands(
    problem: Problem,
    cv: Any,
    n_repeats: Any,
    groups: Any,
    random_state: Any,
    classes: Codes | None = None,
) -> Bands:
    """The folds, in memory linear in the rows. `classes` stratify a count, and go to a splitter."""
    if isinstance(cv, jax.core.Tracer) or isinstance(groups, jax.core.Tracer):
        raise TypeError("cv and groups set array shapes, so they cannot be traced.")
    n_repeats = read_count("n_repeats", n_repeats, 1)
    if groups is None:
        units, unit_name = np.arange(problem.shape[0]), "rows"
    else:
        units, unit_name = read_labels("groups", groups, problem.x)[1], "groups"

    if is_fold_count(cv):
        folds = _deal(units, unit_name, cv, n_repeats, random_state, classes)
    elif n_repeats > 1:
        raise ValueError("n_repeats needs cv to be a fold count: other folds would not change.")
    elif hasattr(cv, "get_n_splits"):
        folds = _read_given(_run_splitter(cv, problem, groups, classes), units, problem.x)
    else:
        folds = _read_given(cv, units, problem.x)
    require_weighted_rows(folds, problem)
    return folds


def read_labels(name: str, data: Any, x: Table) -> tuple[np.ndarray, Codes]:
    """The distinct labels in sorted order, and each row's position among them."""
    labels, index, is_absent = label_column(data)
    if labels.ndim != 1:
        raise ValueError(f"{name} needs one label for each row, not shape {labels.shape}.")
    table = Table(name, labels, index=index)
    require_same_rows(x, table)
    if is_absent.any():
        raise ValueError(f"{name} has no label at {table.cell([int(is_absent.argmax())])}.")
    try:
        distinct, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise TypeError(f"{name} mixes types of label, such as text and numbers.") from None
    return distinct, codes


def label_column(data: Any) -> tuple[Shaped[np.ndarray, " n"], Any, Bool[np.ndarray, " n"]]:
    """The labels, their pandas index if they have one, and which are absent."""
    column = as_narwhals("The labels", data)
    if isinstance(column, nw.DataFrame) and column.shape[1] == 1:
        column = column[:, 0]
    if isinstance(column, nw.Series):
        labels, is_null = np.asarray(column.to_native()), column.is_null().to_numpy()
        # Comparing with a null would raise, and polars does not count NaN as one.
        return labels, nw.maybe_get_index(column), is_null if is_null.any() else labels != labels

    labels = _label_array(_with_none_for_na(data))
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    is_none = labels == np.array(None) if labels.dtype == object else False
    return labels, None, (labels != labels) | is_none


def _with_none_for_na(labels: Any) -> Any:
    """Outside a series, pandas's NA is known by `NA == NA` being NA, which has no truth value."""
    is_objects = type(labels) is np.ndarray and labels.dtype == object and labels.ndim == 1
    if not (is_objects or isinstance(labels, list | tuple)):
        return labels
    is_na = [not isinstance(cell, bool | np.bool_) and (cell == cell) is cell for cell in labels]
    return (
        [None if na else c for c, na in zip(labels, is_na, strict=True)] if any(is_na) else labels
    )


def _label_array(data: Any) -> np.ndarray:
    if type(data) is np.ndarray:
        return data
    # A list works for tensors on any device, and has None for a masked cell.
    items = data.tolist() if hasattr(data, "__dlpack__") else data
    labels = np.asarray(items)
    if labels.dtype.kind != "U":
        return labels
    # Beside text, NumPy turns numbers and NaN into text too.
    cells = np.asarray(items, object)
    return labels if all(isinstance(cell, str) for cell in cells.flat) else cells


def _deal(
    units: Codes, unit_name: str, cv: Any, n_repeats: int, random_state: Any, classes: Codes | None
) -> Bands:
    n, n_units = len(units), int(units.max()) + 1
    n_folds = read_count("cv", cv, 2, n_units, f"the number of {unit_name}")
    require_memory(_BYTES_PER_DEALT_ROW * n * n_repeats, "The folds", "Lower n_repeats.")
    if classes is not None:
        generator = read_random_state(random_state)
        return bands_from_labels(stratified_labels(classes, units, n_folds, n_repeats, generator))
    if is_key(random_state) and np.ptp(np.bincount(units)) == 0:
        return as_bands(folds_from_key(units, n_folds, n_repeats, random_state))
    if unit_name == "rows" and type(random_state) is int and n * n_repeats <= _MOST_REMEMBERED_ROWS:
        return _deal_rows(n, n_folds, n_repeats, random_state)
    labels = shuffled_labels(n_units, n_folds, n_repeats, read_random_state(random_state))
    return bands_from_labels(labels[:, units])


@lru_cache(maxsize=8)
def _deal_rows(n: int, n_folds: int, n_repeats: int, seed: int) -> Bands:
    """Seeding a generator takes as long as a small fit, and loops ask for the same folds."""
    return bands_from_labels(shuffled_labels(n, n_folds, n_repeats, read_random_state(seed)))


def _run_splitter(splitter: Any, problem: Problem, groups: Any, classes: Codes | None) -> Iterable:
    """The pairs of a scikit-learn splitter, which sees X and Y unless they are traced."""
    x, y = problem.x.values, problem.y.values if classes is None else classes
    x = np.empty((len(x), 0)) if is_traced(x) else np.asarray(x)
    y = None if is_traced(y) else np.asarray(y).squeeze()
    return splitter.split(x, y, groups)


def _read_given(cv: Any, units: Codes, x: Table) -> Bands:
    if isinstance(cv, str):
        if cv != "loo":
            raise ValueError(f"{_SCHEMES}, not {cv!r}.")
        return bands_from_labels(units[None])
    if hasattr(cv, "shape"):
        return _read_fold_labels(cv, units, x)
    if not isinstance(cv, Iterable):
        raise TypeError(f"{_SCHEMES}, not {cv!r}.")

    rest = iter(cv)
    if not (first := list(islice(rest, 1))):
        raise ValueError("cv has no folds. A generator can be used only once.")
    items = chain(first, rest)
    if not isinstance(first[0], tuple | list | np.ndarray):
        return _read_fold_labels(list(items), units, x)
    pairs = (
        _read_pair(f"Fold {number} of cv", pair, units, x) for number, pair in enumerate(items)
    )
    return bands_from_pairs(pairs, len(units))


def _read_fold_labels(cv: Any, units: Codes, x: Table) -> Bands:
    fold_of_row = read_labels("cv", cv, x)[1]
    fold_of_unit = np.empty_like(fold_of_row)
    fold_of_unit[units] = fold_of_row
    if (is_split := fold_of_unit[units] != fold_of_row).any():
        raise ValueError(f"cv splits the group of row {is_split.argmax()} between folds.")
    return bands_from_labels(fold_of_row[None])


def _read_pair(fold: str, pair: Any, units: Codes, x: Table) -> tuple[Rows, Rows]:
    if len(pair) != 2:
        raise ValueError(f"{fold} must be a (train, test) pair of row indices.")
    train = _read_rows(fold, "training", pair[0], x)
    test = _read_rows(fold, "test", pair[1], x)
    if len(leaked := test[np.isin(units[test], units[train], kind="table")]):
        raise ValueError(f"{fold} tests on row {leaked[0]}, and trains on that row or its group.")
    return train, test


def _read_rows(fold: str, side: str, given: Any, x: Table) -> Rows:
    """Row numbers from 0 up, given as a mask or as indices that may count from the end."""
    rows, n = np.asarray(given), len(x.values)
    if rows.dtype == bool and rows.shape == (n,):
        require_same_rows(x, Table("cv", rows, index=index_of(given)))
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise ValueError(f"{fold} has no {side} rows.")
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise TypeError(f"{fold} needs a list of integers as its {side} rows.")
    if len(outside := rows[(rows < -n) | (rows >= n)]):
        raise ValueError(f"{fold} names row {outside[0]}, but X has {n} rows.")
    return rows.astype(np.intp) % n


def require_weighted_rows(folds: Resample | Bands, problem: Problem) -> None:
    stacks, order = as_bands(folds)
    n_rows = np.concatenate([problem.count_training(stack) for stack in stacks])[order]
    if n_rows.min() < 2:
        raise ValueError(
            f"Fold {n_rows.argmin()} of cv leaves {n_rows.min()} training row(s) with a weight. "
            "A fit needs 2 or more."
        )
    weight = known_or_ones(problem.sample_weight)
    if not is_traced(stacks) and not any(stack.held.weights(weight).any() for stack in stacks):
        raise ValueError("sample_weight is zero for every row that cv holds out.")
