"""Tell outliers from ordinary training rows, so that several cannot hide each other.

Outliers that are alike pull a model towards them, and each then looks ordinary to the fits that
hold it out. So the rows that might be outliers first leave the training rows of every fold. All
rows are then tested, and judged against the bulk.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Bool, Float, Int

from .._backend.arrays import (
    AnyArray,
    Flag,
    epsilon,
    namespace,
    safe_divide,
    safe_sqrt,
    stop_gradient,
)
from .._backend.loops import Index, for_each
from .._backend.medians import SD_PER_MAD
from .._inputs.arguments import active_rows
from .._inputs.problem import Problem
from .._resampling.folds import folds_from_labels, resubstitution
from .._results.constants import LIMITS_PER_MOVE
from .._results.limits import student_approximation
from .._routes.resample import Resample
from .distances import Measured, are_rare, cell_weight, measure, on_host_if_known

LEAST_UNITS = 10
"""Fewer have no bulk to judge a row against."""

_SPE = 1  # Its place among the statistics.
_SUSPECT_SHARE = 0.15  # By distance, and as many by their largest residual in X.
_SCREENING_FOLDS = 5
# The chance that an ordinary row is over the limit for T2, that for SPE, or that for any target.
_FALSE_ALARMS = 0.002
# The fourth root makes a chi-square close to normal, with room for the long tails of real data.
_ROOT = 4
_BULK = 3.0  # Standard deviations.
# Rows of a designed experiment tie, and have no spread. A quarter more is no outlier.
_LEAST_SPREAD = 0.02
# A gross outlier is so many times as far out as the limit. Errors in Y often have long tails.
_GROSS_IN_X, _GROSS_IN_Y = 2, 3
_MOST_GROSS_SHARE = 0.1  # More are a part of the process, such as a second grade.
# If more rows than this move columns that are otherwise constant, those are categories or counts.
_MOST_MOVING_SHARE = 0.04

Excess: TypeAlias = Float[AnyArray, "n statistics"]
"""How far each row is from the bulk. The limit is at 1. Zero where there is no value."""


class Verdict(NamedTuple):
    """Each row against the bulk. The statistics are T2, SPE and each target's residual."""

    values: Float[AnyArray, "n statistics"]
    """The residuals are studentised."""
    limits: Float[AnyArray, " statistics"]
    excess: Excess
    is_known: Bool[AnyArray, "n statistics"]


def screen(
    problem: Problem, own: Measured, held: Measured, count: int, units: Int[np.ndarray, " n"]
) -> Excess:
    """Judge the rows by fits without those that are furthest out, in training or held out.

    A row that has bent the model has a high T2, and one that has not has a high residual. Spikes
    in the same column inflate its scale until their SPE is ordinary, but each has a high peak.
    """
    in_training, held_out = (_judge(problem, rows, units).excess for rows in (own, held))
    xp = namespace(in_training, held_out)
    worst = xp.stack([xp.maximum(in_training, held_out).max(axis=1), own.peak], axis=1)
    worst = stop_gradient(worst)
    has_weight = xp.broadcast_to(own.weight[:, :1] > 0, worst.shape)
    suspects = (worst > _quantile(worst, has_weight, 1 - _SUSPECT_SHARE)[None]).any(axis=1)
    # Units without a weight take no turn, or one fold might hold out all the others.
    turn = np.searchsorted(np.unique(units[active_rows(problem)]), units)
    folds = [folds_from_labels(turn[None] % _SCREENING_FOLDS)]

    def judge(number: Index, state: tuple[AnyArray, Excess]) -> tuple[AnyArray, Excess]:
        """An outlier that escaped suspicion hides its like, but stands out itself."""
        suspects, excess = state
        escaped = (excess > _GROSS_IN_X).any(axis=1) & ~suspects
        if xp is np and number and not escaped.any():
            return state
        suspects = suspects | escaped
        verdict = verdict_without(problem, suspects, folds, count, own.n_effective, units, suspects)
        return suspects, verdict.excess

    suspects, excess = for_each(xp, 2, judge, (suspects, xp.zeros_like(held_out)))
    is_unconfirmed = ~suspects[:, None] & (np.arange(excess.shape[1]) == _SPE)[None]
    return xp.where(is_unconfirmed, 0, excess)


