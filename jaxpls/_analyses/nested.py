"""Cross-validate the whole procedure of choosing a component count and fitting it."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np
from jaxtyping import Int

from .._backend.arrays import AnyArray, namespace
from .._backend.progress import map_with_progress
from .._inputs.arguments import read_units
from .._inputs.checks import read_count
from .._inputs.classes import read_targets
from .._inputs.options import Options
from .._inputs.schemes import default_repeats, is_fold_count, read_bands
from .._results.nested_result import NestedCVResult
from .._results.rules import RuleName
from .classification import cross_validate_classes
from .cross_validation import cross_validate_problem, default_max_components
from .selection import choose_count, require_rule


def nested_cross_validate(
    X: Any,
    Y: Any,
    max_components: int | None = None,
    *,
    cv: Any = 5,
    n_repeats: int = 1,
    inner_cv: Any = 5,
    inner_repeats: int | None = None,
    groups: Any = None,
    random_state: Any = 0,
    rule: RuleName = "1se",
    balanced: bool = False,
    **options: Unpack[Options],
) -> NestedCVResult:
    """The error of `select_n_components`, run afresh on each outer fold's training rows.

    The error at the count that cross-validation chose is too low, as the choice was made on it.

    Args:
        X: The features, n x p.
        Y: The targets, n x q or n, or a class for each row, as text or as a categorical.
            Classes have stratified folds, and are judged as `select_classifier` judges them.
        max_components: The largest count. By default 20, or as many as the data allows.
        cv: The outer folds, as in `cross_validate`.
        n_repeats: How often to deal the outer folds afresh.
        inner_cv: The folds that choose: a fold count, "loo" or a scikit-learn splitter.
        inner_repeats: How often to deal those afresh. By default 10 for a fold count.
        groups: A label for each row. Neither kind of fold splits a group. Nor do the inner
            folds split replicates that fold labels in `cv` hold together.
        random_state: Seeds both kinds of fold.
        rule: As in `select_n_components`.
        balanced: As in `fit_classifier`. Y is then read as classes, even if it holds numbers.
        **options: See `Options`.
    """
    require_rule(rule)
    if not (is_fold_count(inner_cv) or hasattr(inner_cv, "split")):  # Strings split too.
        raise TypeError(
            'inner_cv must be a fold count, "loo" or a splitter, as it is applied to the '
            "training rows of each outer fold."
        )
    inner_repeats = default_repeats(inner_cv, inner_repeats)
    problem, task = read_targets(X, Y, options, balanced)
    if task is None:
        folds = read_bands(problem, cv, n_repeats, groups, random_state)
        outer = cross_validate_problem(problem, folds, max_components)
    else:
        require_rule(rule, ("1se", "min"), "For class errors, ")
        folds = read_bands(problem, cv, n_repeats, groups, random_state, task.codes)
        stacks = tuple(map(task.balanced_within, folds.stacks))
        outer = cross_validate_classes(task, folds._replace(stacks=stacks), max_components)
    units = read_units(problem, groups, cv)

    def choose(number: int) -> int | AnyArray:
        fold = folds.fold(number)
        times = np.asarray(fold.for_training(fold.weights(np.ones(len(units), problem.dtype))))
        rows = np.flatnonzero(times)
        classes = task and task.subset(rows, times[rows]).balanced_again()
        training = classes.problem if classes else problem.subset(rows, times[rows])
        codes = classes.codes if classes else None
        try:
            scheme, kept_whole = _inner_scheme(inner_cv, units[rows], groups is not None)
            inner = read_bands(training, scheme, inner_repeats, kept_whole, random_state, codes)
        except (TypeError, ValueError) as error:
            raise type(error)(f"inner_cv does not suit outer fold {number}. {error}") from None
        limit = default_max_components(training, inner)
        if max_components is not None:
            limit = problem.options.method.most_components(*training.shape)
        limit = min(limit, outer.max_components)
        if classes is None:
            result = cross_validate_problem(training, inner, limit)
        else:
            result = cross_validate_classes(classes, inner, limit)
        return choose_count(training, result, rule, random_state, read_units(training, kept_whole))

    with problem.mode.computing():
        chosen = map_with_progress(choose, range(outer.n_folds))
        return NestedCVResult(problem.keep(namespace(*chosen).stack(chosen)), outer, rule)


def _inner_scheme(
    inner_cv: Any, units: Int[np.ndarray, " m"], has_groups: bool
) -> tuple[Any, Int[np.ndarray, " m"] | None]:
    """The inner `cv` and `groups`. Units that the outer labels imply may be too few for a count."""
    if has_groups:
        return inner_cv, units
    n_units = len(np.unique(units))
    if n_units in (1, len(units)) or hasattr(inner_cv, "get_n_splits"):
        return inner_cv, None
    if is_fold_count(inner_cv):
        inner_cv = min(read_count("cv", inner_cv, 2), n_units)
    return inner_cv, units
