"""Choose among a grid of options by cross-validation."""

from __future__ import annotations

from functools import cache
from typing import Any, Unpack

import jax
import numpy as np
from jaxtyping import Bool

from .._inputs.checks import read_count
from .._inputs.grid import Grid, read_grid
from .._inputs.options import Options
from .._inputs.problem import Problem
from .._pls.sparse import Sparse
from .._results.rules import RuleName, first_lowest
from .._results.search_result import Tuning
from .._routes.resample import Resample
from .cross_validation import DEFAULT_MAX_COMPONENTS, default_max_components
from .fit import fit_problem
from .loss_tables import Read, loss_tables
from .outer_folds import Scheme, lay_out, validate
from .study import Study, from_jax, read_study, supported_count


def tune(
    X: Any,
    Y: Any,
    grid: Any,
    max_components: int | None = None,
    *,
    cv: Any = 5,
    n_repeats: int = 1,
    outer_cv: Any = "auto",
    groups: Any = None,
    random_state: Any = 0,
    rule: RuleName = "1se",
    balanced: bool = False,
    **options: Unpack[Options],
) -> Tuning:
    """Cross-validate every combination of some options on the same folds, and fit the best.

    The candidate with the lowest loss wins, and `rule` chooses its count. That loss is optimistic,
    so the whole search is repeated inside outer folds, whose error is `nested`.

    Args:
        X: The features, n x p.
        Y: The targets, n x q, or n for one target. Text or categories are class labels, and the
            loss is then the balanced error.
        grid: A list of values for each of some `Options`, such as `{"scale": [False, True]}`.
        max_components: The largest count. By default 20, or as many as the data allows.
        cv: With `n_repeats`, `groups` and `random_state`, the folds that choose, as in
            `cross_validate`.
        outer_cv: The folds that test the search, in any form that `cv` takes. None skips them.
            By default there are 5, or those of `cv` if it is a splitter or index pairs.
        rule: As in `select_n_components`.
        balanced: As in `fit_classifier`. It makes classes of numeric labels too.
        **options: Those that all candidates share. See `Options`.
    """
    candidates = read_grid(grid, options)

    def read(varied: dict[str, Any]) -> Study:
        return read_study("tune", X, Y, options | varied, balanced)  # type: ignore

    first = read(candidates.candidate(0))
    first.require_rule(rule)
    folds = first.read_folds(cv, n_repeats, groups, random_state)
    count = _read_max_components(candidates, read, first, max_components, folds)
    layout = lay_out(first, Scheme(cv, n_repeats, outer_cv, groups, random_state), folds, count)
    methods = candidates.values.get("method", [options.get("method")])
    is_capped = any(getattr(method, "is_robust", False) for method in methods)
    tables, yardstick = loss_tables(candidates, read, [layout.whole, *layout.inner], is_capped)
    # Ties go to the fewer components, and then to the earlier candidate.
    best, *winners = (
        int(first_lowest(table.compared.T.ravel())) % candidates.size for table in tables
    )

    def winner(number: int) -> Study:
        """Each outer fold has other shapes, for which JAX would compile just to test one model."""
        return read_study("tune", *from_jax(X, Y, options | candidates.candidate(number)), balanced)

    study = read(candidates.candidate(best))
    nested = frequency = None
    if layout.inner:
        studies = list(map(cache(winner), winners))
        nested = validate(studies[0], layout, studies, rule, random_state, yardstick)
        used = [
            _columns_used(each.on(trial).problem, int(count), "steps" in candidates.values)
            for each, trial, count in zip(studies, layout.inner, nested.n_components, strict=True)
        ]
        if all(each is not None for each in used):
            frequency = np.array(used).mean(axis=0, dtype=study.problem.dtype)
        nested, frequency = jax.tree.map(study.problem.keep, (nested, frequency))
    choice = study.select(layout.whole, rule, random_state, yardstick, nested)
    return Tuning(
        n_components=int(choice.n_components),
        model=choice.model,
        cv=choice.cv,
        nested=nested,
        frequency=frequency,
        rule=rule,
        index=best,
        loss=study.problem.keep(tables[0].own),
        compared_loss=study.problem.keep(tables[0].compared),
        grid=candidates,
    )


def _columns_used(problem: Problem, count: int, by_raw: bool) -> Bool[np.ndarray, " p"] | None:
    """None if the model's columns do not stand for any that other candidates would have."""
    method, used = problem.options.method, problem.columns_in_use
    if isinstance(method, Sparse):
        used = np.count_nonzero(np.asarray(fit_problem(problem, count).x_weights), axis=1) > 0
    if problem.pretreated is None or (method.describes_x and not by_raw):
        return used
    if (sources := problem.pretreated.chain.sources) is None:
        return None
    return np.isin(np.arange(problem.pretreated.chain.n_inputs), np.array(sources)[used])


def _read_max_components(grid: Grid, read: Read, first: Study, given: Any, folds: Resample) -> int:
    """It is enough that one candidate can have so many. Steps and methods may limit the others."""
    wanted = DEFAULT_MAX_COMPONENTS if given is None else read_count("max_components", given, 0)
    limiting = grid.only("steps", "method")
    widest, enough = first.problem, min(wanted, first.problem.shape[0])
    for number in range(1, limiting.size):
        if supported_count(widest, wanted) == enough:
            break
        problem = read(grid.candidate(0) | limiting.candidate(number)).problem
        widest = max(widest, problem, key=lambda one: supported_count(one, wanted))
    if given is None:
        return default_max_components(widest, folds)
    return widest.read_components("max_components", given, folds)
