"""The way into the engine: choose NumPy or JAX, plan the routes, and fit."""

from typing import Any

import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from .._backend.arrays import AnyArray, namespace
from .._backend.devices import device_of, has_float64
from .._backend.meshes import has_split_rows, on_their_mesh, run_on_mesh, sharding_of
from .._backend.programs import call_compiled
from .._backend.stacks import in_chunks, is_plain_stack
from .._routes.dataset import Dataset
from .._routes.row_space import row_coordinates
from . import costs
from .costs import Workload
from .executors import run_eagerly, run_traced
from .job import Detail, Job
from .planning import Plan, plan_routes
from .workload import describe

# Wide unscaled X is rewritten as n x n if the job would otherwise take this long.
_NARROWED_FROM_SECONDS = 1e-3


def run(job: Job, traced: bool = False, returns_numpy: bool = True) -> PyTree:
    """The summaries of all fits. `traced` says that some part of `job` is a tracer."""
    sharding = sharding_of(job.x)
    if traced or sharding is not None:
        return _run_as_one_program(job, sharding)
    work, anchors = describe(job, traced=False, has_split_rows=False)
    plan = _plan(job, work)._replace(returns_numpy=returns_numpy)
    if plan.device is None:
        job = job if namespace(*job[:3], *vars(job.task.method).values()) is np else _on_host(job)
    else:
        job = job._replace(x=_readable(job.x, work.dtype), y=_readable(job.y, work.dtype))
    data = Dataset(
        job.x, job.y, job.weight, anchors, job.counts, job.learning if work.relearns else None
    )
    if (narrow := _narrowed(job, work, plan, data)) is not None:
        return run(narrow, returns_numpy=returns_numpy)
    summaries = run_eagerly(job, plan, data)
    return summaries if returns_numpy or plan.device else jax.device_put(summaries)


def _plan(job: Job, work: Workload) -> Plan:
    method = job.task.method
    if job.backend == "numpy" and not method.runs_on_numpy:
        raise ValueError(
            f'backend="numpy" needs a method that declares runs_on_numpy, and '
            f'{type(method).__name__} does not. Use backend="auto".'
        )
    on_host = job.backend == "auto" and method.runs_on_numpy and namespace(job.x, job.y) is np
    on_numpy = plan_routes(work, costs.NUMPY) if on_host or job.backend == "numpy" else None
    # Asking for a device starts JAX's threads, after which a forked process would hang.
    if on_numpy and (job.backend == "numpy" or on_numpy.seconds < costs.LEAST_COMPILE_SECONDS):
        return on_numpy

    device = device_of(job.x, job.y)
    if work.dtype == np.float64 and not has_float64(device):
        if on_numpy:
            return on_numpy
        raise TypeError(
            f"The data is float64, which a {device.platform} device cannot compute in. "
            'Convert it to float32, or pass backend="numpy".'
        )
    machine = costs.machine_for(device, work.dtype)
    on_jax = plan_routes(work, machine)._replace(device=device, is_on_cpu=machine.is_cpu)
    waiting = machine.compile_seconds + work.n * work.p / costs.TRANSFERRED_ELEMENTS_PER_SECOND
    return on_numpy if on_numpy and on_numpy.seconds < on_jax.seconds + waiting else on_jax


def _run_as_one_program(job: Job, sharding: Any) -> PyTree:
    if job.backend == "numpy":
        raise TypeError('backend="numpy" cannot be traced or spread over devices. Use "auto".')
    job.require_valid()
    work, anchors = describe(job, traced=True, has_split_rows=has_split_rows(job.x))
    machine = costs.machine_for(device_of(job.x, job.y), work.dtype)
    routes = plan_routes(work, machine).routes
    spreads_fits = sharding is not None and not work.has_split_rows

    def fit_all(arrays: tuple) -> PyTree:
        learning = job.learning if work.relearns else None
        data = Dataset(arrays[0], arrays[1], arrays[2], anchors, job.counts, learning)
        arguments = routes, spreads_fits, job.task, data, job.resamples, job.crossed_with
        if machine.is_cpu and sharding is None and is_plain_stack(arrays[0], arguments):
            chunk = range(costs.most_stacked(work, machine))
            return call_compiled(in_chunks, run_traced, chunk, *arguments)
        return call_compiled(run_traced, *arguments)

    arrays = tuple(jnp.asarray(_readable(part, work.dtype), work.dtype) for part in job[:3])
    if sharding is not None:
        return run_on_mesh(fit_all, arrays, sharding)
    with on_their_mesh(job):
        return fit_all(arrays)


def _readable(block: AnyArray, dtype: np.dtype) -> AnyArray:
    # JAX remembers an ndarray that a jit once rounded to float32. A view is a new object.
    return np.asarray(block, dtype).view() if isinstance(block, np.ndarray) else block


def _on_host(job: Job) -> Job:
    return jax.tree.map(lambda leaf: np.asarray(leaf) if isinstance(leaf, jax.Array) else leaf, job)


def _narrowed(job: Job, work: Workload, plan: Plan, data: Dataset) -> Job | None:
    """`job` with X rotated onto its own rows, if that is exact and saves time.

    Without scaling, no resample treats one direction of X differently from another.
    """
    n, p, scaling = work.n, work.p, job.task.scalings[0]
    if scaling.power is not False or scaling.center is not True or not work.is_rotation_invariant:
        return None
    if work.detail is not Detail.PREDICTIONS or work.has_holes or work.dtype != np.float64:
        return None
    if work.relearns or work.needs_rows:
        return None
    if any(part and part.column_weight is not None for part in (job.resamples, job.crossed_with)):
        return None
    if p < 3 * n or work.n_fits * work.n_components < n or plan.seconds < _NARROWED_FROM_SECONDS:
        return None
    if plan.is_on_cpu:
        data, most = jax.tree.map(np.asarray, data), max(costs.NUMPY.block_elements // n, 4 * n)
        with np.errstate(all="ignore"):
            coordinates = row_coordinates(data, scaling.weight, most, plan.routes[0].n_threads)
    else:
        with jax.enable_x64(True), jax.core.eval_context():
            coordinates = row_coordinates(jax.device_put(data, plan.device), scaling.weight, p, 1)
    if coordinates is None:
        return None
    task = job.task._replace(scalings=(scaling._replace(weight=None), job.task.scalings[1]))
    return job._replace(x=namespace(job.x).asarray(coordinates), task=task)
