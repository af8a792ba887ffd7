"""Fit a model, and find the limits to monitor new rows with."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple, Unpack

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from .._backend.arrays import (
    AnyArray,
    holds_everywhere,
    is_traced,
    namespace,
    safe_divide,
    safe_sqrt,
)
from .._inputs.arguments import read_confidence, read_units
from .._inputs.classes import read_targets
from .._inputs.options import Options
from .._inputs.problem import Problem
from .._results.constants import watching
from .._results.limits import (
    effective_size,
    empirical_limit,
    student_approximation,
    student_quantile,
    textbook_spe_limit,
    textbook_t2_limit,
)
from .._results.model import PLSModel
from .._results.monitor import Monitor
from .._routes.resample import Resample
from .distances import (
    Measured,
    are_rare,
    columns_in_use,
    measure,
    measure_training_rows,
    on_host_if_known,
    read_testing_folds,
)
from .fit import fit_problem
from .screening import gross_outliers


class Limits(NamedTuple):
    """What `Monitor` holds under like names."""

    t2: Float[AnyArray, ""]
    spe: Float[AnyArray, ""]
    half_width: Float[AnyArray, " q"]
    mean_spe: Float[AnyArray, ""]
    lost_multiple: Float[AnyArray, ""]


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

    The model is that of all rows. Gross outliers among them are named in the monitor's
    `outliers`, and have no say in held-out limits.

    Args:
        X: The features of rows from normal operation, n x p.
        Y: The targets, n x q, or n for one target. Class labels stand for their indicators.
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
    problem, task = read_targets(X, Y, options)
    count = problem.read_components("n_components", n_components)
    confidence = read_confidence(confidence, problem.dtype)
    model = fit_problem(problem, count)
    with problem.mode.computing():
        own = measure_training_rows(problem, count)
        if limits == "textbook":
            found = _textbook_limits(problem, own, confidence)
            is_outlier, watches = np.zeros(problem.shape[0], bool), np.array(True)
        else:
            units = read_units(problem, groups, cv)
            folds = read_testing_folds(problem, task, count, cv, n_repeats, groups, random_state)
            held = measure(problem, folds, count, own.n_effective)
            is_outlier = gross_outliers(problem, own, held, count, units, task and task.codes)
            held = held.without(is_outlier)
            found = _empirical_limits(held, own.without(is_outlier), confidence, units)
            watches = _constants_stay(held, confidence, units)
        model = _watching_constants(problem, model, found.spe, watches)
        t2, spe, half_width, mean_spe, multiple = _kept(problem, found)
        index = None if is_traced(is_outlier) else problem.x.index
        labels = () if index is None else tuple(map(str, index[is_outlier]))
        return Monitor(
            model=model,
            t2_limit=t2,
            spe_limit=spe,
            half_width=half_width,
            confidence=_keep(problem, confidence),
            limits=limits,
            mean_spe=mean_spe,
            lost_multiple=multiple,
            is_outlier=_keep(problem, is_outlier),
            outlier_labels=labels or None,
        )


def held_out_limits(
    problem: Problem,
    folds: Resample,
    count: int,
    confidence: Float[AnyArray, ""] | float,
    units: Int[np.ndarray, " n"],
) -> Limits:
    """The limits that new rows stay under with probability `confidence`. Every row has a say."""
    own = measure_training_rows(problem, count)
    held = measure(problem, [folds], count, own.n_effective)
    level = read_confidence(confidence, problem.dtype)
    return _kept(problem, _empirical_limits(held, own, level, units))


def _empirical_limits(
    held: Measured, own: Measured, confidence: Float[AnyArray, ""], units: Int[np.ndarray, " n"]
) -> Limits:
    xp = namespace(held.t2, held.weight, confidence)

    def limit(of: Measured, squares: AnyArray, weight: AnyArray) -> tuple[AnyArray, AnyArray]:
        size = effective_size(squares, weight, of.rows, units)
        return empirical_limit(squares, weight, size, confidence), size

    weight = held.weight[:, 2:]
    errors = xp.where(weight == 0, 0, held.errors)
    unit = abs(errors).max(axis=0, keepdims=True)  # Keeps the squares in range.
    squares = safe_divide(errors, unit) ** 2
    # The half width is for complete rows, so take out what the holes in these rows added.
    lost = xp.where(weight == 0, 0, safe_divide(safe_divide(held.lost.variance, unit), unit))
    mean_square, mean_lost = (
        (weight * part).sum(axis=0, keepdims=True) / weight.sum(axis=0, keepdims=True)
        for part in (squares, lost)
    )
    complete = xp.maximum(mean_square - mean_lost, mean_square / 2)
    squares = squares / held.inflation**2 * safe_divide(complete, complete + lost)

    squares = xp.concatenate([held.t2[:, None], held.scaled_spe[:, None], squares], axis=1)
    found, size = limit(held, squares, held.weight)
    # In a designed experiment, a fit without a row can describe that row better than any other.
    own_limit = limit(own, own.scaled_spe[:, None], own.weight[:, :1])[0][0]
    least_spe = xp.maximum(xp.where(held.mean_spe < own.mean_spe, own_limit, 0), own.spe_rounding)
    return Limits(
        t2=found[0],
        spe=xp.maximum(found[1], least_spe),
        half_width=safe_sqrt(found[2:]) * unit[0],
        mean_spe=held.mean_spe,
        lost_multiple=_lost_multiple(size[0], own.n_effective, confidence),
    )


def _textbook_limits(problem: Problem, own: Measured, confidence: Float[AnyArray, ""]) -> Limits:
    if is_traced(own, confidence):
        raise TypeError('limits="textbook" cannot be traced. The default, "held_out", can.')
    weight, spe, errors = (
        np.asarray(a, np.float64) for a in (own.weight, own.scaled_spe, own.errors)
    )
    n_values = np.count_nonzero(weight[:, 2:], axis=0).tolist()
    n = int(weight[:, 2:].any(axis=1).sum())  # A row without any target is not fitted.
    has_weight = weight[:, 0] > 0
    rank, level = int(own.n_effective), float(confidence)
    spare = np.array(n_values) - rank - bool(problem.options.center)
    if spare.min() < 1:
        raise ValueError(
            f"{rank} components fit {min(n_values)} rows exactly, and leave no residuals for "
            "textbook limits. Lower n_components."
        )
    squares = np.where(weight[:, 2:] == 0, 0, errors) ** 2
    variance = np.average(squares, axis=0, weights=weight[:, 2:]) * n_values / spare
    return Limits(
        t2=np.array(textbook_t2_limit(n, rank, level)),
        spe=np.maximum(
            textbook_spe_limit(spe[has_weight], weight[has_weight, 0], level), own.spe_rounding
        ),
        half_width=student_quantile(spare, level) * np.sqrt(variance),
        mean_spe=own.mean_spe,
        lost_multiple=_lost_multiple(np.array(float(n)), own.n_effective, confidence),
    )


def _lost_multiple(
    n_rows: Float[AnyArray, ""], rank: Int[AnyArray, ""], confidence: Float[AnyArray, ""]
) -> Float[AnyArray, ""]:
    """Holes are filled by a regression on `rank` scores, whose training errors are too small."""
    spare = (n_rows - 1 - rank.astype(n_rows.dtype)).clip(min=2)
    return student_approximation(spare, confidence) * safe_sqrt((n_rows - 1).clip(min=2) / spare)


def _constants_stay(
    held: Measured, confidence: Float[AnyArray, ""], units: Int[np.ndarray, " n"]
) -> Bool[AnyArray, ""]:
    """Whether ordinary rows leave constant columns alone. Rows of sparse counts do not.

    One unit may be alone in some column by chance, and so may half the share of false alarms.
    """
    return are_rare(held.moves_constant, held.weight[:, 0], units[held.rows], (1 - confidence) / 2)


def _watching_constants(
    problem: Problem, model: PLSModel, spe_limit: Float[AnyArray, ""], watches: Bool[AnyArray, ""]
) -> PLSModel:
    block = on_host_if_known(model.estimates.x)
    columns = (block.weight == 0) & on_host_if_known(columns_in_use(problem)) & watches
    if holds_everywhere(~columns):
        return model
    block = watching(block, columns, spe_limit.astype(block.mean.dtype))
    block = jax.tree.map(partial(_keep, problem), block)
    return replace(model, estimates=model.estimates._replace(x=block))


def _kept(problem: Problem, limits: Limits) -> Limits:
    return Limits(*(_keep(problem, part.astype(problem.dtype)) for part in limits))


def _keep(problem: Problem, values: AnyArray) -> AnyArray:
    return values if is_traced(values) else problem.keep(values)