def verdict_without(
    problem: Problem,
    suspects: Bool[AnyArray, " n"],
    folds: Sequence[Resample],
    count: int,
    n_effective: Int[AnyArray, ""],
    units: Int[np.ndarray, " n"],
    retested: Bool[AnyArray, " n"],
) -> Verdict:
    """Judge the held rows by fits in which the `suspects` have no weight.

    A fold whose last component misses a factor of X gives all its rows a high SPE. So the SPE of
    a `retested` row is that of the fit without just the suspects, if that is lower.
    """
    weight = on_host_if_known(problem.sample_weight)
    xp = namespace(suspects, weight)
    others = replace(problem, sample_weight=xp.where(suspects, 0, weight))
    held = measure(others, folds, count, n_effective)
    second = measure(others, [resubstitution(len(units))], count, n_effective)
    lower = xp.minimum(held.seen_spe, second.seen_spe[held.rows])
    spe = xp.where(retested[held.rows], lower, held.seen_spe)
    moved = second.moves_constant
    moved = moved & are_rare(moved, stop_gradient(weight), units, _MOST_MOVING_SHARE)
    return _judge(problem, held._replace(seen_spe=spe), units, moved)


def gross_outliers(
    problem: Problem,
    own: Measured,
    held: Measured,
    count: int,
    units: Int[np.ndarray, " n"],
    classes: Int[np.ndarray, " n"] | None = None,
) -> Bool[AnyArray, " n"]:
    """The few rows that are so far out that no ordinary row is taken for one."""
    if count_units(problem, units) < LEAST_UNITS:
        return np.zeros(len(units), bool)
    excess = screen(problem, own, held, count, units)
    xp, weight = namespace(excess), own.weight[:, 0]
    is_gross = (excess[:, :2] > _GROSS_IN_X).any(1) | (excess[:, 2:] > _GROSS_IN_Y).any(1)
    is_gross = is_gross & (weight > 0)
    if classes is not None:  # A rare class may lie far from the others.
        is_gross = is_gross & ~_is_typical_of_class(is_gross, classes)
    # A robust model does not describe the far rows, so its limits must not make room for them.
    most = 0.5 if problem.options.method.is_robust else _MOST_GROSS_SHARE
    # The margin is for the rounding of the weights.
    return is_gross & (xp.where(is_gross, weight, 0).sum() < 1.001 * most * weight.sum())


def _is_typical_of_class(
    is_marked: Bool[AnyArray, " n"], classes: Int[np.ndarray, " n"]
) -> Bool[AnyArray, " n"]:
    """Whether over half of each row's class is marked."""
    members = classes[:, None] == np.arange(classes.max() + 1)[None]
    return (2 * (members & is_marked[:, None]).sum(axis=0) > members.sum(axis=0))[classes]


def count_units(problem: Problem, units: Int[np.ndarray, " n"]) -> int:
    return len(np.unique(units[active_rows(problem)]))


