"""Cross-validate the whole procedure of choosing a component count and fitting it."""

from typing import Any, Unpack

import jax
import numpy as np

from .._backend.arrays import AnyArray, namespace
from .._backend.progress import map_with_progress
from .._inputs.arguments import read_units
from .._inputs.options import Options
from .._inputs.problem import read_problem
from .._inputs.schemes import default_repeats, is_fold_count, read_folds
from .._results.nested_result import NestedCVResult
from .._results.rules import RuleName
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
    **options: Unpack[Options],
) -> NestedCVResult:
    """The error of `select_n_components`, run afresh on each outer fold's training rows.

    The error at the count that cross-validation chose is too low, as the choice was made on it.

    Args:
        X: The features, n x p.
        Y: The targets, n x q, or n for one target.
        max_components: The largest count. By default 20, or as many as the data allows.
        cv: The outer folds, as in `cross_validate`.
        n_repeats: How often to deal the outer folds afresh.
        inner_cv: The folds that choose: a fold count, "loo" or a scikit-learn splitter.
        inner_repeats: How often to deal those afresh. By default 10 for a fold count.
        groups: A label for each row. Neither kind of fold splits a group.
        random_state: Seeds both kinds of fold.
        rule: As in `select_n_components`.
        **options: See `Options`.
    """
    require_rule(rule)
    if not (is_fold_count(inner_cv) or hasattr(inner_cv, "split")):  # Strings split too.
        raise TypeError(
            'inner_cv must be a fold count, "loo" or a splitter, as it is applied to the '
            "training rows of each outer fold."
        )
    inner_repeats = default_repeats(inner_cv, inner_repeats)
    problem = read_problem(X, Y, options)
    folds = read_folds(problem, cv, n_repeats, groups, random_state)
    outer = cross_validate_problem(problem, folds, max_components)
    units = read_units(problem, groups)

    def choose(number: int) -> int | AnyArray:
        fold = jax.tree.map(lambda part: part[number], folds)
        times = fold.for_training(fold.weights(np.ones(len(units), problem.dtype)))
        rows = np.flatnonzero(times)
        training = problem.subset(rows, times[rows])
        inner_groups = None if groups is None else units[rows]
        try:
            inner = read_folds(training, inner_cv, inner_repeats, inner_groups, random_state)
        except (TypeError, ValueError) as error:
            raise type(error)(f"inner_cv does not suit outer fold {number}. {error}") from None
        limit = default_max_components(training, inner)
        if max_components is not None:
            limit = problem.options.method.most_components(*training.shape)
        result = cross_validate_problem(training, inner, min(limit, outer.max_components))
        return choose_count(training, result, rule, random_state)

    with problem.mode.computing():
        chosen = map_with_progress(choose, range(outer.n_folds))
        return NestedCVResult(problem.keep(namespace(*chosen).stack(chosen)), outer, rule)
