"""Arguments that several of the inference functions take."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from .._backend.arrays import AnyArray, is_traced
from .problem import Problem
from .schemes import read_labels


def read_confidence(confidence: Any, dtype: np.dtype) -> Float[AnyArray, ""]:
    level = confidence if is_traced(confidence) else np.asarray(confidence)
    if level.ndim or level.dtype.kind not in "fiu":
        raise TypeError(f"confidence must be one number, not {confidence!r}.")
    if is_traced(level):
        return jnp.where((level > 0) & (level < 1), level.astype(dtype), np.nan)
    if not 0 < level < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence}.")
    return level.astype(dtype)


def read_units(problem: Problem, groups: Any) -> Int[np.ndarray, " n"]:
    """Each row's group, numbered from 0. Without `groups`, every row is its own."""
    if is_traced(groups):
        raise TypeError("groups set array shapes, so they cannot be traced.")
    if groups is None:
        return np.arange(problem.shape[0])
    return read_labels("groups", groups, problem.x)[1]


def active_rows(problem: Problem) -> Bool[np.ndarray, " n"]:
    """The rows with a weight. If the weights are traced, all rows count as having one."""
    weight = problem.sample_weight
    return np.ones(len(weight), bool) if is_traced(weight) else np.asarray(weight) > 0
