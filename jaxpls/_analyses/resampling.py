"""The bootstrap and the jackknife."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from statistics import NormalDist
from typing import Any, NamedTuple, TypeAlias, Unpack

import numpy as np
from jax.tree_util import Partial
from jaxtyping import Float, Int

from .._backend.arrays import (
    AnyArray,
    epsilon,
    is_traced,
    known_or_ones,
    matmul,
    namespace,
    safe_sqrt,
)
from .._backend.chunks import Pooled, add, join, map_chunks
from .._backend.progress import map_with_progress
from .._backend.threads import N_THREADS
from .._engine.job import Detail, Fit
from .._inputs.arguments import active_rows, read_confidence, read_units
from .._inputs.checks import read_count, require_memory
from .._inputs.classes import read_targets
from .._inputs.options import Options
from .._inputs.problem import Problem
from .._inputs.schemes import read_bands, read_random_state
from .._pls.method import Method
from .._pls.sparse import Sparse
from .._resampling.bands import Bands
from .._resampling.draws import as_generator, bootstrap_counts, chunk_sizes
from .._results.alignment import matching
from .._results.assemble import assemble_estimates
from .._results.fitted import Estimates
from .._results.limits import student_quantile
from .._results.meaning import no_meaning
from .._results.model import PLSModel
from .._results.uncertainty import Interval, Uncertainty
from .._routes.resample import Resample, Rows, stack_of
from .fit import fit_problem, warn_unless_converged

Members: TypeAlias = dict[str, AnyArray]

_VECTORS = "x_weights", "x_loadings", "y_weights", "y_loadings"
_WITH_DRAWS = "coef", "intercept", "vip"
_SORTED_AT_ONCE = 2**17

# An entry of a direction is a cos(angle). Near its peak a, it hardly moves between refits, yet lies
# above its mean, by up to about four times its bias, of which the standard error shows one. So
# these intervals reach further on the side of the bias. benchmarks/rates checks the multiples.
_BIAS_MULTIPLES = {"x_weights": 3, "x_loadings": 3, "y_weights": 1, "y_loadings": 1, "vip": 1}


class _Spread(NamedTuple):
    """How a scheme's deviations from the estimate make an interval."""

    n_resamples: int
    variance_factor: float
    """Multiplies their sum of squares about their mean."""
    bias_factor: float
    """Multiplies their mean."""
    multiple: float
    """The standard errors on each side."""


def bootstrap(
    X: Any,
    Y: Any,
    n_components: int,
    n_resamples: int = 1000,
    *,
    confidence: float = 0.95,
    groups: Any = None,
    balanced: bool = False,
    random_state: Any = 0,
    **options: Unpack[Options],
) -> Uncertainty:
    """Standard errors and intervals from refits on rows drawn with replacement.

    `coef`, `intercept` and `vip` keep their draws, and have percentile intervals. The other
    members would not fit in memory on wide data, and have intervals about the estimate.
    All are widened as Student's t is, for the number of rows or groups.

    Args:
        X: The features, n x p.
        Y: The targets, n x q or n, or a class for each row, as text or as a categorical.
        n_components: How many components to find.
        n_resamples: How many times to draw and refit.
        confidence: The level of the intervals.
        groups: A label for each row. Whole groups are drawn instead of rows.
        balanced: As in `fit_classifier`. Y is then read as classes, even if it holds numbers.
        random_state: Seeds the draws.
        **options: See `Options`.
    """
    problem, codes, count, level = _read(X, Y, n_components, confidence, balanced, options)
    n_resamples = read_count("n_resamples", n_resamples, 2)
    units, active = read_units(problem, groups), active_rows(problem)
    if np.ptp(units[active]) == 0:
        raise ValueError("groups has one group with a weight. The bootstrap needs 2 or more.")
    n, p, q = problem.shape
    require_memory(
        3.0 * n_resamples * p * (q + 1) * problem.dtype.itemsize,
        f"The coefficients of {n_resamples} resamples",
        "Lower n_resamples, or use jackknife, which keeps none.",
    )
    generator = as_generator(read_random_state(random_state))
    model = fit_problem(problem, count)

    def run(n_draws: int) -> Pooled:
        counts = bootstrap_counts(units, active, n_draws, generator, codes)
        return _refit(problem, model, stack_of(n_draws, row_weight=counts), keeps_draws=True)

    with problem.mode.computing():
        chunks = map_with_progress(run, chunk_sizes(n_resamples, n))
        draws, sums = (
            join([chunk.kept for chunk in chunks]),
            reduce(add, (c.summed for c in chunks)),
        )
        multiple = _bootstrap_multiple(units, known_or_ones(problem.sample_weight), level)
        spread = _Spread(n_resamples, 1 / (n_resamples - 1), 1, multiple)
        intervals = _intervals(model, sums, spread, _BIAS_MULTIPLES | {"scaled_coef": 1})
        widening = multiple / NormalDist().inv_cdf((1 + level) / 2)
        for name, values in draws.items():
            low, median, high = _percentiles(values, [(1 - level) / 2, 0.5, (1 + level) / 2])
            lower, upper = (median + widening * (end - median) for end in (low, high))
            intervals[name] = replace(intervals[name], lower=lower, upper=upper, draws=values)
        return _gather(problem, model, intervals, level, "bootstrap", n_resamples)


