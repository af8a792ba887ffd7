"""The loss of every candidate of a grid, with those that differ only in numbers as one batch."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from .._backend.progress import with_progress
from .._inputs.checks import require_memory
from .._inputs.grid import Grid
from .._inputs.options import read_feature_weight
from .._results.cv_result import CVResult
from .scoring import NUMBERS, Scorer, compiles, is_batched, numbers_of
from .study import Study, Trial, supported_count

Read = Callable[[dict[str, Any]], Study]
"""Reads the data with these options, beside those that all candidates share."""


class LossTable(NamedTuple):
    own: Float[np.ndarray, "candidates counts"]
    """As `cross_validate` gives it."""
    compared: Float[np.ndarray, "candidates counts"]
    """With the targets weighed alike for all candidates."""


class _Losses(NamedTuple):
    own: Float[np.ndarray, "*k counts"]
    if_scaled: Float[np.ndarray, "*k counts"]
    y_is_scaled: Bool[np.ndarray, "*k"]


class _Batch(NamedTuple):
    candidates: Int[np.ndarray, " k"]
    study: Study
    score: Callable[..., _Losses]
    """A method of `Scorer`, with all its arguments but the measure."""


def loss_tables(grid: Grid, read: Read, trials: Sequence[Trial]) -> list[LossTable]:
    """A table for each trial. X goes through a candidate's steps once for all of them."""
    size = 16.0 * grid.size * sum(trial.count + 1 for trial in trials)
    require_memory(size, f"The losses of {grid.size:,} candidates", "Use fewer outer folds.")
    tables: dict[int, _Losses] = {}

    def fill(batch: _Batch, number: int) -> None:
        trial = trials[number]
        scorer = Scorer(batch.study.on(trial), trial.folds, trial.count)
        found = batch.score(scorer, measure=_losses)
        if len(spoilt := np.flatnonzero(~np.isfinite(found.own).all(axis=1))):
            raise OverflowError(
                f"The errors of candidate {batch.candidates[spoilt[0]]} overflow "
                f"{batch.study.problem.dtype}. Rescale Y."
            )
        if number not in tables:
            tables[number] = jax.tree.map(
                lambda a: np.empty_like(a, shape=(grid.size, *a.shape[1:])), found
            )
        for whole, part in zip(tables[number], found, strict=True):
            whole[batch.candidates] = part

    def fill_all() -> Iterator[None]:
        for batch in _batches(grid, read):
            for number in range(len(trials)):
                fill(batch, number)
                yield from [None] * (len(batch.candidates) // n_weights)

    n_weights = grid.only("feature_weight").size
    n_steps = grid.size // n_weights * len(trials)
    # One step for each trial would say less than the bar of the weights' own batches.
    for _ in with_progress(fill_all(), n_steps if n_weights < grid.size else 1):
        pass
    # Scaling Y changes how a loss weighs the targets, so if one candidate does, all are judged so.
    is_scaled = tables[0].y_is_scaled.any()
    return [LossTable(t.own, t.if_scaled if is_scaled else t.own) for t in tables.values()]


def _losses(result: CVResult) -> _Losses:
    own = result.loss
    is_scaled = np.broadcast_to(result.y_is_scaled, own.shape[:-1])
    if result.y.shape[-1] == 1 or is_scaled.all():
        return _Losses(own, own, is_scaled)
    return _Losses(own, replace(result, y_is_scaled=np.True_).loss, is_scaled)


def _batches(grid: Grid, read: Read) -> Iterator[_Batch]:
    shapes, numbers = grid.without(*NUMBERS, "feature_weight"), grid.only(*NUMBERS)
    order = [*shapes.values, *numbers.values, *grid.only("feature_weight").values]
    candidates = np.arange(grid.size).reshape(grid.shape)
    candidates = candidates.transpose([list(grid.values).index(name) for name in order])
    for family in candidates.reshape(shapes.size, numbers.size, -1):
        options, weights = _read_weights(grid, read, grid.candidate(family[0, 0]))
        swept: dict[Any, list] = defaultdict(list)
        for variant, members in enumerate(family):
            study = read(options | numbers.candidate(variant))
            if len(family) > 1 and _can_sweep(study):
                traced = numbers_of(study.problem)
                kinds = tuple((leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(traced))
                alike = swept[jax.tree.structure(traced), kinds]
                alike.append((members, alike[0][1] if alike else study, traced))
            elif weights is None:
                yield _Batch(members, study, Scorer.as_it_is)
            else:
                yield _Batch(members, study, partial(Scorer.with_weights, weights=weights))
        for alike in swept.values():
            yield _swept(*zip(*alike, strict=True), weights)


def _can_sweep(study: Study) -> bool:
    problem = study.problem
    if not (compiles(problem) and is_batched(problem)):
        return False
    # A trace would turn a method's objection to its numbers into NaN.
    problem.read_components("max_components", supported_count(problem, 1))
    return True


def _swept(
    members: Sequence[np.ndarray],
    studies: Sequence[Study],
    traced: Sequence[dict[str, Any]],
    weights: Float[np.ndarray, "k p"] | None,
) -> _Batch:
    times = len(members[0])
    numbers = jax.tree.map(lambda *each: np.stack(each).repeat(times, axis=0), *traced)
    if weights is not None:
        numbers["feature_weight"] *= np.tile(weights, (len(traced), 1))
    return _Batch(
        np.concatenate(members), studies[0], partial(Scorer.with_numbers, numbers=numbers)
    )


def _read_weights(
    grid: Grid, read: Read, options: dict[str, Any]
) -> tuple[dict[str, Any], Float[np.ndarray, "k p"] | None]:
    """The grid's feature weights, and `options` with the columns that any of them uses."""
    if (given := grid.values.get("feature_weight")) is None:
        return options, None
    problem = read(options).problem
    size = 2.0 * len(given) * problem.shape[1] * problem.dtype.itemsize
    require_memory(size, f"{len(given):,} feature weights", "Use fewer.")
    weights = np.ones((len(given), problem.shape[1]), problem.dtype)
    for row, weight in zip(weights, given, strict=True):
        if weight is not None:
            row[:] = read_feature_weight(weight, problem.x, problem.dtype)
    return options | {"feature_weight": weights.any(axis=0)}, weights
