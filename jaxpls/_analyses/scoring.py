"""Cross-validate many candidates on the same folds: column subsets, or a method's numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import jax
import numpy as np
from jaxtyping import PyTree, Real

from .._backend.chunks import Pooled, map_chunks
from .._backend.module import changed
from .._backend.progress import with_progress
from .._engine.job import Detail
from .._inputs.placement import Mode
from .._inputs.problem import Problem
from .._pls.canonical import Canonical
from .._pls.opls import OPLS
from .._pls.regression import Regression
from .._pls.simpls import SIMPLS
from .._pls.sparse import Sparse
from .._pls.svd import SVD
from .._results.cv_result import CVResult
from .._results.held_out import HeldOut, summarise_held_out
from .._routes.resample import Resample, stack_of
from .cross_validation import cross_validate_problem
from .fit import warn_unless_converged
from .study import Study, on_host, supported_count, with_count

Measure = Callable[[CVResult], PyTree]
"""What is kept of a stack of results."""

# For these, cross-validation is one run of the engine, and what suits all columns suits a subset.
# Any other method takes one candidate at a time.
_BATCHED_METHODS = Regression, SIMPLS, OPLS, Sparse, Canonical, SVD
_MOST_ELEMENTS = 2**22
_MOST_SWEPT_ELEMENTS = 2**25
# One more run of the engine takes about as long as so many multiply-adds in its products.
_WORK_OF_A_RUN = 3e7
NUMBERS = "method", "center", "scale", "scale_y"


def is_batched(problem: Problem) -> bool:
    return type(problem.options.method) in _BATCHED_METHODS


def compiles(problem: Problem) -> bool:
    """Whether it is sure to run on JAX, where each new shape costs a program."""
    is_free = problem.mode is Mode.HOST and problem.options.method.runs_on_numpy
    return problem.backend == "jax" or (problem.backend == "auto" and not is_free)


class Scorer:
    """Candidates x folds, in batches of bounded memory, of which only a `Measure` is kept."""

    def __init__(self, study: Study, folds: Resample, count: int) -> None:
        self.study, self.folds, self.count = study, folds, count

    def as_it_is(self, measure: Measure) -> PyTree:
        """The study's own problem, as a stack of one."""
        result = on_host(self.study.cross_validate(self.folds, self.count))
        self._template = result
        return jax.tree.map(lambda part: np.asarray(part)[None], measure(result))

    def with_weights(self, weights: Real[np.ndarray, "k p"], measure: Measure) -> PyTree:
        """The problem with its feature weights multiplied by each row of `weights`."""
        if is_batched(self.study.problem):
            parts = list(self._batches(weights))
            found = (self.judge(self._weighted(weights[part]), measure) for part in parts)
        else:
            parts = [self.study.with_weight(weight) for weight in weights]
            found = (Scorer(study, self.folds, self.count).as_it_is(measure) for study in parts)
        return jax.tree.map(lambda *each: np.concatenate(each), *with_progress(found, len(parts)))

    def with_numbers(self, numbers: dict[str, PyTree], measure: Measure) -> PyTree:
        """The problem with each of a stack of `numbers_of` others, under `vmap`."""
        problem, count = self.study.problem, supported_count(self.study.problem, self.count)

        def of_one(numbers: dict[str, PyTree]) -> HeldOut:
            traced = replace(
                problem,
                options=problem.options._replace(**{name: numbers[name] for name in NUMBERS}),
                feature_weight=numbers["feature_weight"],
                mode=Mode.TRACED,
            )
            return cross_validate_problem(traced, self.folds, count).held_out

        def of_chunk(chunk: dict[str, PyTree], _: object) -> Pooled:
            with jax.enable_x64(problem.dtype == np.float64 or jax.enable_x64.value):
                held_out = on_host(jax.vmap(of_one)(chunk))
            warn_unless_converged(held_out.converged)
            return Pooled(self.judge(held_out, measure, chunk["scale_y"] != 0))

        n, p, _ = problem.shape
        most = min(_MOST_SWEPT_ELEMENTS // (len(self.folds.number) * n * p), self.most_at_once)
        return map_chunks(of_chunk, numbers, max(most, 1), equal=True).kept

    @cached_property
    def _template(self) -> CVResult:
        """All that a result holds beside the predictions is the same for every candidate."""
        on_numpy = self.study.with_problem(replace(self.study.problem, backend="numpy"))
        return on_host(on_numpy.cross_validate(self.folds, 0))

    @property
    def most_at_once(self) -> int:
        n, p, q = self.study.problem.shape
        per_candidate = (self.folds.held.is_real.size + n) * (self.count + 1) * (q + 1)
        return max(_MOST_ELEMENTS // (per_candidate + p), 1)

    def judge(
        self, held_out: HeldOut, measure: Measure, y_is_scaled: np.ndarray | None = None
    ) -> PyTree:
        """Of the stack of results that these predictions make."""
        result = changed(self._template, held_out=with_count(held_out, self.count))
        return measure(result if y_is_scaled is None else changed(result, y_is_scaled=y_is_scaled))

    def _batches(self, weights: Real[np.ndarray, "k p"]) -> Iterator[slice]:
        """Runs of candidates. One ends early where the rest do without enough of its columns."""
        work_per_column = 2 * len(self.folds.number) * self.study.problem.shape[0] * self.count
        start = 0
        while start < len(weights):
            is_used = weights[start : start + self.most_at_once] != 0
            width_from = np.logical_or.accumulate(is_used[::-1]).sum(axis=1)[::-1]
            saved = (width_from[0] - width_from) * np.arange(len(is_used), 0, -1) * work_per_column
            cut = int(saved.argmax())
            pays = saved[cut] > _WORK_OF_A_RUN and not compiles(self.study.problem)
            length = cut if pays else len(is_used)
            yield slice(start, start + length)
            start += length

    def _weighted(self, weights: Real[np.ndarray, "k p"]) -> HeldOut:
        problem, size = self.study.problem, len(weights)
        if compiles(problem):  # Powers of two let steps of a search share their programs.
            weights = weights[
                np.arange(min(1 << (size - 1).bit_length(), self.most_at_once)) % size
            ]
        elif 0 < len(columns := np.flatnonzero(weights.any(axis=0))) < weights.shape[1]:
            problem, weights = problem.with_columns(columns), weights[:, columns]
        count = supported_count(problem, self.count)
        subsets = stack_of(len(weights), column_weight=weights)
        with problem.mode.computing():
            found = problem.run(summarise_held_out, count, Detail.PREDICTIONS, self.folds, subsets)
        warn_unless_converged(found.converged)
        return jax.tree.map(lambda part: np.asarray(part).swapaxes(0, 1)[:size], found)


def numbers_of(problem: Problem) -> dict[str, PyTree]:
    """The settings that JAX can trace, in one type whatever their values."""
    numbers = {name: getattr(problem.options, name) for name in NUMBERS}
    numbers |= {name: np.asarray(numbers[name], problem.dtype) for name in ("scale", "scale_y")}
    weight = problem.feature_weight
    numbers["feature_weight"] = (
        np.ones(problem.shape[1], problem.dtype) if weight is None else weight
    )
    return jax.tree.map(np.asarray, numbers)