def jackknife(
    X: Any,
    Y: Any,
    n_components: int,
    *,
    confidence: float = 0.95,
    cv: Any = "loo",
    groups: Any = None,
    balanced: bool = False,
    random_state: Any = 0,
    **options: Unpack[Options],
) -> Uncertainty:
    """Standard errors and Student's t intervals from refits that each leave some rows out.

    With g refits, the variance is (g - 1) / g times their sum of squares about their mean.

    Args:
        X: The features, n x p.
        Y: The targets, n x q or n, or a class for each row, as text or as a categorical.
        n_components: How many components to find.
        confidence: The level of the intervals.
        cv: As in `cross_validate`. The folds must leave every row out exactly once.
        groups: A label for each row. Whole groups are left out instead of rows.
        balanced: As in `fit_classifier`. Y is then read as classes, even if it holds numbers.
        random_state: Seeds the folds of a fold count.
        **options: See `Options`.
    """
    problem, _, count, level = _read(X, Y, n_components, confidence, balanced, options)
    stacks = _jackknife_folds(problem, read_bands(problem, cv, 1, groups, random_state))
    n_folds, model = sum(len(folds.number) for folds in stacks), fit_problem(problem, count)
    with problem.mode.computing():
        sums = reduce(add, (_refit(problem, model, s, keeps_draws=False).summed for s in stacks))
        multiple = float(student_quantile(n_folds - 1, level))
        spread = _Spread(n_folds, (n_folds - 1) / n_folds, n_folds - 1, multiple)
        intervals = _intervals(model, sums, spread, _BIAS_MULTIPLES)
        return _gather(problem, model, intervals, level, "jackknife", n_folds)


def _jackknife_folds(problem: Problem, bands: Bands) -> list[Resample]:
    left_out = bands.runs([stack.left_out for stack in bands.stacks])[0].rows
    times = np.bincount(left_out, minlength=problem.shape[0])
    if bands.stacks[0].row_weight is not None or (times != 1).any():
        raise ValueError("The jackknife needs folds that leave every row out exactly once.")
    stacks = []
    for folds in bands.stacks:
        # A fold that leaves out only rows without weight is no resample.
        differs = problem.count_training(folds) < problem.count_training()
        if differs.any():
            rows = Rows(*(part[differs] for part in folds.left_out))
            stacks.append(stack_of(int(differs.sum()), left_out=rows))
    return stacks


def _read(
    X: Any, Y: Any, n_components: Any, confidence: Any, balanced: bool, options: Options
) -> tuple[Problem, Int[np.ndarray, " n"] | None, int, float]:
    """The problem, each row's class if there are classes, the count and the confidence."""
    if is_traced(confidence):
        raise TypeError("confidence cannot be traced here. Scale standard_error instead.")
    problem, task = read_targets(X, Y, options, balanced)
    if not problem.options.method.is_linear:
        raise ValueError(no_meaning(problem.options.method, "coefficients to resample"))
    count = problem.read_components("n_components", read_count("n_components", n_components, 1))
    level = float(read_confidence(confidence, np.dtype(float)))
    return problem, None if task is None else task.codes, count, level


def _bootstrap_multiple(
    units: Int[np.ndarray, " n"], weight: Float[np.ndarray, " n"], level: float
) -> float:
    """Student's t, times a factor as the variance of draws from g units is (g - 1) / g too low.

    Unequal units count as fewer: g is Kish's effective sample size.
    """
    totals = np.bincount(units, weight)
    g = max(totals.sum() ** 2 / (totals**2).sum(), 2)
    return float(student_quantile(g - 1, level) * (g / (g - 1)) ** 0.5)


def _members(estimates: Estimates, method: Method) -> Members:
    """With an axis for the targets, even if there is one. Vectors are rows, as fits leave them."""
    x = method.present_x_beside(estimates.x.side, estimates.y.side)
    y = method.present_y(estimates.y.side._replace(rotations=None), estimates.x.side)
    coef = estimates.coef
    return {
        "coef": coef,
        "scaled_coef": estimates.scaled(coef),
        "intercept": estimates.intercept_for(coef)[..., 0, :],
        "vip": estimates.vip,
        **dict(zip(_VECTORS, (part.mT for part in (*x[:2], *y[:2])), strict=True)),
    }


