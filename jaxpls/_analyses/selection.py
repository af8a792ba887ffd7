"""Choose a component count by a rule, and fit that model on all rows."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, Unpack

import numpy as np
from jaxtyping import Int

from .._backend.arrays import AnyArray, is_traced
from .._inputs.arguments import active_rows, read_units
from .._inputs.options import Options
from .._inputs.problem import Problem, read_problem
from .._inputs.schemes import default_repeats, read_bands
from .._resampling.bands import Bands
from .._results.cv_result import CVResult, Selection
from .._results.rules import RULES, RuleName, Sampling
from .._routes.resample import Resample
from .cross_validation import cross_validate_problem, most_components
from .fit import fit_problem


def select_n_components(
    X: Any,
    Y: Any,
    max_components: int | None = None,
    *,
    cv: Any = 5,
    n_repeats: int | None = None,
    groups: Any = None,
    random_state: Any = 0,
    with_r2x: bool = False,
    rule: RuleName = "1se",
    **options: Unpack[Options],
) -> Selection:
    """Choose the component count by cross-validation, and fit that model on all rows.

    Takes the arguments of `cross_validate`, with 10 repeats of a fold count by default.

    Args:
        rule: "1se", the fewest components within one standard error of the best; "min", the best;
            "q2_increment", more components only for 0.01 more Q2; or "randomization", the fewest
            not worse than the best by van der Voet's test at 1%, which takes a group's rows
            as one observation. Any of them may choose 0.
    """
    require_rule(rule)
    problem = read_problem(X, Y, options, random_state)
    folds = read_bands(problem, cv, default_repeats(cv, n_repeats), groups, random_state)
    result = cross_validate_problem(problem, folds, max_components, with_r2x)
    units = read_units(problem, groups, cv) if rule == "randomization" else None
    return select(problem, folds, result, rule, random_state, units)


def select(
    problem: Problem,
    folds: Resample | Bands,
    result: CVResult,
    rule: str,
    random_state: Any = 0,
    units: Int[np.ndarray, " n"] | None = None,
) -> Selection:
    """The choice that `rule` makes from `result`, which came from `folds`, and its model."""
    chosen = choose_count(problem, result, rule, random_state, units)
    if isinstance(chosen, int):
        model = fit_problem(problem, chosen)
    else:
        model = fit_problem(problem, result.max_components, chosen)
    could_try_more = result.max_components < most_components(problem, folds)
    return Selection(chosen, model, result, rule, could_try_more)


def choose_count(
    problem: Problem,
    result: CVResult,
    rule: str,
    random_state: Any,
    units: Int[np.ndarray, " n"] | None = None,
) -> int | Int[AnyArray, ""]:
    """An int, unless it is traced. `units` come from `read_units`, and are rows by default."""
    if units is None:
        sampling = Sampling(random_state, np.arange(problem.shape[0]), problem.shape[0])
    else:
        sampling = Sampling(random_state, units, len(np.unique(units[active_rows(problem)])))
    with problem.mode.computing():
        chosen = RULES[rule](result, sampling)
        if is_traced(chosen):
            return chosen
        if not np.isfinite(np.asarray(result.press)).all():
            raise OverflowError(f"The squared errors overflow {problem.dtype}. Rescale Y.")
    return int(chosen)


def require_rule(rule: str, allowed: Collection[str] = tuple(RULES), context: str = "") -> None:
    if not isinstance(rule, str) or rule not in allowed:
        names = ", ".join(map(repr, allowed))
        raise ValueError(f"{context}rule must be one of {names}, not {rule!r}.")
