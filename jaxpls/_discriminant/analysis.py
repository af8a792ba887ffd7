"""Fit a classifier, cross-validate it, and choose its component count."""

from dataclasses import fields
from typing import Any, Literal, Unpack

from .._boundary.checks import is_traced, require_memory
from .._boundary.cross_validation import _most_components, cross_validate_problem
from .._boundary.fit import fit_problem
from .._boundary.options import Options
from .._boundary.schemes import is_fold_count
from .._resampling.folds import Splits
from .._resampling.rules import RULES
from .classifier import Classifier
from .coding import class_scores, winning_class
from .probabilities import fit_sharpness
from .problem import ClassProblem, read_class_problem, read_class_splits
from .results import ClassCVResult, ClassSelection


def fit_classifier(
    X: Any,
    labels: Any,
    n_components: int,
    *,
    balanced: bool = False,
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
        cv: With `n_repeats`, `groups` and `random_state`, the folds whose held-out scores the
            probabilities are fitted on. See `cross_validate_classifier`. They do not affect the
            predicted labels.
        **options: See `Options`. Any method that is built to predict will do.
    """
    task = read_class_problem(X, labels, options, balanced)
    count = task.problem.read_components("n_components", n_components)
    splits = read_class_splits(task, cv, n_repeats, groups, random_state)
    return _refit(task, cross_validate_classes(task, splits, count), count)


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
    splits = read_class_splits(task, cv, n_repeats, groups, random_state)
    return cross_validate_classes(task, splits, max_components)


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
    **options: Unpack[Options],
) -> ClassSelection:
    """Choose the component count by balanced error, and fit that classifier on all rows.

    Takes the arguments of `cross_validate_classifier`, with 10 repeats of a fold count by default.

    Args:
        rule: "1se", the fewest components within one standard error of the best, or "min", the
            best. Either may choose 0.
    """
    if rule not in ("1se", "min"):
        raise ValueError(f"For class errors, rule must be '1se' or 'min', not {rule!r}.")
    task = read_class_problem(X, labels, options, balanced)
    if n_repeats is None:
        n_repeats = 10 if is_fold_count(cv) else 1
    splits = read_class_splits(task, cv, n_repeats, groups, random_state)
    result = cross_validate_classes(task, splits, max_components)
    with task.problem.mode.computing():
        chosen = RULES[rule](result, 0)
    chosen = chosen if is_traced(chosen) else int(chosen)
    could_try_more = result.max_components < _most_components(task.problem, splits)
    return ClassSelection(chosen, _refit(task, result, chosen), result, rule, could_try_more)


def cross_validate_classes(
    task: ClassProblem, splits: Splits, max_components: Any
) -> ClassCVResult:
    result = cross_validate_problem(task.problem, splits, max_components)
    cells = splits.folds.held.size * (result.max_components + 1) * len(task.classes.labels)
    require_memory(
        3.0 * cells * task.problem.dtype.itemsize,
        "The held-out class scores",
        "Use fewer repeats or components.",
    )
    with task.problem.mode.computing():
        return ClassCVResult(
            **{field.name: getattr(result, field.name) for field in fields(result)},
            fold_classes=winning_class(result.fold_predictions),
            classes_=task.classes,
        )


def _refit(task: ClassProblem, result: ClassCVResult, count: Any) -> Classifier:
    """The classifier on all rows, with probabilities from the held-out scores at `count`."""
    if is_traced(count):
        model = fit_problem(task.problem, result.max_components).truncate(count)
    else:
        model = fit_problem(task.problem, count)
    with task.problem.mode.computing():
        scores = class_scores(result.fold_predictions[:, count])
        sharpness = fit_sharpness(scores, result._held_members)
        return Classifier(model, sharpness, result.confusion[count], task.classes)
