"""Cross-validate every component count, and choose one."""

from typing import Any, Unpack

import numpy as np
from jaxtyping import Float

from .._resampling.distances import summarise_x_press
from .._resampling.folds import Splits
from .._resampling.held_out import summarise_held_out
from .._resampling.masks import as_masks
from .._resampling.rules import RULES, RuleName
from ..kernels._arithmetic import AnyArray, safe_divide
from .checks import is_traced, require_memory
from .cv_result import CVResult, Selection
from .display import Names
from .fit import fit_problem, warn_unless_converged
from .meshes import has_split_rows
from .narrowing import narrowed
from .options import Options
from .problem import Problem, read_problem
from .schemes import is_fold_count, read_random_state, read_splits
from .sweeps import sweep

DEFAULT_MAX_COMPONENTS = 20


def cross_validate(
    X: Any,
    Y: Any,
    max_components: int | None = None,
    *,
    cv: Any = 5,
    n_repeats: int = 1,
    groups: Any = None,
    random_state: Any = 0,
    with_r2x: bool = False,
    **options: Unpack[Options],
) -> CVResult:
    """Held-out errors of the models with 0 to `max_components` components.

    Centring and scaling come from each fold's training rows alone.

    Args:
        X: The features, n x p.
        Y: The targets, n x q, or n for one target.
        max_components: The largest count. By default 20, or as many as the data allows.
        cv: A fold count, "loo", a fold label for each row, a scikit-learn splitter, or
            (train, test) index pairs. A count gives the folds of scikit-learn's `RepeatedKFold`.
        n_repeats: How often to deal a fold count's folds afresh.
        groups: A label for each row. Rows with the same label are never split.
        random_state: Seeds the folds of a fold count.
        with_r2x: Also find `r2x`, the held-out R2 of X. That takes a second pass over the folds.
        **options: See `Options`.
    """
    problem = read_problem(X, Y, options)
    splits = read_splits(problem, cv, n_repeats, groups, random_state)
    return cross_validate_problem(problem, splits, max_components, with_r2x)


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
            not worse than the best by van der Voet's test at 1%. Any of them may choose 0.
    """
    if rule not in RULES:
        raise ValueError(f"rule must be one of {', '.join(map(repr, RULES))}, not {rule!r}.")
    problem = read_problem(X, Y, options)
    if n_repeats is None:
        n_repeats = 10 if is_fold_count(cv) else 1
    generator = read_random_state(random_state)
    splits = read_splits(problem, cv, n_repeats, groups, generator)
    result = cross_validate_problem(problem, splits, max_components, with_r2x)
    with problem.mode.computing():
        chosen = RULES[rule](result, int(generator.randint(2**31)))
    if is_traced(chosen):
        model = fit_problem(problem, result.max_components).truncate(chosen)
    else:
        if not np.isfinite(np.asarray(result.press)).all():
            raise OverflowError(f"The squared errors overflow {problem.dtype}. Rescale Y.")
        chosen = int(chosen)
        model = fit_problem(problem, chosen)
    could_try_more = result.max_components < _most_components(problem, splits)
    return Selection(chosen, model, result, rule, could_try_more)


def cross_validate_problem(
    problem: Problem, splits: Splits, max_components: Any, with_r2x: bool = False
) -> CVResult:
    if max_components is None:
        max_components = min(DEFAULT_MAX_COMPONENTS, _most_components(problem, splits))
    count = problem.read_components("max_components", max_components, splits)
    n, _, q = problem.shape
    masks = as_masks(splits.folds, n) if has_split_rows(problem.x.values) else None
    folds = splits.folds if masks is None else masks
    n_folds, width = folds.is_held.shape
    require_memory(
        2.0 * n_folds * (count + 1) * (splits.folds.held.shape[1] + 2 * q) * problem.dtype.itemsize,
        f"The results of {n_folds} folds",
        "Use fewer folds, repeats or components.",
    )
    with problem.mode.computing():
        narrow = narrowed(problem, n_folds * count)
        held_out = sweep(narrow, summarise_held_out, splits._replace(folds=folds), count, False)
        warn_unless_converged(held_out.converged)
        return CVResult(
            held_out.trim(count, width),
            problem.keep(folds.held if masks is None else np.indices((n_folds, n))[1]),
            problem.keep(folds.is_held),
            problem.keep(problem.y.values.astype(problem.dtype)),
            problem.keep(problem.sample_weight),
            problem.keep(problem.options.scale_y != 0),
            problem.y_is_vector,
            Names(problem.x.columns, problem.y.columns),
            held_in_order=masks is not None,
            r2x=held_out_r2x(problem, splits, count) if with_r2x else None,
        )


def held_out_r2x(problem: Problem, splits: Splits, count: int) -> Float[AnyArray, " counts"]:
    """The share of held-out, preprocessed X that 0, 1, 2, ... components describe."""
    press = sweep(problem, summarise_x_press, splits, count, keeps_vectors=True).sum(axis=0)
    return safe_divide(press[0] - press[: count + 1], press[0])


def _most_components(problem: Problem, splits: Splits) -> int:
    """As many as the smallest training set can support, once it is centred."""
    n, p, q = problem.shape
    n_training = int(splits.folds.training_rows(np.ones(n)).min())
    return problem.options.method.most_components(n_training - 1, p, q)
