"""Fit every fold, in batches, on the fastest route that has the digits for it.

A plan lists routes from the fastest to the safest. Each route reports whether it trusts its
result for a fold, and the next one refits the folds that it does not.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PyTree

from .._methods.loop import extract_components
from .._methods.method import Method, State
from .._operators.columns import Scaling
from .._operators.dataset import Dataset, Fold, store
from .._operators.spectral_route import SpectralRoute
from .._operators.training_set import Route, TrainingSet
from ..kernels._arithmetic import any_in_batch
from .batches import in_batches, length_of, vectorize
from .reshuffled import Reshuffled
from .stacks import in_chunks, is_plain_stack

Summarise: TypeAlias = Callable[[Method, TrainingSet, State, Dataset, Fold], PyTree]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Program:
    """What a sweep computes."""

    summarise: Summarise
    """Reduces one fit to what the caller keeps. Whatever it ignores is never computed.

    It may be a pytree, such as a `jax.tree_util.Partial`, whose arrays are then traced.
    """
    capacity: int = field(metadata={"static": True})
    spreads_fits: bool = field(default=False, metadata={"static": True})
    """Whether every device of a mesh holds the data, so that each can take some of the fits."""


class Settings(NamedTuple):
    """The traced part of a sweep."""

    method: Method
    scalings: tuple[Scaling, Scaling]
    count: Any  # pyright: ignore[reportIncompatibleMethodOverride]
    """An integer array, so that one program serves many counts. None fills the capacity."""


class Outcome(NamedTuple):
    summary: PyTree
    trusted: Bool[Array, "*folds"]


def sweep_traced(
    plan: tuple[Route, ...],
    program: Program,
    settings: Settings,
    arrays: tuple,
    folds: Fold,
    most_stacked: int | None,
) -> PyTree:
    """Run as one program on `arrays` = (X, Y, weights), with the fallbacks behind conditions.

    Under `vmap` over X, `most_stacked` data sets are fitted at a time, or all if that is None.
    """
    plan, program = prepare(plan, program)
    if most_stacked is None or not is_plain_stack(arrays[0], (arrays, program, settings)):
        return _sweep_traced(plan, arrays, program, settings, folds)
    return _sweep_stack(plan, most_stacked, arrays, program, settings, folds)


def prepare(plan: tuple[Route, ...], program: Program) -> tuple[tuple[Route, ...], Program]:
    summarise = program.summarise
    if isinstance(summarise, Reshuffled):
        plan = summarise.adapt(plan)
    elif jax.tree_util.all_leaves([summarise]):
        summarise = jax.tree_util.Partial(summarise)
    return plan, replace(program, summarise=summarise)


@jax.jit(static_argnums=(0, 1))
def _sweep_stack(plan: tuple[Route, ...], most: int, *arguments: PyTree) -> PyTree:
    return in_chunks(partial(_sweep_traced, plan), most)(*arguments)


@jax.jit(static_argnums=0)
def _sweep_traced(
    plan: tuple[Route, ...], arrays: tuple, program: Program, settings: Settings, folds: Fold
) -> PyTree:
    # Without the barrier XLA would fold a caller's constant X at compile time, slowly.
    x, y, weight = jax.lax.optimization_barrier(arrays)
    stage = cache(lambda shifted: Dataset(store(x, shifted), store(y, shifted), weight))
    inputs = [(data := stage(route.wants_shift), route.share(data, folds)) for route in plan]

    def run_batch(batch: Fold) -> PyTree:
        outcome = attempt(plan[0], program, settings, *inputs[0], batch)
        for route, route_inputs in zip(plan[1:], inputs[1:], strict=True):
            outcome = _retry(route, program, settings, *route_inputs, batch, outcome)
        return outcome.summary

    return in_batches(run_batch, folds, plan[0].batch_size, pools=True)


def _fit_fold(
    route: Route, program: Program, settings: Settings, data: Dataset, shared: PyTree, fold: Fold
) -> Outcome:
    reshuffled = program.summarise
    if not isinstance(reshuffled, Reshuffled):
        return _fit(route, program, settings, data, shared, fold)
    if isinstance(route, SpectralRoute):
        shared = route.decompose(data, fold, settings.scalings)

    def fit_order(order: Int[Array, " n"]) -> Outcome:
        return _fit(route, program, settings, reshuffled.reorder(data, order), shared, fold)

    summary, trusted = in_batches(
        lambda orders: jax.vmap(fit_order)(_spread(orders, program, data)),
        reshuffled.orders,
        reshuffled.batch_size,
    )
    return Outcome(summary, trusted.all())


def _fit(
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


def attempt(
    route: Route, program: Program, settings: Settings, data: Dataset, shared: PyTree, batch: Fold
) -> Outcome:
    batch = _spread(batch, program, data)
    return vectorize(lambda fold: _fit_fold(route, program, settings, data, shared, fold), batch)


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

    return in_batches(
        lambda items: vectorize(refit_if_untrusted, items), (batch, outcome), route.batch_size
    )


def _spread(items: PyTree, program: Program, data: Dataset) -> PyTree:
    if not program.spreads_fits or length_of(items) == 1:
        return items
    mesh = jax.typeof(data.x.values).sharding.mesh
    return jax.lax.with_sharding_constraint(items, jax.NamedSharding(mesh, jax.P(mesh.axis_names)))
