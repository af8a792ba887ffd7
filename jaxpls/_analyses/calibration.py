"""Fit a model, and find the limits to monitor new rows with."""

from typing import Any, Literal, Unpack

import numpy as np
from jax.tree_util import Partial
from jaxtyping import Float

from .._backend.arrays import AnyArray, epsilon, is_traced, namespace, safe_divide, safe_sqrt
from .._engine.job import Detail
from .._inputs.arguments import read_confidence, read_units
from .._inputs.options import Options
from .._inputs.problem import Problem, read_problem
from .._inputs.schemes import read_folds
from .._resampling.folds import resubstitution
from .._results.distances import Distances, summarise_distances
from .._results.limits import (
    empirical_limit,
    error_inflation,
    student_quantile,
    textbook_spe_limit,
    textbook_t2_limit,
)
from .._results.model import PLSModel
from .._results.monitor import Monitor
from .._routes.resample import Resample
from .fit import fit_problem, warn_unless_converged

# Folds that train on nearly all rows behave like the final model. Fewer make the limits too wide.
DEFAULT_FOLDS = 20


def calibrate(
    X: Any,
    Y: Any,
    n_components: int,
    confidence: Any = 0.95,
    *,
    limits: Literal["held_out", "textbook"] = "held_out",
    cv: Any = None,
    n_repeats: int = 1,
    groups: Any = None,
    random_state: Any = 0,
    **options: Unpack[Options],
) -> Monitor:
    """Fit a model, with limits for T2 and SPE and intervals for its predictions.

    Args:
        X: The features of rows from normal operation, n x p.
        Y: The targets, n x q, or n for one target.
        n_components: How many components to find.
        confidence: The share of ordinary new rows that each limit and interval should hold.
        limits: "held_out" takes them from cross-validation. "textbook" uses the usual formulas
            on the training rows, which are too tight on wide data, and cannot be traced.
        cv: As in `cross_validate`. By default 20 folds, or one for each row or group if fewer.
        n_repeats: As in `cross_validate`.
        groups: A label for each row. Rows with the same label are never split.
        random_state: Seeds the folds of a fold count.
        **options: See `Options`.
    """
    if limits not in ("held_out", "textbook"):
        raise ValueError(f'limits must be "held_out" or "textbook", not {limits!r}.')
    problem = read_problem(X, Y, options)
    count = problem.read_components("n_components", n_components)
    confidence = read_confidence(confidence, problem.dtype)
    model = fit_problem(problem, count)
    with problem.mode.computing():
        if limits == "textbook":
            t2, spe, half_width = _textbook_limits(problem, model, confidence)
        else:
            if cv is None:
                cv = min(DEFAULT_FOLDS, max(int(read_units(problem, groups).max()) + 1, 2))
            folds = read_folds(problem, cv, n_repeats, groups, random_state)
            problem.read_components("n_components", count, folds)
            t2, spe, half_width = _held_out_limits(problem, folds, count, confidence)

        # Where the components use up X, what is left is rounding, and must not raise alarms.
        spread = model.estimates.x.spread
        spe = namespace(spe, spread).maximum(spe, epsilon(spread) * (spread * spread).sum())
        t2, spe, half_width, confidence = (
            part if is_traced(part) else problem.keep(np.asarray(part, problem.dtype))
            for part in (t2, spe, half_width, confidence)
        )
    return Monitor(model, t2, spe, half_width, confidence, limits)


def _distances(problem: Problem, folds: Resample, count: int) -> Distances:
    found = problem.run(Partial(summarise_distances, count == 0), count, Detail.VECTORS, folds)
    warn_unless_converged(found.converged)
    is_counted = _cell_weight(problem)[folds.held.numbers] != 0
    return found._replace(errors=namespace(found.errors).where(is_counted, found.errors, 0))


def _cell_weight(problem: Problem) -> Float[AnyArray, "n q"]:
    y, weight = problem.y.values, problem.sample_weight
    return namespace(y, weight).where((y != y) & problem.has_holes, 0, weight[:, None])


def _held_out_limits(
    problem: Problem, folds: Resample, count: int, confidence: AnyArray
) -> tuple[AnyArray, AnyArray, AnyArray]:
    t2, spe, errors, n_rows, _ = _distances(problem, folds, count)
    xp, (numbers, is_held) = namespace(t2), folds.held
    errors = errors / error_inflation(t2, n_rows[:, None], problem.options.center)[..., None]
    unit = abs(errors).max(axis=(0, 1), keepdims=True)  # Keeps the squares in range.
    squares = xp.concatenate([t2[..., None], spe[..., None], safe_divide(errors, unit) ** 2], -1)
    squares, rows = squares[is_held], numbers[is_held]
    weight = xp.concatenate([problem.sample_weight[:, None]] * 2 + [_cell_weight(problem)], axis=1)
    n_distinct = (weight[np.unique(rows)] > 0).sum(axis=0, dtype=squares.dtype)
    limit = empirical_limit(squares, weight[rows], n_distinct, confidence)
    return limit[0], limit[1], safe_sqrt(limit[2:]) * unit[0, 0]


def _textbook_limits(problem: Problem, model: PLSModel, confidence: Any) -> tuple[Any, Any, Any]:
    if is_traced(model, confidence):
        raise TypeError('limits="textbook" cannot be traced. The default, "held_out", can.')
    n, rank, level = int(model.n_samples), int(model.n_effective), float(confidence)
    weight = np.asarray(_cell_weight(problem), np.float64)
    n_values = np.count_nonzero(weight, axis=0)
    spare = n_values - rank - bool(problem.options.center)
    if spare.min() < 1:
        raise ValueError(
            f"{rank} components fit {n_values.min()} rows exactly, and leave no residuals for "
            "textbook limits. Lower n_components."
        )
    found = _distances(problem, resubstitution(problem.shape[0]), model.n_components)
    spe, errors = (np.asarray(part, np.float64)[0] for part in (found.spe, found.errors))
    variance = np.average(errors**2, axis=0, weights=weight) * n_values / spare
    return (
        textbook_t2_limit(n, rank, level),
        textbook_spe_limit(spe, np.asarray(problem.sample_weight), level),
        student_quantile(spare, level) * np.sqrt(variance),
    )
