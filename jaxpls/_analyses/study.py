"""A problem with numbers or classes to predict, which a search treats alike."""

from __future__ import annotations

from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, NamedTuple, Self, TypeVar, cast

import jax
import numpy as np
from jaxtyping import Float, Int, Real

from .._backend.arrays import AnyArray
from .._backend.meshes import sharding_of
from .._inputs.classes import ClassProblem, read_targets
from .._inputs.options import Options
from .._inputs.placement import Mode
from .._inputs.problem import Problem
from .._inputs.schemes import read_folds
from .._results.capped import with_capped_errors
from .._results.class_cv_result import ClassCVResult
from .._results.cv_result import CVResult, Selection
from .._results.held_out import HeldOut
from .._results.nested_result import NestedCVResult
from .._routes.resample import Resample
from .classification import cross_validate_classes, with_limits, with_probabilities
from .cross_validation import cross_validate_problem
from .selection import require_rule, select

Tree = TypeVar("Tree")


@dataclass(frozen=True)
class Trial:
    """One run of a search: the rows that it sees, and its folds, numbered among those rows."""

    folds: Resample
    count: int
    units: Int[np.ndarray, " m"]
    rows: tuple[Int[np.ndarray, " m"], Float[np.ndarray, " m"]] | None = None
    """Their numbers, and how often each counts. None is all rows."""


class Yardstick(NamedTuple):
    """How a search weighs outliers and targets, alike for all its candidates."""

    is_capped: bool = False
    scales_y: bool = False

    def applied_to(self, result: CVResult) -> CVResult:
        result = with_outliers_capped(result) if self.is_capped else result
        return replace(result, y_is_scaled=np.array(True)) if self.scales_y else result


class Study(NamedTuple):
    problem: Problem
    classes: ClassProblem | None

    def with_problem(self, problem: Problem) -> Self:
        return type(self)(problem, self.classes and self.classes._replace(problem=problem))

    def with_weight(self, weight: Real[np.ndarray, " p"]) -> Self:
        """With its feature weights multiplied by `weight`."""
        weight, given = weight.astype(self.problem.dtype), self.problem.feature_weight
        weight = weight if given is None else weight * given
        return self.with_problem(replace(self.problem, feature_weight=weight))

    def subset(self, rows: Int[np.ndarray, " m"], times: Float[np.ndarray, " m"]) -> Self:
        with self.problem.mode.computing():
            classes = self.classes and self.classes.subset(rows, times)
            problem = classes.problem if classes else self.problem.subset(rows, times)
        return type(self)(problem, classes)

    def on(self, trial: Trial) -> Self:
        if trial.rows is None:
            return self
        part = self.subset(*trial.rows)
        return part.with_problem(part.classes.balanced_again().problem) if part.classes else part

    def read_folds(self, cv: Any, n_repeats: Any, groups: Any, random_state: Any) -> Resample:
        codes = None if self.classes is None else self.classes.codes
        return read_folds(self.problem, cv, n_repeats, groups, random_state, codes)

    def require_rule(self, rule: str) -> None:
        if self.classes is None:
            require_rule(rule)
        else:
            require_rule(rule, ("1se", "min"), "For class errors, ")

    def cross_validate(self, folds: Resample, count: int) -> CVResult:
        """The curves stay level past the most components that the problem can have."""
        supported = supported_count(self.problem, count)
        if self.classes is None:
            result = cross_validate_problem(self.problem, folds, supported)
        else:
            result = cross_validate_classes(self.classes, folds, supported)
        if supported == count:
            return result
        held_out = with_count(on_host(result.held_out), count)
        return replace(result, held_out=jax.tree.map(self.problem.keep, held_out))

    def select(
        self,
        trial: Trial,
        rule: str,
        random_state: Any,
        yardstick: Yardstick,
        nested: NestedCVResult | None,
    ) -> Selection:
        """The count that `rule` chooses, and the model or classifier on all rows."""
        result = self.cross_validate(trial.folds, trial.count)
        with self.problem.mode.computing():
            judged = yardstick.applied_to(result)
        choice = select(self.problem, trial.folds, judged, rule, random_state, trial.units)
        choice = replace(choice, cv=result)
        if self.classes is None or not isinstance(result, ClassCVResult):
            return choice
        # The folds that made the choice would make a classifier too sure of itself.
        tested = result if nested is None else cast("ClassCVResult", nested.cv)
        model = with_probabilities(self.classes, choice.model, tested, choice.n_components)
        return replace(choice, model=with_limits(model, self.classes, trial.folds, trial.units))


def read_study(name: str, X: Any, Y: Any, options: Options, balanced: bool) -> Study:
    study = Study(*read_targets(X, Y, options, balanced))
    if study.problem.mode is Mode.TRACED:
        raise TypeError(
            f"{name} cannot be traced, as each choice decides what it computes next. "
            "Under jit, use jax.vmap over cross_validate."
        )
    if sharding_of(study.problem.x.values) is None:
        return study
    return read_study(name, *from_jax(X, Y, options), balanced)


def from_jax(X: Any, Y: Any, options: Any) -> tuple[Any, Any, Any]:
    """With JAX's arrays on the host, where the engine compiles only if that pays."""

    def convert(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: convert(each) for key, each in value.items()}
        return np.asarray(value) if isinstance(value, jax.Array) else value

    return convert(X), convert(Y), convert(options)


def supported_count(problem: Problem, count: int) -> int:
    return min(count, problem.options.method.most_components(*problem.shape))


def on_host(tree: Tree) -> Tree:
    return jax.tree.map(np.asarray, tree)


def with_outliers_capped(result: CVResult) -> CVResult:
    """With the errors that `Robust` goes by, for one result or a stack of predictions."""

    def capped(held_out: HeldOut) -> HeldOut:
        if held_out.press.ndim == 3:
            return with_capped_errors(held_out, result.slots, result.y, result.sample_weight)
        members = (jax.tree.map(itemgetter(k), held_out) for k in range(len(held_out.press)))
        return held_out._replace(press=np.stack([capped(member).press for member in members]))

    return replace(result, held_out=capped(result.held_out), is_capped=True)


def with_count(held_out: HeldOut, count: int) -> HeldOut:
    """Cut to `count` components, or filled up with components that change nothing."""
    if (missing := count - held_out.slopes.shape[-2]) == 0:
        return held_out

    def resized(part: AnyArray | None, axis: int, mode: str) -> Any:
        if part is None:
            return None
        widths = [(0, 0)] * part.ndim
        widths[axis] = 0, max(missing, 0)
        return np.pad(part, widths, mode).take(range(part.shape[axis] + missing), axis)  # type: ignore

    return held_out._replace(
        scores=resized(held_out.scores, -2, "constant"),
        slopes=resized(held_out.slopes, -2, "constant"),
        press=resized(held_out.press, -2, "edge"),
        path=resized(held_out.path, -3, "edge"),
        paired_scores=resized(held_out.paired_scores, -3, "constant"),
    )
