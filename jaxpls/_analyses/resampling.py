"""The bootstrap and the jackknife."""

from functools import reduce
from statistics import NormalDist
from typing import Any, TypeAlias, Unpack

import numpy as np
from jax.tree_util import Partial
from jaxtyping import Float

from .._backend.arrays import AnyArray, is_traced, matmul, namespace, safe_sqrt
from .._backend.chunks import Pooled, add, join
from .._backend.progress import map_with_progress
from .._engine.job import Detail, Fit
from .._inputs.arguments import active_rows, read_confidence, read_units
from .._inputs.checks import read_count, require_memory
from .._inputs.options import Options
from .._inputs.problem import Problem, read_problem
from .._inputs.schemes import read_folds, read_random_state
from .._pls.method import Method
from .._resampling.draws import as_generator, bootstrap_counts, chunk_sizes
from .._results.alignment import matching
from .._results.assemble import assemble_estimates
from .._results.fitted import Estimates
from .._results.limits import student_quantile
from .._results.model import PLSModel
from .._results.uncertainty import Interval, Uncertainty
from .._routes.resample import Resample, Rows, n_covering, stack_of
from .fit import fit_problem, warn_unless_converged

Members: TypeAlias = dict[str, AnyArray]

_VECTORS = "x_weights", "x_loadings", "y_weights", "y_loadings"
_WITH_DRAWS = "coef", "intercept", "vip"


def bootstrap(
    X: Any,
    Y: Any,
    n_components: int,
    n_resamples: int = 1000,
    *,
    confidence: float = 0.95,
    groups: Any = None,
    random_state: Any = 0,
    **options: Unpack[Options],
) -> Uncertainty:
    """Standard errors and intervals from refits on rows drawn with replacement.

    `coef`, `intercept` and `vip` keep their draws, and have percentile intervals. The other
    members would not fit in memory on wide data, and have normal intervals about the estimate.

    Args:
        X: The features, n x p.
        Y: The targets, n x q, or n for one target.
        n_components: How many components to find.
        n_resamples: How many times to draw and refit.
        confidence: The level of the intervals.
        groups: A label for each row. Whole groups are drawn instead of rows.
        random_state: Seeds the draws.
        **options: See `Options`.
    """
    problem, count, level = _read(X, Y, n_components, confidence, options)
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
        draws = stack_of(n_draws, row_weight=bootstrap_counts(units, active, n_draws, generator))
        return _refit(problem, model, draws, keeps_draws=True)

    with problem.mode.computing():
        chunks = map_with_progress(run, chunk_sizes(n_resamples, n))
        draws, sums = (
            join([chunk.kept for chunk in chunks]),
            reduce(add, (c.summed for c in chunks)),
        )
        multiple = NormalDist().inv_cdf((1 + level) / 2)
        intervals = _intervals(model, sums, n_resamples, 1 / (n_resamples - 1), multiple)
        for name, values in draws.items():
            estimate, error = intervals[name].estimate, intervals[name].standard_error
            lower, upper = _percentiles(values, level)
            intervals[name] = Interval(estimate, error, lower, upper, values)
        return _gather(problem, model, intervals, level, "bootstrap", n_resamples)


def jackknife(
    X: Any,
    Y: Any,
    n_components: int,
    *,
    confidence: float = 0.95,
    cv: Any = "loo",
    groups: Any = None,
    random_state: Any = 0,
    **options: Unpack[Options],
) -> Uncertainty:
    """Standard errors and Student's t intervals from refits that each leave some rows out.

    With g refits, the variance is (g - 1) / g times their sum of squares about their mean.

    Args:
        X: The features, n x p.
        Y: The targets, n x q, or n for one target.
        n_components: How many components to find.
        confidence: The level of the intervals.
        cv: As in `cross_validate`. The folds must leave every row out exactly once.
        groups: A label for each row. Whole groups are left out instead of rows.
        random_state: Seeds the folds of a fold count.
        **options: See `Options`.
    """
    problem, count, level = _read(X, Y, n_components, confidence, options)
    folds = read_folds(problem, cv, 1, groups, random_state)._replace(held=None)
    if folds.row_weight is not None or n_covering(folds.left_out, problem.shape[0]) != len(
        folds.number
    ):
        raise ValueError("The jackknife needs folds that leave every row out exactly once.")
    # A fold that leaves out only rows without weight is no resample.
    differs = problem.count_training(folds) < problem.count_training()
    n_folds = int(differs.sum())
    folds = stack_of(n_folds, left_out=Rows(*(part[differs] for part in folds.left_out)))
    model = fit_problem(problem, count)
    with problem.mode.computing():
        sums = _refit(problem, model, folds, keeps_draws=False).summed
        multiple = float(student_quantile(n_folds - 1, level))
        intervals = _intervals(model, sums, n_folds, (n_folds - 1) / n_folds, multiple)
        return _gather(problem, model, intervals, level, "jackknife", n_folds)


def _read(
    X: Any, Y: Any, n_components: Any, confidence: Any, options: Options
) -> tuple[Problem, int, float]:
    if is_traced(confidence):
        raise TypeError("confidence cannot be traced here. Scale standard_error instead.")
    problem = read_problem(X, Y, options)
    count = problem.read_components("n_components", read_count("n_components", n_components, 1))
    return problem, count, float(read_confidence(confidence, np.dtype(float)))


def _members(estimates: Estimates, method: Method) -> Members:
    """With an axis for the targets, even if there is one. Vectors are rows, as fits leave them."""
    x = method.present_x(estimates.x.side)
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
    members |= {name: matmul(aligning, members[name]) for name in _VECTORS}
    deviations = {name: (members[name] - expected[name]) * inverse_units[name] for name in members}
    terms = {name: (values, values * values) for name, values in deviations.items()}
    return Pooled((draws, fit.components.converged), terms)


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
    model: PLSModel, sums: dict, n_resamples: int, variance_factor: float, multiple: float
) -> dict[str, Interval]:
    def interval(name: str, estimate: AnyArray) -> Interval:
        total, squares = sums[name]
        error = _unit(estimate) * safe_sqrt(variance_factor * (squares - total**2 / n_resamples))
        estimate, error = (_presented(model, name, part) for part in (estimate, error))
        return Interval(estimate, error, estimate - multiple * error, estimate + multiple * error)

    return {
        name: interval(name, part) for name, part in _members(model.estimates, model.method).items()
    }


def _percentiles(draws: Float[AnyArray, "draws *shape"], level: float) -> list[AnyArray]:
    """The ends of the central interval, as `quantile` gives them. A plain sort is faster."""
    ranked = namespace(draws).sort(draws.reshape(len(draws), -1).T).T.reshape(draws.shape)
    positions = [divmod((len(draws) - 1) * (1 + side * level) / 2, 1) for side in (-1, 1)]
    return [
        (1 - fraction) * ranked[int(rank)] + fraction * ranked[min(int(rank) + 1, len(draws) - 1)]
        for rank, fraction in positions
    ]


def _gather(
    problem: Problem,
    model: PLSModel,
    intervals: dict[str, Interval],
    level: float,
    scheme: str,
    n_resamples: int,
) -> Uncertainty:
    confidence = problem.keep(np.asarray(level, problem.dtype))
    return Uncertainty(
        model, **intervals, confidence=confidence, scheme=scheme, n_resamples=n_resamples
    )
