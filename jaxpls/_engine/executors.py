"""Follow a plan: fit every resample on the fastest route that has the digits for it.

A plan lists routes from the fastest to the safest. Each route reports whether it trusts its result
for a resample, and the next one refits those that it does not.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from operator import itemgetter

import jax
import jax.core
import numpy as np
from jaxtyping import Float, Int, PyTree

from .._backend.arrays import AnyArray, Flag, holds_everywhere
from .._backend.chunks import Pooled, add, length_of, map_chunks, vectorize
from .._backend.devices import is_on_cpu, keep_freed_memory
from .._backend.loops import if_any
from .._backend.meshes import spread_over
from .._backend.programs import call_compiled
from .._backend.threads import one_blas_thread
from .._routes.dataset import Dataset
from .._routes.resample import Resample
from .._routes.training_set import Route
from .fitting import Inputs, Outcome, fit_batch, fit_resample, pool
from .job import Job, Task
from .planning import Plan

_ONE_FIT = Resample(np.zeros((), np.int32))
_MOST_FOLDED_ELEMENTS = 2**13
# When NumPy broadcasts, it copies rows that are shorter than its buffer, at twice the cost.
_BUFFER_SIZE = 256
_MOST_COLUMNS_ON_ONE_THREAD = 512


def run_eagerly(job: Job, plan: Plan, data: Dataset) -> PyTree:
    """From Python, so that a fallback is computed, or compiled, only if it is needed."""
    on_route = partial(_on_numpy if plan.device is None else _compiled, job, plan, data)
    with np.errstate(all="ignore"):  # Bad values give NaN quietly, as they do in JAX.
        np.setbufsize(_BUFFER_SIZE)  # `errstate` puts it back.
        return _as_summary(_fit_with_fallbacks(job, plan.routes, on_route, job.resamples))


def run_traced(
    routes: tuple[Route, ...],
    spreads_fits: bool,
    task: Task,
    data: Dataset,
    resamples: Resample | None,
    crossed_with: Resample | None,
) -> PyTree:
    """As one program, with the fallbacks behind conditions."""
    # XLA works out what follows from constants while it compiles. That saves it kernels to build
    # for a few weights and folds, and is slow for anything large.
    x, y = jax.lax.optimization_barrier((data.x, data.y))
    data = data._replace(x=x, y=y)
    if len(x) * (1 if resamples is None else length_of(resamples)) > _MOST_FOLDED_ELEMENTS:
        data, resamples = jax.lax.optimization_barrier((data, resamples))
    if spreads_fits and crossed_with is not None:
        crossed_with, spreads_fits = spread_over(data.x, crossed_with), False
    first, *others = (
        Inputs(route, task, data, route.share(data, resamples), crossed_with) for route in routes
    )

    def retry(inputs: Inputs, resample: Resample, earlier: Outcome) -> Outcome:
        refit = partial(fit_resample, inputs, resample)
        return if_any(~earlier.trusted, refit, earlier)

    def retry_each(inputs: Inputs, items: tuple[Resample, Outcome], _: Flag) -> Pooled:
        # Without the checkpoint, `grad` would set memory aside for refits that never run.
        return Pooled(vectorize(jax.checkpoint(lambda item: retry(inputs, *item)), items))

    def of_batch(batch: Resample, is_new: Flag) -> Pooled:
        batch = spread_over(data.x, batch) if spreads_fits and length_of(batch) > 1 else batch
        outcome = fit_batch(first, batch)
        for inputs in others:
            size = inputs.route.batch_size
            outcome = map_chunks(partial(retry_each, inputs), (batch, outcome), size).kept
        return pool(outcome, is_new)

    if resamples is not None:
        return _as_summary(map_chunks(of_batch, resamples, first.route.batch_size))
    outcome = fit_resample(first, _ONE_FIT)
    for inputs in others:
        outcome = jax.checkpoint(partial(retry, inputs, _ONE_FIT))(outcome)
    return outcome.summary


def _as_summary(result: Pooled) -> PyTree:
    return (
        result.kept.summary if result.summed is None else result._replace(kept=result.kept.summary)
    )


def _fit_with_fallbacks(
    job: Job, routes: tuple[Route, ...], on_route: Callable[..., Pooled], resamples: Resample | None
) -> Pooled:
    result = on_route(routes[0], len(routes) == 1, resamples)
    summary, trusted = result.kept
    if holds_everywhere(trusted := np.asarray(trusted)):
        return result
    job.require_valid()
    if len(routes) == 1:
        if job.learning and resamples is not None:
            for weight in _training_weights(job, resamples, np.flatnonzero(~trusted)):
                job.require_learnable(weight)
        return result
    if not trusted.any():
        return _fit_with_fallbacks(job, routes[1:], on_route, resamples)
    doubted = np.flatnonzero(~trusted)
    others = jax.tree.map(lambda part: part[doubted], resamples)
    refit = _fit_with_fallbacks(job, routes[1:], on_route, others)
    summary = jax.tree.map(partial(_replace_rows, doubted), summary, refit.kept.summary)
    return Pooled(Outcome(summary, trusted), add(result.summed, refit.summed))


def _training_weights(
    job: Job, resamples: Resample, numbers: Int[np.ndarray, " k"]
) -> Iterator[Float[AnyArray, " n"]]:
    """Of some resamples, with each weighting that they are crossed with."""
    factors = job.crossed_with and job.crossed_with.row_weight
    for number in numbers:
        resample = jax.tree.map(itemgetter(number), resamples)
        weight = resample.for_training(resample.weights(job.weight))
        yield from [weight] if factors is None else (weight * factor for factor in factors)


def _replace_rows(rows: Int[np.ndarray, " k"], whole: AnyArray, new: AnyArray) -> AnyArray:
    if isinstance(whole, jax.Array):
        return whole.at[rows].set(new)
    whole = whole.copy()
    whole[rows] = new
    return whole


def _on_numpy(
    job: Job, plan: Plan, data: Dataset, route: Route, is_last: bool, resamples: Resample | None
) -> Pooled:
    keep_freed_memory()
    task, data = _in_type_of(route, job.task, data)
    # BLAS's threads gain little on small products, and then spin on the cores that ours need.
    is_small = route.sums_products and data.x.shape[1] <= _MOST_COLUMNS_ON_ONE_THREAD
    with one_blas_thread() if is_small and route.n_threads > 1 else nullcontext():
        inputs = Inputs(route, task, data, route.share(data, resamples), job.crossed_with)
        of_batch = partial(_fit_and_pool, inputs, is_last, job.weight.dtype)
        if resamples is None:
            return of_batch(None, True)
        return map_chunks(of_batch, resamples, route.batch_size, n_threads=route.n_threads)


def _compiled(
    job: Job, plan: Plan, data: Dataset, route: Route, is_last: bool, resamples: Resample | None
) -> Pooled:
    task, data = _in_type_of(route, job.task, data)
    is_one_batch = resamples is None or length_of(resamples) <= route.batch_size
    x64 = data.weight.dtype == np.float64 or jax.enable_x64.value

    def of_batch(batch: Resample | None, is_new: Flag) -> Pooled:
        # Both settings are made for each thread.
        with jax.enable_x64(x64), jax.default_device(plan.device), jax.core.eval_context():
            result = call_compiled(
                _share_and_fit, inputs, is_last, job.weight.dtype.name, batch, is_new
            )
            return jax.tree.map(np.array, result) if plan.returns_numpy else _wait(result)

    with jax.enable_x64(x64), jax.default_device(plan.device), jax.core.eval_context():
        shared = None
        if route.sums_products and plan.is_on_cpu and is_on_cpu(data.x):
            shared = route.share(jax.tree.map(np.asarray, data), resamples)
        elif not is_one_batch:
            data = jax.device_put(data)
            shared = call_compiled(type(route).share, route, data, resamples)
        if getattr(data.x, "committed", False):  # A program that reads no row must stay there too.
            data = data._replace(weight=jax.device_put(data.weight, plan.device))
        inputs = Inputs(route, task, data, shared, job.crossed_with)
        if resamples is None:
            return of_batch(None, True)
        if not is_one_batch:
            inputs = inputs._replace(data=jax.device_put(data), shared=jax.device_put(shared))
        n_threads = 1 if task.method.calls_lapack or job.crossed_with else route.n_threads
        return map_chunks(of_batch, resamples, route.batch_size, equal=True, n_threads=n_threads)


def _wait(result: Pooled) -> Pooled:
    """Reading the flags waits for the program, so that a thread holds one batch at a time."""
    return result._replace(kept=result.kept._replace(trusted=np.asarray(result.kept.trusted)))


def _share_and_fit(
    inputs: Inputs, is_last: bool, result_type: str, batch: Resample | None, is_new: Flag
) -> Pooled:
    if inputs.shared is None:
        inputs = inputs._replace(shared=inputs.route.share(inputs.data, batch))
    return _fit_and_pool(inputs, is_last, np.dtype(result_type), batch, is_new)


def _fit_and_pool(
    inputs: Inputs, is_last: bool, result_type: np.dtype, batch: Resample | None, is_new: Flag
) -> Pooled:
    if batch is None:
        result = Pooled(fit_resample(inputs, _ONE_FIT))
    else:
        outcome = fit_batch(inputs, batch)
        result = pool(outcome, is_new if is_last else outcome.trusted & is_new)
    return _convert(result, inputs.data.weight.dtype, result_type)


def _in_type_of(route: Route, task: Task, data: Dataset) -> tuple[Task, Dataset]:
    """A route may work in a wider type than the caller's. X and Y are widened when read."""
    if not route.needs_float64 or data.weight.dtype == np.float64:
        return task, data

    def widen(leaf: AnyArray) -> AnyArray:
        is_narrow = getattr(leaf, "dtype", None) == np.float32
        return np.asarray(leaf, np.float64) if is_narrow else leaf

    return jax.tree.map(widen, task), data._replace(weight=widen(data.weight))


def _convert(tree: PyTree, old: np.dtype, new: np.dtype) -> PyTree:
    if old == new:
        return tree
    return jax.tree.map(lambda leaf: leaf.astype(new) if leaf.dtype == old else leaf, tree)