def _unit(member: AnyArray) -> AnyArray:
    """Deviations are summed in this unit, which keeps their squares in range."""
    size = abs(member).max()
    return namespace(size).where(size > 0, size, 1)


def _summarise(expected: Members, inverse_units: Members, keeps_draws: bool, fit: Fit) -> Pooled:
    members = _members(assemble_estimates(fit), fit.method)
    draws = {name: members[name] for name in _WITH_DRAWS if keeps_draws}
    aligning = matching(members["x_weights"], expected["x_weights"])

    def terms(name: str) -> tuple[AnyArray, AnyArray]:
        inverse_unit, member = inverse_units[name], members[name]
        values = (
            matmul(aligning * inverse_unit, member) if name in _VECTORS else member * inverse_unit
        )
        values -= expected[name] * inverse_unit
        return values, values * values

    return Pooled((draws, fit.components.converged), {name: terms(name) for name in members})


def _refit(problem: Problem, model: PLSModel, resamples: Resample, keeps_draws: bool) -> Pooled:
    problem.read_components("n_components", model.n_components, resamples)
    expected = _members(model.estimates, model.method)
    inverse_units = {name: 1 / _unit(member) for name, member in expected.items()}
    summarise = Partial(_summarise, expected, inverse_units, keeps_draws)
    (draws, converged), sums = problem.run(summarise, model.n_components, Detail.VECTORS, resamples)
    warn_unless_converged(converged)
    return Pooled({name: _presented(model, name, values) for name, values in draws.items()}, sums)


def _presented(model: PLSModel, name: str, member: AnyArray) -> AnyArray:
    """In the shape of the model's member of that name."""
    return member.mT if name in _VECTORS else member if name == "vip" else model._like_y(member)


def _intervals(
    model: PLSModel, sums: dict, spread: _Spread, bias_multiples: dict[str, int]
) -> dict[str, Interval]:
    def interval(name: str, estimate: AnyArray) -> Interval:
        (total, squares), xp = sums[name], namespace(estimate)
        shift = total / spread.n_resamples
        error = _unit(estimate) * safe_sqrt(spread.variance_factor * (squares - total * shift))
        # The jackknife multiplies the shift by its number of refits, and would its rounding too.
        shift = xp.where(abs(shift) > epsilon(shift) ** (2 / 3), shift, 0)
        reach = bias_multiples.get(name, 0) * spread.bias_factor * _unit(estimate) * shift
        lower = estimate - spread.multiple * error + xp.minimum(reach, 0)
        upper = estimate + spread.multiple * error + xp.maximum(reach, 0)
        return Interval(*(_presented(model, name, v) for v in (estimate, error, lower, upper)))

    members = _members(model.estimates, model.method)
    return {name: interval(name, estimate) for name, estimate in members.items()}


def _percentiles(draws: Float[AnyArray, "draws *shape"], shares: list[float]) -> list[AnyArray]:
    """As `quantile` gives them. A plain sort is faster."""
    xp, n_draws = namespace(draws), len(draws)
    positions = [divmod((n_draws - 1) * share, 1) for share in shares]

    def of_columns(columns: Float[AnyArray, "k draws"], _: object) -> Pooled:
        ranked = xp.sort(columns.copy()).T
        return Pooled(
            [
                (1 - part) * ranked[int(rank)] + part * ranked[min(int(rank) + 1, n_draws - 1)]
                for rank, part in positions
            ]
        )

    columns = draws.reshape(n_draws, -1).T
    most = max(_SORTED_AT_ONCE // n_draws, 1) if xp is np else len(columns)
    ends = map_chunks(of_columns, columns, most, n_threads=N_THREADS).kept
    return [end.reshape(draws.shape[1:]) for end in ends]


def _ranges(problem: Problem, model: PLSModel) -> dict[str, tuple[float, float]]:
    """The mean square of VIP is 1, and weights have unit length, except a regression's for Y."""
    ranges = {"vip": (0.0, float(problem.columns_in_use.sum()) ** 0.5), "x_weights": (-1.0, 1.0)}
    if model.method.symmetric or isinstance(model.method, Sparse):
        ranges["y_weights"] = -1.0, 1.0
    return ranges


def _gather(
    problem: Problem,
    model: PLSModel,
    intervals: dict[str, Interval],
    level: float,
    scheme: str,
    n_resamples: int,
) -> Uncertainty:
    for name, ends in _ranges(problem, model).items():
        lower, upper = intervals[name].lower.clip(*ends), intervals[name].upper.clip(*ends)
        intervals[name] = replace(intervals[name], lower=lower, upper=upper)
    confidence = problem.keep(np.asarray(level, problem.dtype))
    return Uncertainty(
        model, **intervals, confidence=confidence, scheme=scheme, n_resamples=n_resamples
    )
