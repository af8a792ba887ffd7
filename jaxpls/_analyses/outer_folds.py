"""Repeat a search on the training rows of outer folds, and test what it chose on the others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import starmap
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from .._backend.chunks import join
from .._backend.progress import with_progress
from .._inputs.arguments import is_fold_labels, read_units
from .._inputs.schemes import is_fold_count, require_weighted_rows
from .._resampling.folds import bands_from_pairs
from .._results.held_out import HeldOut
from .._results.nested_result import NestedCVResult
from .._routes.resample import Resample
from .selection import choose_count
from .study import Study, Trial, Yardstick, on_host

DEFAULT_OUTER_FOLDS = 5


class Layout(NamedTuple):
    """Every run of a search."""

    whole: Trial
    """On all rows."""
    inner: Sequence[Trial] = ()
    """On the training rows of each of `outer`."""
    outer: Resample | None = None


class Scheme(NamedTuple):
    """The caller's arguments."""

    cv: Any
    n_repeats: Any
    outer_cv: Any
    groups: Any
    random_state: Any


def lay_out(study: Study, scheme: Scheme, folds: Resample, count: int) -> Layout:
    """`folds` are those of `scheme.cv` on all rows."""
    whole = Trial(folds, count, read_units(study.problem, scheme.groups, scheme.cv))
    if scheme.outer_cv is None:
        return Layout(whole)
    is_default = isinstance(scheme.outer_cv, str) and scheme.outer_cv == "auto"
    try:
        outer = _default_folds(study, scheme, whole) if is_default else _given(study, scheme, whole)
    except (TypeError, ValueError) as error:
        raise type(error)(f"outer_cv does not suit the data. {error}") from None
    units = whole.units
    if scheme.groups is None and units.max() + 1 == len(units):
        units = read_units(study.problem, None, scheme.outer_cv)

    trials, errors = {}, {}
    for number in range(len(outer.number)):
        try:
            fold = jax.tree.map(itemgetter(number), outer)
            trials[number] = _inside(study, scheme, replace(whole, units=units), fold)
        except ValueError as error:
            errors[number] = error
    # The first split of a time series has no earlier one to search on, and is passed over.
    if errors and not (outer is folds and trials):
        number, error = next(iter(errors.items()))
        raise ValueError(
            f"The search cannot be repeated inside outer fold {number}. {error} Change cv or "
            "outer_cv, or pass outer_cv=None to do without an honest error."
        )
    outer = jax.tree.map(lambda part: part[list(trials)], outer)
    return Layout(whole, list(trials.values()), _renumbered(outer))


def validate(
    study: Study,
    layout: Layout,
    winners: Iterable[Study],
    rule: str,
    random_state: Any,
    yardstick: Yardstick,
) -> NestedCVResult:
    """The error of what each outer fold chose, on its held-out rows. The arrays are NumPy's."""

    def test(number: int, winner: Study) -> tuple[HeldOut, int]:
        trial = layout.inner[number]
        training = winner.on(trial)
        inner = yardstick.applied_to(on_host(training.cross_validate(trial.folds, trial.count)))
        count = int(choose_count(training.problem, inner, rule, random_state, trial.units))
        fold = _renumbered(jax.tree.map(itemgetter([number]), layout.outer))
        fold = fold if winner.classes is None else winner.classes.balanced_within(fold)
        held_out = on_host(winner.cross_validate(fold, layout.whole.count).held_out)
        # In full, as different methods keep their predictions in different forms.
        return held_out._replace(path=held_out.predictions, scores=held_out.scores[..., :0]), count

    assert layout.outer is not None
    tested = with_progress(starmap(test, enumerate(winners)), len(layout.inner))
    held_out, counts = zip(*tested, strict=True)
    outer = replace(on_host(study.cross_validate(layout.outer, 0)), held_out=join(list(held_out)))
    return NestedCVResult(np.array(counts), yardstick.applied_to(outer), rule)


def _default_folds(study: Study, scheme: Scheme, whole: Trial) -> Resample:
    """Splits that the caller chose may stand for time or for batches, so they serve outside too."""
    if not (is_fold_count(scheme.cv) or isinstance(scheme.cv, str) or is_fold_labels(scheme.cv)):
        return whole.folds
    n_folds = min(DEFAULT_OUTER_FOLDS, int(whole.units.max()) + 1)
    return study.read_folds(n_folds, 1, _as_groups(whole.units), scheme.random_state)


def _given(study: Study, scheme: Scheme, whole: Trial) -> Resample:
    groups = scheme.groups
    if groups is None and (is_fold_count(scheme.outer_cv) or isinstance(scheme.outer_cv, str)):
        groups = _as_groups(whole.units)
    return study.read_folds(scheme.outer_cv, 1, groups, scheme.random_state)


def _inside(study: Study, scheme: Scheme, whole: Trial, fold: Resample) -> Trial:
    times = _training_times(fold, study.problem.shape[0]).astype(study.problem.dtype)
    rows = np.flatnonzero(times)
    training = study.subset(rows, times[rows])
    units = np.unique(whole.units[rows], return_inverse=True)[1]
    if is_fold_count(scheme.cv):
        n_folds = min(int(scheme.cv), int(units.max()) + 1)
        folds = training.read_folds(
            n_folds, scheme.n_repeats, _as_groups(units), scheme.random_state
        )
    else:
        folds = _among(whole.folds, rows, len(times))
        require_weighted_rows(folds, training.problem)
    # Where the whole search has all the components that its rows allow, this one has fewer.
    count = max(min(whole.count, int(training.problem.count_training(folds).min()) - 1), 1)
    return Trial(folds, min(count, whole.count), units, (rows, times[rows]))


def _among(folds: Resample, rows: Int[np.ndarray, " m"], n: int) -> Resample:
    """The same folds for `rows` alone, less those that are left with nothing to do."""
    pairs = []
    for number in range(len(folds.number)):
        fold = jax.tree.map(itemgetter(number), folds)
        train = np.arange(len(rows)).repeat(_training_times(fold, n)[rows].astype(int))
        test = np.flatnonzero(np.isin(rows, fold.held.numbers[fold.held.is_real]))
        if len(train) > 1 and len(test):
            pairs.append((train, test))
    if not pairs:
        raise ValueError("No fold of cv lies among its training rows.")
    return bands_from_pairs(pairs, len(rows)).as_one_stack()


def _training_times(fold: Resample, n: int) -> Float[np.ndarray, " n"]:
    return np.asarray(fold.for_training(fold.weights(np.ones(n))))


def _as_groups(units: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"] | None:
    return None if units.max() + 1 == len(units) else units


def _renumbered(folds: Resample) -> Resample:
    return folds._replace(number=np.arange(len(folds.number), dtype=np.int32))