def _judge(
    problem: Problem, measured: Measured, units: Int[np.ndarray, " n"], moved: Flag = False
) -> Verdict:
    """A row that has `moved` a constant column gets the SPE that a monitor would give it."""
    n, _, q = problem.shape
    xp = namespace(measured.t2)
    entries = [measured.t2[:, None], measured.spe[:, None], measured.errors / measured.inflation]
    values = measured.for_each_row(stop_gradient(xp.concatenate(entries, axis=1)), n)
    weight = stop_gradient(cell_weight(problem))
    is_known = (weight > 0) & np.isin(np.arange(n), measured.rows)[:, None]
    values = xp.where(is_known, values, 0)

    # T2 and SPE are judged by their roots, and residuals by their size.
    roots = values[:, :2].clip(min=0) ** (1 / _ROOT)
    centre, spread = _bulk(roots, is_known[:, :2], about_zero=False)
    # A factor that the components miss skews SPE, so the upper side may be the wider.
    middle, upper = (_quantile(roots, is_known[:, :2], level) for level in (0.5, 0.75))
    spread = xp.maximum(spread, SD_PER_MAD * (upper - middle))
    rounding = xp.stack([0 * measured.spe_rounding, stop_gradient(measured.spe_rounding)])
    spread = xp.maximum(spread, xp.maximum(_LEAST_SPREAD * centre, rounding ** (1 / _ROOT)))
    y = xp.where(is_known[:, 2:], stop_gradient(on_host_if_known(problem.y.values)), 0)
    y = y.astype(values.dtype)
    y_spread = _quantile(abs(y - _quantile(y, is_known[:, 2:], 0.5)[None]), is_known[:, 2:], 0.5)
    sd = _bulk(values[:, 2:], is_known[:, 2:], about_zero=True)[1]
    sd = xp.maximum(sd, epsilon(sd) ** 0.5 * y_spread)
    residuals = safe_divide(values[:, 2:], sd[None])

    sizes = np.bincount(units[active_rows(problem)]).astype(float)
    size = np.array(sizes.sum() ** 2 / (sizes**2).sum(), values.dtype)  # Kish's count of units.
    x_multiple, y_multiple = (
        student_approximation(size - 1, np.array(level, values.dtype)) * np.sqrt(1 + 1 / size)
        for level in (1 - 2 * _FALSE_ALARMS, 1 - _FALSE_ALARMS / q)
    )
    x_limits = (centre + x_multiple * spread) ** _ROOT
    spe = values[:, _SPE] + xp.where(moved, LIMITS_PER_MOVE * x_limits[_SPE], 0)
    distances = xp.stack([values[:, 0], spe], axis=1)
    roots = distances.clip(min=0) ** (1 / _ROOT)
    x_excess = safe_divide(roots - centre[None], x_multiple * spread[None])
    # Where most values of a target tie, as a class indicator's do, the others are no errors.
    y_excess = xp.where(y_spread[None] > 0, abs(residuals) / y_multiple, 0)
    return Verdict(
        values=xp.concatenate([distances, residuals], axis=1),
        limits=xp.concatenate([x_limits, xp.where(y_spread > 0, y_multiple, np.inf)]),
        excess=xp.where(is_known, xp.concatenate([x_excess, y_excess], axis=1), 0),
        is_known=is_known,
    )


def _bulk(
    values: Float[AnyArray, "n k"], is_known: Bool[AnyArray, "n k"], about_zero: bool
) -> tuple[Float[AnyArray, " k"], Float[AnyArray, " k"]]:
    """The mean and standard deviation of the values near the median, which outliers cannot move."""
    xp = namespace(values, is_known)
    centre = xp.zeros_like(values[0]) if about_zero else _quantile(values, is_known, 0.5)
    spread = SD_PER_MAD * _quantile(abs(values - centre[None]), is_known, 0.5)
    for _ in range(3):  # Medians are noisy, and each round takes back some ordinary rows.
        is_near = is_known & (abs(values - centre[None]) <= _BULK * spread[None])
        size = is_near.sum(axis=0, dtype=values.dtype)
        if not about_zero:
            centre = safe_divide(xp.where(is_near, values, 0).sum(axis=0), size)
        relative = safe_divide(xp.where(is_near, values - centre[None], 0), spread[None])
        spread = spread * safe_sqrt(safe_divide((relative**2).sum(axis=0), size - 1))
    return centre, spread


def _quantile(
    values: Float[AnyArray, "n k"], is_known: Bool[AnyArray, "n k"], level: float
) -> Float[AnyArray, " k"]:
    """The known value in each column that has this share of the others below it."""
    xp = namespace(values, is_known)
    size = is_known.sum(axis=0, keepdims=True, dtype=values.dtype)
    ranked = xp.sort(xp.where(is_known, values, np.inf), axis=0)
    return xp.where(size > 0, xp.take_along_axis(ranked, (level * size).astype(int), axis=0), 0)[0]
