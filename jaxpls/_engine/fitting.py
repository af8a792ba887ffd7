"""Fit one batch of resamples on one route. NumPy runs this as it stands, and JAX compiles it."""

from __future__ import annotations

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, PyTree

from .._backend.arrays import AnyArray, Flag, fill_unless, namespace, vecdot
from .._backend.chunks import Pooled, map_chunks, vectorize
from .._pls.loop import extract_components
from .._routes.dataset import Dataset
from .._routes.resample import Resample
from .._routes.training_set import Route
from .job import Fit, Task


class Inputs(NamedTuple):
    """What all batches on one route share."""

    route: Route
    task: Task
    data: Dataset
    shared: PyTree
    crossed_with: Resample | None


class Outcome(NamedTuple):
    summary: PyTree
    trusted: Bool[AnyArray, "..."]


def fit_batch(inputs: Inputs, batch: Resample) -> Outcome:
    return vectorize(lambda resample: fit_resample(inputs, resample), batch)


def fit_resample(inputs: Inputs, resample: Resample) -> Outcome:
    route, task, data, shared, crossed_with = inputs
    shared = route.prepare(data, shared, resample, task.scalings)
    if crossed_with is None:
        return _fit(route, task, data, shared, resample)
    rank = resample.number.ndim

    def fit_crossed(other: Resample) -> Outcome:
        if rank and other.number.ndim:  # Its axis goes in front of the batch's.
            other = jax.tree.map(lambda part: part[:, None], other)
        return _fit(route, task, data, shared, resample.crossed_with(other))

    summary, trusted = map_chunks(
        lambda chunk, _: Pooled(vectorize(fit_crossed, chunk)),
        crossed_with,
        route.crossed_batch_size,
        n_threads=route.n_threads,
    ).kept
    summary = jax.tree.map(lambda part: part.swapaxes(0, rank), summary)
    return Outcome(summary, trusted.all(axis=0))


def pool(outcome: Outcome, is_counted: Flag) -> Pooled:
    """A batch's result, with the part of its summaries that is only summed."""
    if not isinstance(outcome.summary, Pooled):
        return Pooled(outcome)
    kept, terms = outcome.summary
    summed = jax.tree.map(lambda part: part.sum(axis=0), fill_unless(is_counted, terms))
    return Pooled(Outcome(kept, outcome.trusted), summed)


def _fit(route: Route, task: Task, data: Dataset, shared: PyTree, resample: Resample) -> Outcome:
    scalings, count = task.scalings, task.request.n_components
    if (factor := resample.column_weight) is not None:
        x, factor = scalings[0], factor.astype(data.weight.dtype)
        scalings = x._replace(weight=factor if x.weight is None else x.weight * factor), scalings[1]
    given = training = route.training_set(data, shared, resample, scalings)
    if task.request.reweights:
        training = task.method.reweighted(given, scalings, count, task.n_kept)
    components = extract_components(task.method, training, count)
    summary = task.summarise(Fit(task.method, training, components, resample, given, scalings))

    # Bad input must give NaN, but the guards against rounding would turn it into zeros.
    xp, x, y = namespace(components.trusted), training.x.columns, training.y.columns
    is_valid = xp.isfinite(vecdot(x.term_rms, x.term_rms) + vecdot(y.term_rms, y.term_rms)) & (
        training.n_rows >= 2
    )
    if route.stands_alone:
        is_valid = is_valid & x.trusted & y.trusted
    outcome = Outcome(fill_unless(is_valid, summary, np.nan), components.trusted & is_valid)
    shares_a_block = resample.order is not None or factor is not None
    return _broadcast(outcome, resample.number.shape) if shares_a_block and xp is np else outcome


def _broadcast(outcome: Outcome, leading: tuple[int, ...]) -> Outcome:
    """What several resamples share has an axis of length 1 for them."""

    def broadcast(part: np.ndarray) -> np.ndarray:
        shape = leading + part.shape[len(leading) :]
        return part if part.shape == shape else np.broadcast_to(part, shape)

    return jax.tree.map(broadcast, outcome)
