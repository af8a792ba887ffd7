"""Fit a classifier, cross-validate it, and choose its component count."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any, Literal, Unpack

import jax
import numpy as np
from jaxtyping import Float, Int

from .._backend.arrays import AnyArray, is_traced, namespace, sum_by_label
from .._inputs.arguments import read_confidence, read_units
from .._inputs.checks import require_memory
from .._inputs.classes import ClassProblem, read_class_problem
from .._inputs.coding import class_scores
from .._inputs.options import Options
from .._inputs.schemes import default_repeats, read_bands, read_folds
from .._resampling.bands import Bands, as_bands
from .._results.class_cv_result import ClassCVResult, ClassSelection
from .._results.classifier import Classifier
from .._results.model import PLSModel
from .._results.probabilities import fit_sharpness
from .._routes.resample import Resample, n_covering
from .calibration import held_out_limits
from .cross_validation import cross_validate_problem
from .fit import fit_problem
from .selection import require_rule, select

DEFAULT_CONFIDENCE = 0.95
_FOLDS_FOR_LIMITS = 5
_LEAST_CLASS_SHARE = 1e-3  # Keeps the level of a limit below 1 in float32.


def fit_classifier(
    X: Any,
    labels: Any,
    n_components: int,
    *,
    balanced: bool = False,
    confidence: Any = DEFAULT_CONFIDENCE,
    cv: Any = 5,
    n_repeats: int = 1,
    groups: Any = None,
    random_state: Any = 0,
    **options: Unpack[Options],
) -> Classifier:
    """Fit PLS-DA: a regression on class indicators. Two classes are one 0/1 target.

    Args:
        X: The features, n x p.
        labels: A label for each row, of any type that can be sorted.
        n_components: How many components to find.
        balanced: Reweight the rows so that every class counts the same. Without it, a rare class
            is seldom predicted unless it stands well apart.
        confidence: The least share of any class's new rows that each limit of `belongs` holds.
        cv: With `n_repeats`, `groups` and `random_state`, the folds whose held-out rows give the
            probabilities and the limits. See `cross_validate_classifier`. They do not affect
            which class is nearest.
        **options: See `Options`. Any method that is built to predict will do.
    """
    task = read_class_problem(X, labels, options, balanced)
    confidence = read_confidence(confidence, task.problem.dtype)
    count = task.problem.read_components("n_components", n_components)
    folds = read_bands(task.problem, cv, n_repeats, groups, random_state, task.codes)
    result = cross_validate_classes(task, folds, count)
    classifier = with_probabilities(task, fit_problem(task.problem, count), result, count)
    return with_limits(classifier, task, folds, read_units(task.problem, groups, cv), confidence)


def cross_validate_classifier(
    X: Any,
    labels: Any,
    max_components: int | None = None,
    *,
    balanced: bool = False,
    cv: Any = 5,
    n_repeats: int = 1,
    groups: Any = None,
    random_state: Any = 0,
    **options: Unpack[Options],
) -> ClassCVResult:
    """Held-out class errors of the classifiers with 0 to `max_components` components.

    Takes the arguments of `cross_validate`, and `labels` and `balanced` as `fit_classifier` does.
    A fold count gives stratified folds: each has its share of every class, as far as `groups`,
    which are never split, allow. A scikit-learn splitter is given the classes as its `y`.
    """
    task = read_class_problem(X, labels, options, balanced)
    folds = read_bands(task.problem, cv, n_repeats, groups, random_state, task.codes)
    return cross_validate_classes(task, folds, max_components)


def select_classifier(
    X: Any,
    labels: Any,
    max_components: int | None = None,
    *,
    balanced: bool = False,
    cv: Any = 5,
    n_repeats: int | None = None,
    groups: Any = None,
    random_state: Any = 0,
    rule: Literal["1se", "min"] = "1se",
    confidence: Any = DEFAULT_CONFIDENCE,
    **options: Unpack[Options],
) -> ClassSelection:
    """Choose the component count by balanced error, and fit that classifier on all rows.

    Takes the arguments of `cross_validate_classifier`, with 10 repeats of a fold count by default.

    Args:
        rule: "1se", the fewest components within one standard error of the best, or "min", the
            best. "1se" chooses 0 unless the best is clearly better than guessing, and "min" only
            if it is no better at all.
        confidence: As in `fit_classifier`.
    """
    require_rule(rule, ("1se", "min"), "For class errors, ")
    task = read_class_problem(X, labels, options, balanced)
    confidence = read_confidence(confidence, task.problem.dtype)
    n_repeats = default_repeats(cv, n_repeats)
    folds = read_bands(task.problem, cv, n_repeats, groups, random_state, task.codes)
    result = cross_validate_classes(task, folds, max_components)
    choice = select(task.problem, folds, result, rule)
    classifier = with_probabilities(task, choice.model, result, choice.n_components)
    if not is_traced(choice.n_components):
        units = read_units(task.problem, groups, cv)
        classifier = with_limits(classifier, task, folds, units, confidence)
    return ClassSelection(choice.n_components, classifier, result, rule, choice.could_try_more)


def cross_validate_classes(
    task: ClassProblem, folds: Resample | Bands, max_components: Any
) -> ClassCVResult:
    result = cross_validate_problem(task.problem, folds, max_components)
    cells = result.slots.is_real.size * (result.max_components + 1) * len(task.classes.labels)
    require_memory(
        3.0 * cells * task.problem.dtype.itemsize,
        "The held-out class scores",
        "Use fewer repeats or components.",
    )
    members = {field.name: getattr(result, field.name) for field in fields(result)}
    return ClassCVResult._of(**members, classes_=task.classes)


def with_probabilities(
    task: ClassProblem, model: PLSModel, result: ClassCVResult, count: int | AnyArray
) -> Classifier:
    """`model` as a classifier, with probabilities from the held-out scores at `count`."""
    with task.problem.mode.computing():
        scores = class_scores(result._held_targets[:, count])
        sharpness = fit_sharpness(scores, result._held_members)
        return Classifier(model, sharpness, result.confusion[count], task.classes)


def with_limits(
    classifier: Classifier,
    task: ClassProblem,
    folds: Resample | Bands,
    units: Int[np.ndarray, " n"],
    confidence: Float[AnyArray, ""] | float = DEFAULT_CONFIDENCE,
) -> Classifier:
    """`classifier` with the limits for T2 and SPE that the rows held out by `folds` give."""
    problem, count = task.problem, classifier.model.n_components
    with problem.mode.computing():
        # The rows past a limit may all be of the rarest class, so let fewer past.
        weight = sum_by_label(problem.sample_weight[:, None], task.codes, len(task.classes.labels))
        rarest = namespace(weight).where(weight > 0, weight / weight.sum(), 1).min()
        level = 1 - (1 - confidence) * rarest.clip(min=_LEAST_CLASS_SHARE)
        limits = held_out_limits(problem, _one_repeat(task, folds, units), count, level, units)
    return replace(classifier, t2_limit=limits.t2, spe_limit=limits.spe)


def _one_repeat(
    task: ClassProblem, folds: Resample | Bands, units: Int[np.ndarray, " n"]
) -> Resample:
    """More repeats say little more of a limit, and uneven folds are dealt again into a few."""
    first, *others = as_bands(folds).stacks
    if others:
        return read_folds(task.problem, min(_FOLDS_FOR_LIMITS, units.max() + 1), 1, units, 0)
    n_folds = n_covering(first.held, len(units)) or None
    return jax.tree.map(lambda part: part[:n_folds], first)
