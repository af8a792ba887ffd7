"""Hand a problem to the engine: pad it, plan its routes, and run it now or under a trace."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from .._operators.columns import Scaling
from .._operators.dataset import Dataset, Fold
from .._operators.training_set import Route
from .._resampling.eager import Source, Target, sweep_eagerly
from .._resampling.folds import Splits
from .._resampling.sweep import Program, Settings, Summarise, sweep_traced
from . import padding, staging
from .meshes import has_split_rows, run_on_mesh, sharding_of
from .placement import Mode, device_of
from .planning import Workload, most_stacked, plan_routes
from .problem import Problem


def sweep(
    problem: Problem, summarise: Summarise, splits: Splits, n_components: int, keeps_vectors: bool
) -> PyTree:
    """Fit each fold. The stacked summaries may be padded with components and held rows."""
    device, sharding = device_of(problem.x, problem.y), sharding_of(problem.x.values)
    folds, n_rows, capacity, count = _padded(problem, splits.folds, n_components, device)
    method, center, scale, scale_y = problem.options
    (_, p, q), (n_folds, n_removed) = problem.shape, folds.amount.shape
    work = Workload(
        *(n_rows, p, q, capacity, n_folds, n_removed),
        splits.n_covering,
        keeps_vectors,
        problem.dtype,
        problem.has_holes,
        has_split_rows(problem.x.values),
        method.reads_loadings,
        method.iterates and q > 1,
        is_on_host(problem),
    )
    plan = plan_routes(work, device)
    program = Program(summarise, capacity, sharding is not None and not work.has_split_rows)
    scalings = Scaling(center, scale, problem.feature_weight), Scaling(center, scale_y, None)
    settings = Settings(method, scalings, count)
    if _is_eager(problem):
        return _run_now(problem, work, device, plan, program, settings, folds)

    problem.require_finite_x()
    most = most_stacked(work, device) if sharding is None else None
    run = partial(sweep_traced, plan, program, settings, folds=folds, most_stacked=most)
    arrays = tuple(jnp.asarray(array, problem.dtype) for array in problem.arrays)
    return run(arrays) if sharding is None else run_on_mesh(run, arrays, sharding)


def is_on_host(problem: Problem) -> bool:
    """Whether NumPy can read the data now, as it can JAX's arrays on a CPU."""
    return _is_eager(problem) and device_of(problem.x, problem.y).platform == "cpu"


def _is_eager(problem: Problem) -> bool:
    return problem.mode is not Mode.TRACED and sharding_of(problem.x.values) is None


def _padded(
    problem: Problem, folds: Fold, n_components: int, device: Any
) -> tuple[Fold, int, int, Any]:
    """The folds, the row count, the room for components, and their count if that is traced."""
    n, p, _ = problem.shape
    capacity, count = max(n_components, 1), None
    if problem.mode is not Mode.HOST:
        return folds, n, capacity, count
    on_cpu = device.platform == "cpu"
    # On a GPU, a loop of unknown length would report to the host at each step. And filling the
    # holes in held-out rows costs the cube of the capacity.
    if on_cpu and not (problem.has_holes and folds.held.size):
        capacity, count = padding.padded_components(n_components), np.int32(n_components)
    n_rows = padding.padded_rows(n, p) if on_cpu else padding.padded_rows_off_cpu(n, p)
    return padding.padded_folds(folds, n, n_rows), n_rows, capacity, count


def _run_now(
    problem: Problem,
    work: Workload,
    device: Any,
    plan: tuple[Route, ...],
    program: Program,
    settings: Settings,
    folds: Fold,
) -> PyTree:
    def stage(route: Route) -> tuple[Dataset, PyTree]:
        if not work.is_on_host:
            return staging.stage_on_device(route, problem.arrays, folds, work.n, problem.dtype)
        data, shared = staging.stage_on_host(route, problem.arrays, folds, work.n, problem.dtype)
        if any(getattr(array, "committed", False) for array in problem.arrays[:2]):
            # One committed argument keeps the results on the caller's device.
            data = data._replace(weight=jax.device_put(data.weight, device))
        return data, shared

    source = Source(stage, problem.require_finite_x)
    target = Target(device.platform == "cpu", problem.mode is not Mode.JAX, problem.dtype)
    return sweep_eagerly(plan, program, settings, source, target, folds)
