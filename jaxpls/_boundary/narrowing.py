"""Cross-validate wide data as n x n, where that gives the same predictions."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np

from .._operators.row_space import row_coordinates
from ..kernels._arithmetic import namespace
from .meshes import sharding_of
from .placement import Mode, device_of
from .problem import Problem
from .tables import Table


def narrowed(problem: Problem, n_fitted_components: int) -> Problem:
    """`problem` with X rotated onto its own rows, if that is exact and saves time.

    Without scaling, no fold treats one direction of X differently from another.
    """
    n, p, _ = problem.shape
    method, center, scale, _ = problem.options
    saves_time = p > 4 * n and n * p > 2**18 and n_fitted_components > n
    if not saves_time or problem.mode is Mode.TRACED or sharding_of(problem.x.values):
        return problem
    if scale or not center or not method.is_rotation_invariant or problem.has_holes:
        return problem
    if problem.dtype != np.float64:
        return problem
    values = problem.x.values
    if isinstance(values, np.ndarray) and device_of(problem.x).platform != "cpu":
        values = jnp.asarray(values.astype(problem.dtype, copy=False).view())
    coordinates = row_coordinates(values, namespace(values).asarray(problem.feature_weight))
    if coordinates is None:
        return problem
    x = Table("X", np.asarray(coordinates) if problem.mode is Mode.HOST else coordinates)
    return replace(problem, x=x, feature_weight=np.ones(n))
