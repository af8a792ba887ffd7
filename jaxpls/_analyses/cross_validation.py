"""Cross-validate every component count."""

from typing import Any, Unpack

import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray
from .._backend.meshes import has_split_rows
from .._engine.job import Detail
from .._inputs.checks import require_memory
from .._inputs.options import Options
from .._inputs.problem import Problem, read_problem
from .._inputs.schemes import read_folds
from .._inputs.tables import Names
from .._resampling.masks import as_masks
from .._results.cv_result import CVResult
from .._results.distances import summarise_x_press
from .._results.held_out import summarise_held_out
from .._results.metrics import explained
from .._routes.resample import Resample
from .fit import warn_unless_converged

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
    problem = read_problem(X, Y, options, random_state)
    folds = read_folds(problem, cv, n_repeats, groups, random_state)
    return cross_validate_problem(problem, folds, max_components, with_r2x)


def cross_validate_problem(
    problem: Problem, folds: Resample, max_components: Any, with_r2x: bool = False
) -> CVResult:
    if max_components is None:
        max_components = default_max_components(problem, folds)
    count = problem.read_components("max_components", max_components, folds)
    (n, _, q), (n_folds, width) = problem.shape, folds.held.is_real.shape
    require_memory(
        2.0 * n_folds * (count + 1) * (width + 2 * q) * problem.dtype.itemsize,
        f"The results of {n_folds} folds",
        "Use fewer folds, repeats or components.",
    )
    masks = as_masks(folds, n) if has_split_rows(problem.x.values) else None
    held, is_held = (masks or folds).held
    with problem.mode.computing():
        held_out = problem.run(summarise_held_out, count, Detail.PREDICTIONS, masks or folds)
        warn_unless_converged(held_out.converged)
        return CVResult._of(
            held_out=held_out if count else held_out.without_components(),
            held=problem.keep(np.indices((n_folds, n))[1] if held is None else held),
            is_held=problem.keep(is_held),
            y=problem.keep(problem.y.values.astype(problem.dtype)),
            sample_weight=problem.keep(problem.sample_weight),
            y_is_scaled=problem.keep(problem.options.scale_y != 0),
            y_is_vector=problem.y_is_vector,
            names=Names(problem.x.columns, problem.y.columns),
            held_in_order=held is None,
            r2x=_held_out_r2x(problem, folds, count) if with_r2x else None,
        )


def default_max_components(problem: Problem, folds: Resample) -> int:
    return min(DEFAULT_MAX_COMPONENTS, problem.most_components(folds))


def _held_out_r2x(problem: Problem, folds: Resample, count: int) -> Float[AnyArray, " counts"]:
    """The share of held-out, preprocessed X that 0, 1, 2, ... components describe."""
    press = problem.run(summarise_x_press, count, Detail.VECTORS, folds).sum(axis=0)
    return explained(press[: count + 1], press[0])
