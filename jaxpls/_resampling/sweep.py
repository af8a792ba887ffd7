"""Fit every fold, in batches, on the fastest route that has the digits for it.

A plan lists routes from the fastest to the safest. Each route reports whether it trusts its
result for a fold, and the next one refits the folds that it does not.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PyTree

from .._methods.loop import extract_components
from .._methods.method import Method, State
from .._operators.columns import Scaling
from .._operators.dataset import Dataset, Fold, store
from .._operators.training_set import Route, TrainingSet
from ..kernels._arithmetic import AnyArray, any_in_batch, namespace

Summarise: TypeAlias = Callable[[Method, TrainingSet, State, Dataset, Fold], PyTree]


class Program(NamedTuple):
    """The static part of a sweep."""

    summarise: Summarise
    """Reduces one fit to what the caller keeps. Whatever it ignores is never computed."""
    capacity: int


class Settings(NamedTuple):
    """The traced part of a sweep."""

    method: Method
    scalings: tuple[Scaling, Scaling]
    count: Int[AnyArray, ""] | None
    """Components to find, so that one program serves many counts. None fills the capacity."""


class Outcome(NamedTuple):
    summary: PyTree
    trusted: Bool[Array, "*folds"]


def sweep_eagerly(
    plan: tuple[Route, ...],
    program: Program,
    settings: Settings,
    stage: Callable[[bool], Dataset],
    folds: Fold,
    receive: Callable[[Array], AnyArray],
) -> PyTree:
    """Run from Python, so that a fallback is compiled only if it is needed.

    `stage(shifted)` puts the data on the device, and `receive` takes each result off it.
    """
    stage = cache(stage)
    n_folds, size = len(folds.number), plan[0].batch_size
    folds = _repeat_last(folds, size)

    @cache
    def inputs(route: Route) -> tuple[Dataset, PyTree]:
        data = stage(route.wants_shift)
        return data, _share(route, data, folds) if route.shares_work else None

    def run_batch(start: int) -> PyTree:
        batch = Fold(*(part[start : start + size] for part in folds))
        outcome = _attempt(plan[0], program, settings, *inputs(plan[0]), batch)
        for route in plan[1:]:
            if np.all(np.asarray(outcome.trusted)):
                break
            outcome = _retry(route, program, settings, *inputs(route), batch, outcome)
        return jax.tree.map(receive, outcome.summary)

    batches = [run_batch(start) for start in range(0, n_folds, size)]
    return jax.tree.map(lambda *parts: _join(parts)[:n_folds], *batches)


@jax.jit(static_argnums=(0, 1))
def sweep_traced(
    plan: tuple[Route, ...], program: Program, settings: Settings, arrays: tuple, folds: Fold
) -> PyTree:
    """Run as one program on `arrays` = (X, Y, weights), with the fallbacks behind conditions."""
    # Without the barrier XLA would fold a caller's constant X at compile time, slowly.
    x, y, weight = jax.lax.optimization_barrier(arrays)
    stage = cache(lambda shifted: Dataset(store(x, shifted), store(y, shifted), weight))
    inputs = [(data := stage(route.wants_shift), route.share(data, folds)) for route in plan]

    def run_batch(batch: Fold) -> PyTree:
        outcome = _attempt(plan[0], program, settings, *inputs[0], batch)
        for route, route_inputs in zip(plan[1:], inputs[1:], strict=True):
            outcome = _retry(route, program, settings, *route_inputs, batch, outcome)
        return outcome.summary

    return _in_batches(run_batch, folds, plan[0].batch_size)


def _fit_fold(
    route: Route, program: Program, settings: Settings, data: Dataset, shared: PyTree, fold: Fold
) -> Outcome:
    training = route.training_set(data, shared, fold, settings.scalings)
    state = extract_components(settings.method, training, program.capacity, settings.count)
    summary = program.summarise(settings.method, training, state, data, fold)

    # Bad input must give NaN, but the guards against rounding would turn it into zeros.
    x, y = training.x.columns, training.y.columns
    valid = jnp.isfinite(x.magnitude.sum() + y.magnitude.sum()) & (training.n_rows >= 2)

    def spoil_if_invalid(part: Array) -> Array:
        is_float = jnp.issubdtype(part.dtype, jnp.floating)
        return part * jnp.where(valid, 1, jnp.nan).astype(part.dtype) if is_float else part

    return Outcome(jax.tree.map(spoil_if_invalid, summary), state.trusted & valid)


@jax.jit(static_argnums=0)
def _share(route: Route, data: Dataset, folds: Fold) -> PyTree:
    return route.share(data, folds)


@jax.jit(static_argnums=(0, 1))
def _attempt(
    route: Route, program: Program, settings: Settings, data: Dataset, shared: PyTree, batch: Fold
) -> Outcome:
    return _vectorize(lambda fold: _fit_fold(route, program, settings, data, shared, fold), batch)


@jax.jit(static_argnums=(0, 1))
def _retry(
    route: Route,
    program: Program,
    settings: Settings,
    data: Dataset,
    shared: PyTree,
    batch: Fold,
    outcome: Outcome,
) -> Outcome:
    @jax.checkpoint  # Or `grad` would set memory aside for refits that never run.
    def refit_if_untrusted(item: tuple[Fold, Outcome]) -> Outcome:
        fold, earlier = item
        return jax.lax.cond(
            any_in_batch(~earlier.trusted),
            lambda: _fit_fold(route, program, settings, data, shared, fold),
            lambda: earlier,
        )

    return _in_batches(
        lambda items: _vectorize(refit_if_untrusted, items), (batch, outcome), route.batch_size
    )


def _length(items: PyTree) -> int:
    return len(jax.tree.leaves(items)[0])


def _vectorize(function: Callable, items: PyTree) -> PyTree:
    """`vmap`, except that a lone item keeps its faster matrix-vector products."""
    if _length(items) > 1:
        return jax.vmap(function)(items)
    return jax.tree.map(lambda part: part[None], function(jax.tree.map(lambda a: a[0], items)))


def _in_batches(function: Callable, items: PyTree, size: int) -> PyTree:
    """Apply `function` to `size` items at a time. Unlike `lax.map`, it is compiled only once."""
    length = _length(items)
    if length <= size:
        return function(items)
    n_batches = -(-length // size)
    batches = jax.tree.map(
        lambda part: part.reshape(n_batches, size, *part.shape[1:]), _repeat_last(items, size)
    )
    return jax.tree.map(
        lambda part: part.reshape(n_batches * size, *part.shape[2:])[:length],
        jax.lax.map(function, batches),
    )


def _repeat_last(items: PyTree, size: int) -> PyTree:
    """Pad to a whole number of batches."""
    length = _length(items)
    if length % size == 0:
        return items
    order = np.minimum(np.arange(length + -length % size), length - 1)
    return jax.tree.map(lambda part: part[order], items)


def _join(parts: tuple[AnyArray, ...]) -> AnyArray:
    return parts[0] if len(parts) == 1 else namespace(*parts).concatenate(parts)
