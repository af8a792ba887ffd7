"""The loss of every candidate of a grid, with those that differ only in numbers as one batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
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
from .study import Study, Trial, Yardstick, supported_count, with_outliers_capped

Read = Callable[[dict[str, Any]], Study]
"""Reads the data with these options, beside those that all candidates share."""


class LossTable(NamedTuple):
    own: Float[np.ndarray, "candidates counts"]
    """As `cross_validate` gives it."""
    compared: Float[np.ndarray, "candidates counts"]
    """With the targets and outliers weighed alike for all candidates."""


class _Losses(NamedTuple):
    own: Float[np.ndarray, "*k counts"]
    if_pooled: Float[np.ndarray, "*k counts"]
    if_scaled: Float[np.ndarray, "*k counts"]
    y_is_scaled: Bool[np.ndarray, "*k"]


class _Batch(NamedTuple):
    candidates: Int[np.ndarray, " k"]
    study: Study
    score: Callable[..., _Losses]
    """A method of `Scorer`, with all its arguments but the measure."""


def loss_tables(
    grid: Grid, read: Read, trials: Sequence[Trial], is_capped: bool
) -> tuple[list[LossTable], Yardstick]:
    """A table for each trial. `is_capped` says to compare all by the errors that `Robust` has."""
    size = 16.0 * grid.size * sum(trial.count + 1 for trial in trials)
    require_memory(size, f"The losses of {grid.size:,} candidates", "Use fewer outer folds.")
    tables: dict[int, _Losses] = {}

    def fill(batch: _Batch, number: int) -> None:
        trial = trials[number]
        scorer = Scorer(batch.study.on(trial), trial.folds, trial.count)
        found = batch.score(scorer, measure=partial(_losses, is_capped=is_capped))
        if len(spoilt := np.flatnonzero(~np.isfinite(found.own).all(axis=1))):
            raise OverflowError(
                f"The errors of candidate {batch.candidates[spoilt[0]]} overflow "
                f"{batch.study.problem.dtype}. Rescale Y."
            )
        if number not in tables:
            empty = (np.empty((grid.size, *part.shape[1:]), part.dtype) for part in found)
            tables[number] = _Losses(*empty)
        for whole, part in zip(tables[number], found, strict=True):
            whole[batch.candidates] = part

    def fill_all() -> Iterator[None]:
        for batch in _batches(grid, read):
            for number in range(len(trials)):
                fill(batch, number)
                yield from [None] * len(batch.candidates)

    # A grid of weights alone may be a single batch, which then shows its own progress.
    only_weights = list(grid.values) == ["feature_weight"] and _takes_weights(
        read(grid.candidate(0))
    )
    for _ in with_progress(fill_all(), 1 if only_weights else grid.size * len(trials)):
        pass
    # Scaling Y changes how a loss weighs the targets, so if one candidate does, all are judged so.
    is_scaled = bool(tables[0].y_is_scaled.any())
    found = [LossTable(t.own, t.if_scaled if is_scaled else t.if_pooled) for t in tables.values()]
    return found, Yardstick(is_capped, is_scaled)


def _losses(result: CVResult, is_capped: bool) -> _Losses:
    own = common = np.asarray(result.loss)
    is_scaled = np.broadcast_to(result.y_is_scaled, own.shape[:-1])
    if is_capped:
        result = with_outliers_capped(result)
        common = np.asarray(result.loss)
    if result.y.shape[-1] == 1 or is_scaled.all():
        return _Losses(own, common, common, is_scaled)
    if_scaled = np.asarray(Yardstick(scales_y=True).applied_to(result).loss)
    return _Losses(own, common, if_scaled, is_scaled)


def _batches(grid: Grid, read: Read) -> Iterator[_Batch]:
    shapes, numbers = grid.without(*NUMBERS, "feature_weight"), grid.only(*NUMBERS)
    order = [*shapes.values, *numbers.values, *grid.only("feature_weight").values]
    candidates = np.arange(grid.size).reshape(grid.shape)
    candidates = candidates.transpose([list(grid.values).index(name) for name in order])
    for family in candidates.reshape(shapes.size, numbers.size, -1):
        swept: dict[Any, list] = defaultdict(list)
        weights = None
        for members in family:  # These differ only in their feature weights.
            study = read(options := grid.candidate(members[0]))
            if len(members) > 1 and not _takes_weights(study):
                for one in members[:, None]:
                    yield _Batch(one, read(grid.candidate(one[0])), Scorer.as_it_is)
                continue
            if len(members) > 1:
                weights = _read_weights(grid, study) if weights is None else weights
                study = read(options | {"feature_weight": weights.any(axis=0)})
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
            members, studies, traced = zip(*alike, strict=True)
            yield _swept(members, studies[0], traced, weights)


def _takes_weights(study: Study) -> bool:
    """The weight of a block depends on how many of its columns are in use."""
    return is_batched(study.problem) and study.problem.blocks is None


def _can_sweep(study: Study) -> bool:
    problem = study.problem
    if not (compiles(problem) and is_batched(problem)):
        return False
    # A trace would turn a method's objection to its numbers into NaN.
    problem.read_components("max_components", supported_count(problem, 1))
    return True


def _swept(
    members: Sequence[np.ndarray],
    study: Study,
    traced: Sequence[dict[str, Any]],
    weights: Float[np.ndarray, "k p"] | None,
) -> _Batch:
    times = len(members[0])
    numbers = jax.tree.map(lambda *each: np.stack(each).repeat(times, axis=0), *traced)
    if weights is not None:
        numbers["feature_weight"] *= np.tile(weights, (len(traced), 1))
    return _Batch(np.concatenate(members), study, partial(Scorer.with_numbers, numbers=numbers))


def _read_weights(grid: Grid, study: Study) -> Float[np.ndarray, "k p"]:
    given, problem = grid.values["feature_weight"], study.problem
    size = 2.0 * len(given) * problem.shape[1] * problem.dtype.itemsize
    require_memory(size, f"{len(given):,} feature weights", "Use fewer.")
    weights = np.ones((len(given), problem.shape[1]), problem.dtype)
    for row, weight in zip(weights, given, strict=True):
        if weight is not None:
            row[:] = read_feature_weight(weight, problem.x, problem.dtype)
    return weights
