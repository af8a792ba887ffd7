"""Cross-validate, and choose a component count, from the moments of each fold."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, Literal, TypeAlias, Unpack

import jax
import numpy as np

from .._boundary.checks import is_traced
from .._boundary.cross_validation import DEFAULT_MAX_COMPONENTS
from .._boundary.cv_result import CVResult, Selection
from .._boundary.fit import warn_unless_converged
from .._boundary.options import Options
from .._methods.method import Method
from .._resampling.rules import RULES
from .fit import Fitter, check_before_reading, fit_moments
from .folds import fold_moments
from .held_out import MomentsCVResult, summarise_fold
from .moments import Moments

StreamRule: TypeAlias = Literal["1se", "min", "q2_increment"]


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
    check_before_reading("max_components", max_components or 0, options)
    folds = fold_moments(batches, cv, deal=deal, random_state=random_state)
    return cross_validate_moments(folds, max_components, **options)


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
    check_before_reading("max_components", max_components or 0, options)
    folds = fold_moments(batches, cv, deal=deal, random_state=random_state)
    return select_from_moments(folds, max_components, rule=rule, **options)


def cross_validate_moments(
    folds: Iterable[Moments], max_components: int | None = None, **options: Unpack[Options]
) -> CVResult:
    """Hold out each of `folds` in turn, and train on the others."""
    return _cross_validate(*_read_folds(folds), max_components, options)


def select_from_moments(
    folds: Iterable[Moments],
    max_components: int | None = None,
    *,
    rule: StreamRule = "1se",
    **options: Unpack[Options],
) -> Selection:
    """Choose the component count by `cross_validate_moments`, and fit that model on all folds."""
    _check_rule(rule)
    folds, whole = _read_folds(folds)
    result = _cross_validate(folds, whole, max_components, options)
    chosen = int(RULES[rule](result, 0))
    model = fit_moments(whole, chosen, **options)
    could_try_more = result.max_components < _most_components(folds, whole, model.method)
    return Selection(chosen, model, result, rule, could_try_more)


def _cross_validate(
    folds: Sequence[Moments], whole: Moments, max_components: int | None, options: Options
) -> CVResult:
    if is_traced(dict(options)):
        raise TypeError("Cross-validation from moments cannot be traced. Loop over the options.")
    fitter = Fitter.of(whole, options)
    method = fitter.options.method
    if max_components is None:
        max_components = min(DEFAULT_MAX_COMPONENTS, _most_components(folds, whole, method))
    count = fitter.read_components("max_components", max_components, whole, _largest(folds))
    summaries = [
        summarise_fold(method, fitter.estimate(training, count), fold.scatter)
        for training, fold in zip(_training_moments(folds), folds, strict=True)
    ]
    held_out = jax.tree.map(lambda *parts: np.stack(parts), *summaries)
    warn_unless_converged(held_out.converged)
    return MomentsCVResult.of(held_out, folds, whole, bool(fitter.options.scale_y != 0))


def _training_moments(folds: Sequence[Moments]) -> Iterator[Moments]:
    """All but each fold: those before it merged with those after it.

    Subtracting a fold from the whole would cancel wherever that fold holds an outlier.
    """
    after = list(accumulate(reversed(folds[1:]), Moments.merge))
    yield after.pop()
    for before in accumulate(folds[:-1], Moments.merge):
        yield before.merge(after.pop()) if after else before


def _read_folds(folds: Iterable[Moments]) -> tuple[list[Moments], Moments]:
    """The folds with their columns in one order, and all of them merged."""
    folds = [folds] if isinstance(folds, Moments) else list(folds)
    if len(folds) < 2 or not all(isinstance(fold, Moments) for fold in folds):
        raise ValueError("folds must be two or more Moments, one for each fold.")
    if is_traced(folds):
        raise TypeError("Cross-validation from moments cannot be traced.")
    whole = Moments.merge(*folds)
    for number, fold in enumerate(folds):
        if (n_rows := whole.n_samples - fold.n_samples) < 2:
            raise ValueError(
                f"Fold {number} leaves {n_rows} training row(s) with a weight. "
                "A fit needs 2 or more."
            )
    return [whole.aligned(fold) for fold in folds], whole


def _most_components(folds: Sequence[Moments], whole: Moments, method: Method) -> int:
    """As many as the smallest training set can support, once it is centred."""
    n_training = int(whole.n_samples) - _largest(folds)
    return method.most_components(n_training - 1, whole.layout.p, whole.layout.q)


def _largest(folds: Sequence[Moments]) -> int:
    return max(int(fold.n_samples) for fold in folds)


def _check_rule(rule: str) -> None:
    if rule == "randomization":
        raise ValueError(
            "The randomization rule needs each row's error, which moments do not keep."
        )
    if rule not in RULES:
        raise ValueError(f"rule must be one of '1se', 'min', 'q2_increment', not {rule!r}.")
