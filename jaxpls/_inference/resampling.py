"""The bootstrap and the jackknife."""

from statistics import NormalDist
from typing import Any, TypeAlias, Unpack

import jax
import numpy as np
from jaxtyping import Float

from .._boundary.checks import is_traced, read_count, require_memory
from .._boundary.fit import fit_problem, warn_unless_converged
from .._boundary.model import PLSModel
from .._boundary.options import Options
from .._boundary.problem import Problem, read_problem
from .._boundary.schemes import read_random_state, read_splits
from .._boundary.sweeps import sweep
from .._methods.method import Method, State
from .._model.assemble import assemble_estimates
from .._model.fitted import FittedModel
from .._operators.dataset import Dataset, Fold
from .._operators.training_set import TrainingSet
from .._resampling.alignment import matching
from .._resampling.batches import Pooled, join
from .._resampling.draws import as_generator, bootstrap_counts, chunk_sizes
from .._resampling.folds import Splits, splits_from_counts
from .._resampling.progress import map_with_progress
from ..kernels._arithmetic import AnyArray, namespace, safe_sqrt
from .arguments import active_rows, read_confidence, read_units
from .limits import student_quantile
from .uncertainty import Interval, Uncertainty, scaled_coef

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
        splits = splits_from_counts(bootstrap_counts(units, active, n_draws, generator))
        return _refit(problem, model, splits, _summarise_with_draws)

    # On tall data it may be fastest to give each draw its own sums of products.
    per_draw = max(n, (p + q) ** 2) if n > p + q and p + q <= 512 else n
    with problem.mode.computing():
        chunks = map_with_progress(run, chunk_sizes(n_resamples, per_draw))
        draws = join([chunk.kept for chunk in chunks], n_resamples)
        sums = jax.tree.map(lambda *parts: sum(parts), *(chunk.terms for chunk in chunks))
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
    folds, n_covering = read_splits(problem, cv, 1, groups, random_state)
    if n_covering != len(folds.number):
        raise ValueError("The jackknife needs folds that leave every row out exactly once.")
    # A fold that leaves out only rows without weight is no resample.
    active = active_rows(problem)
    differs = folds.training_rows(active) < active.sum()
    n_folds = int(differs.sum())
    folds = Fold(*(part[differs] for part in folds))._replace(number=folds.number[:n_folds])
    model = fit_problem(problem, count)
    with problem.mode.computing():
        sums = _refit(problem, model, Splits(folds, n_folds), _summarise).terms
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


def _members(model: FittedModel) -> Members:
    members = {name: getattr(model, name) for name in (*_WITH_DRAWS, *_VECTORS)}
    return members | {"scaled_coef": model._like_y(scaled_coef(model.estimates))}


def _unit(member: AnyArray) -> AnyArray:
    """Deviations are summed in this unit, which keeps their squares in range."""
    size = abs(member).max()
    return namespace(size).where(size > 0, size, 1)


def _summarise_with_draws(
    reference: FittedModel,
    expected: Members,
    method: Method,
    training: TrainingSet,
    state: State,
    data: Dataset,
    fold: Fold,
) -> Pooled:
    estimates = assemble_estimates(method, training, state).first(reference.n_components)
    members = _members(FittedModel(estimates, reference.options, reference.y_is_vector))
    draws = {name: members[name] for name in _WITH_DRAWS}
    # Transposed, the vectors are back in the layout that the fit left them in, and need no copy.
    members, expected = jax.tree.map(lambda member: member.T, (members, expected))
    order, signs = matching(members["x_weights"], expected["x_weights"])
    members |= {name: members[name][order] * signs for name in _VECTORS}
    deviations = jax.tree.map(lambda new, old: (new - old) * (1 / _unit(old)), members, expected)
    return Pooled((draws, state.converged), deviations)


def _summarise(*arguments: Any) -> Pooled:
    (_, converged), deviations = _summarise_with_draws(*arguments)
    return Pooled(({}, converged), deviations)


def _refit(problem: Problem, model: PLSModel, splits: Splits, summarise: Any) -> Pooled:
    problem.read_components("n_components", model.n_components, splits)
    # Without the column names, data frames share one program.
    reference = FittedModel(model.estimates, model.options, model.y_is_vector)
    summarise = jax.tree_util.Partial(summarise, reference, _members(reference))
    (draws, converged), sums = sweep(problem, summarise, splits, model.n_components, True)
    warn_unless_converged(converged)
    return Pooled(draws, sums)


def _intervals(
    model: PLSModel, sums: Members, n_resamples: int, variance_factor: float, multiple: float
) -> dict[str, Interval]:
    def interval(estimate: AnyArray, sums: AnyArray) -> Interval:
        total, squares = sums[0].T, sums[1].T
        error = _unit(estimate) * safe_sqrt(variance_factor * (squares - total**2 / n_resamples))
        return Interval(estimate, error, estimate - multiple * error, estimate + multiple * error)

    return {name: interval(estimate, sums[name]) for name, estimate in _members(model).items()}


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
