"""Arguments that several of the inference functions take."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from .._backend.arrays import AnyArray, is_traced
from .._resampling.likeness import units_within
from .problem import Problem
from .schemes import read_labels

_COLUMNS_COMPARED = 128
_MOST_PLAIN_FOLDS = 10  # Traced X cannot be looked at. More labels than this are then replicates.


def read_confidence(confidence: Any, dtype: np.dtype) -> Float[AnyArray, ""]:
    level = confidence if is_traced(confidence) else np.asarray(confidence)
    if level.ndim or level.dtype.kind not in "fiu":
        raise TypeError(f"confidence must be one number, not {confidence!r}.")
    if is_traced(level):
        return jnp.where((level > 0) & (level < 1), level.astype(dtype), np.nan)
    if not 0 < level < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence}.")
    if not 0 < level.astype(dtype) < 1:
        raise ValueError(f"A confidence of {confidence} is too near 0 or 1 for {dtype} data.")
    return level.astype(dtype)


def read_units(problem: Problem, groups: Any, cv: Any = None) -> Int[np.ndarray, " n"]:
    """Each row's unit, numbered from 0. Units are independent, and the rows of one need not be.

    They are the `groups`, if those are given. Otherwise X says what fold labels in `cv` hold
    together: a label is one unit if its rows are alike, as replicates and batches are, or several
    if it holds several sets of replicates. Labels that only deal the rows out, such as
    `arange(n) % 5`, leave every row its own unit, as any other `cv` does.

    Whatever counts or resamples evidence does so in units. A test shuffles or flips whole units,
    a standard error sums each unit's terms before it squares them, the sample size of a limit is
    the number of units that have a weight, and inner folds take the units as their groups.
    """
    if is_traced(groups):
        raise TypeError("groups set array shapes, so they cannot be traced.")
    if groups is not None:
        return read_labels("groups", groups, problem.x)[1]
    if is_fold_labels(cv):
        return _units_of_labels(problem, read_labels("cv", cv, problem.x)[1])
    return np.arange(problem.shape[0])


def is_fold_labels(cv: Any) -> bool:
    if isinstance(cv, list | tuple):
        return bool(cv) and not isinstance(cv[0], tuple | list | np.ndarray)
    return bool(getattr(cv, "shape", ())) and not is_traced(cv)


def _units_of_labels(problem: Problem, labels: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """Y has no say, so the answer is the same for every order of Y."""
    n = len(labels)
    if is_traced(problem.x.values):
        return labels if labels.max() >= _MOST_PLAIN_FOLDS else np.arange(n)
    rows, columns = np.flatnonzero(active_rows(problem)), np.flatnonzero(problem.columns_in_use)
    columns = columns[:: len(columns) // _COLUMNS_COMPARED + 1]
    found = units_within(np.asarray(problem.x.values)[np.ix_(rows, columns)], labels[rows])
    if len(np.unique(found)) == len(rows):
        return np.arange(n)
    units = n + labels  # Rows without weight stay apart from the others, and within their folds.
    units[rows] = found
    return np.unique(units, return_inverse=True)[1]


def active_rows(problem: Problem) -> Bool[np.ndarray, " n"]:
    """The rows with a weight. If the weights are traced, all rows count as having one."""
    weight = problem.sample_weight
    return np.ones(len(weight), bool) if is_traced(weight) else np.asarray(weight) > 0
