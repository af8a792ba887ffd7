"""Fit, cross-validate and select from data that is seen once, a batch at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import reduce
from typing import Any, Literal, TypeAlias, Unpack, get_args

import jax
import numpy as np

from .._backend.arrays import AnyArray, is_traced, namespace
from .._inputs.checks import read_count
from .._inputs.options import Options, read_backend, read_fit_options, read_missing
from .._inputs.problem import Problem, StandIns, read_problem
from .._inputs.schemes import require_weighted_rows
from .._inputs.tables import Table
from .._resampling.folds import folds_from_labels
from .._results.cv_result import CVResult, MomentsCVResult, Selection
from .._results.model import PLSModel
from .._results.moments import Moments, in_float64
from .._results.scatter import Scatter
from .._routes.resample import Resample
from .cross_validation import cross_validate_problem
from .fit import fit_problem
from .fold_moments import fold_moments
from .selection import require_rule, select
from .stream_steps import StreamSteps, listed_steps

StreamRule: TypeAlias = Literal["1se", "min", "q2_increment"]


def fit_batches(batches: Iterable[Any], n_components: int, **options: Unpack[Options]) -> PLSModel:
    """Fit a PLS model in one pass over the data, in O(p^2) memory.

    Args:
        batches: Each is (X, Y) or (X, Y, sample_weight). `row_batches` cuts arrays into them.
        n_components: How many components to find.
        **options: See `Options`. Sample weights come with the batches.
    """
    _check_before_reading("n_components", n_components, options)
    steps = StreamSteps(options)
    moments = Moments.from_batches(steps.applied_to(batches))
    return steps.put_into(fit_moments(moments, n_components, **steps.options))


def fit_moments(moments: Moments, n_components: int, **options: Unpack[Options]) -> PLSModel:
    """Fit a PLS model to the rows that `moments` summarises. See `fit_batches`."""
    if not isinstance(moments, Moments):
        raise TypeError(f"moments must be a jaxpls.Moments, not a {type(moments).__name__}.")
    problem = _problem_of([moments], options)
    model = fit_problem(problem, problem.read_components("n_components", n_components))
    return _with_count(model, moments.n_samples)


def cross_validate_batches(
    batches: Iterable[Any],
    max_components: int | None = None,
    *,
    cv: int = 5,
    deal: Literal["rows", "batches"] = "rows",
    random_state: Any = 0,
    **options: Unpack[Options],
) -> CVResult:
    """K-fold cross-validation in one pass over the data, in O(K p^2) memory.

    The result has every curve of `cross_validate`'s, but no held-out predictions.
    `fold_moments` describes `batches`, `cv`, `deal` and `random_state`.
    """
    _check_before_reading("max_components", max_components or 0, options)
    steps = StreamSteps(options)
    folds = fold_moments(steps.applied_to(batches), cv, deal=deal, random_state=random_state)
    return cross_validate_moments(folds, max_components, **steps.options)


def select_from_batches(
    batches: Iterable[Any],
    max_components: int | None = None,
    *,
    cv: int = 5,
    deal: Literal["rows", "batches"] = "rows",
    random_state: Any = 0,
    rule: StreamRule = "1se",
    **options: Unpack[Options],
) -> Selection:
    """Choose the component count and fit that model on all rows, in one pass over the data.

    Takes the arguments of `cross_validate_batches`, and a `rule` of `select_n_components`.
    """
    _check_rule(rule)
    _check_before_reading("max_components", max_components or 0, options)
    steps = StreamSteps(options)
    folds = fold_moments(steps.applied_to(batches), cv, deal=deal, random_state=random_state)
    choice = select_from_moments(folds, max_components, rule=rule, **steps.options)
    return replace(choice, model=steps.put_into(choice.model))


def cross_validate_moments(
    folds: Iterable[Moments], max_components: int | None = None, **options: Unpack[Options]
) -> CVResult:
    """Hold out each of `folds` in turn, and train on the others."""
    return _cross_validate(*_fold_problem(folds, options), max_components)


def select_from_moments(
    folds: Iterable[Moments],
    max_components: int | None = None,
    *,
    rule: StreamRule = "1se",
    **options: Unpack[Options],
) -> Selection:
    """Choose the component count by `cross_validate_moments`, and fit that model on all folds."""
    _check_rule(rule)
    problem, splits = _fold_problem(folds, options)
    choice = select(problem, splits, _cross_validate(problem, splits, max_components), rule)
    return replace(choice, model=_with_count(choice.model, problem.count_training()[0]))


def _cross_validate(problem: Problem, folds: Resample, max_components: int | None) -> CVResult:
    result = cross_validate_problem(problem, folds, max_components)
    members = {field.name: getattr(result, field.name) for field in fields(result)}
    return MomentsCVResult(**members, n_samples=np.array(problem.count_training()[0]))


def _fold_problem(folds: Iterable[Moments], options: Options) -> tuple[Problem, Resample]:
    folds = [folds] if isinstance(folds, Moments) else list(folds)
    if len(folds) < 2 or not all(isinstance(fold, Moments) for fold in folds):
        raise ValueError("folds must be two or more Moments, one for each fold.")
    if is_traced(folds, dict(options)):
        raise TypeError("Cross-validation from moments cannot be traced. Loop over the options.")
    named = reduce(Moments.aligned, folds)  # It has the names of any fold that has some.
    problem = _problem_of([named.aligned(fold) for fold in folds], options)
    splits = folds_from_labels(np.arange(len(folds)).repeat(problem.shape[0] // len(folds))[None])
    require_weighted_rows(splits, problem)
    return problem, splits


def _problem_of(parts: Sequence[Moments], options: Options) -> Problem:
    """An ordinary problem, whose few rows have the means and products of each of `parts`."""
    _check_options(options)
    if listed_steps(options):
        raise ValueError("Steps need the rows, which moments do not keep. Use fit_batches.")
    scatters, (p, q, names, y_is_vector, _) = (
        [in_float64(part.scatter) for part in parts],
        parts[0].layout,
    )
    xp, n_stand_ins = namespace(scatters[0].factor), 2 * (p + q)
    # About the mean of the quietest part, an outlier in another costs no digits.
    origin = scatters[0] if xp is not np else min(scatters, key=_spread)
    rows, mean = (
        xp.concatenate([s.stand_ins(origin) for s in scatters]),
        origin.mean + origin.mean_correction,
    )
    counts, weights = (xp.array([s[field] for s in scatters], float) for field in (0, 1))
    if not is_traced(counts) and counts.sum() < 2:
        raise ValueError(
            f"The data has {counts.sum():.0f} row(s) with a weight. A fit needs 2 or more."
        )
    weights = weights * (counts.sum() / weights.sum())
    counts, weights = (xp.repeat(part / n_stand_ins, n_stand_ins) for part in (counts, weights))
    x, y = Table("X", rows[:, :p], names.x), Table("Y", rows[:, p:], names.y)
    problem = read_problem(x, y, options)
    stand_ins = StandIns(counts, mean[:p], mean[p:], min(part.layout.input_type for part in parts))
    return replace(problem, y_is_vector=y_is_vector, sample_weight=weights, stand_ins=stand_ins)


def _spread(scatter: Scatter) -> float:
    return (
        float(abs(scatter.factor).max() / np.sqrt(scatter.weight)) if scatter.n_rows > 1 else np.inf
    )


def _with_count(model: PLSModel, n_samples: AnyArray) -> PLSModel:
    """A stream can have more rows than an int32 holds."""
    n_samples = namespace(n_samples).asarray(n_samples)
    return replace(model, estimates=model.estimates._replace(n_samples=n_samples))


def _check_before_reading(name: str, count: Any, options: Options) -> None:
    """Raise now what would otherwise be raised after a long pass that cannot be repeated."""
    _check_options(options)
    read_count(name, count, 0)


def _check_options(options: Options) -> None:
    if options.get("sample_weight") is not None:
        raise TypeError(
            "sample_weight belongs with its rows. Make each batch (X, Y, sample_weight), "
            "or pass it to Moments.from_data or update."
        )
    if read_missing(options.get("missing", "error")) == "skip":
        raise ValueError('missing="skip" needs the rows themselves, which moments do not keep.')
    if is_traced(dict(options)) and not jax.enable_x64.value:
        raise TypeError("A fit from moments needs float64: to trace its options, enable x64.")
    if (method := read_fit_options(options, np.dtype(np.float64)).method).needs_rows:
        raise ValueError(f"{type(method).__name__} needs all the rows at once. Use jaxpls.fit.")
    read_backend(options.get("backend", "auto"))


def _check_rule(rule: str) -> None:
    if rule == "randomization":
        raise ValueError(
            "The randomization rule needs each row's error, which moments do not keep."
        )
    require_rule(rule, get_args(StreamRule))
