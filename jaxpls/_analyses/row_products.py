"""A shortcut for the inner loops of selectors: PLS1 from the products of rows, XX'.

With one target the weights are X'y, so the scores are XX'y and no vector of p is needed (Rännar et
al. 1994, J. Chemometrics 8, 111-125). The products of a set of columns are the sum of its parts',
so subsets that differ by an interval share nearly all their work. It only ranks subsets. What it
lacks the digits for is left to the engine, as are all results that a caller sees.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from .. import kernels
from .._backend.arrays import AnyArray
from .._inputs.problem import Problem
from .._pls.regression import Regression
from .._results.held_out import HeldOut
from .._results.rows import prediction_path
from .._routes.resample import Resample
from ..steps._chain import learn_and_apply
from .scoring import compiles

# Scores may be this much smaller than the terms that they came from, which leaves six digits.
_CANCELLATION_LIMIT = 1e10
_MOST_ELEMENTS = 2**24


class _Components(NamedTuple):
    scores: Float[np.ndarray, "... a rows"]
    """Those of the training rows are orthonormal."""
    slopes: Float[np.ndarray, "... a"]
    trusted: Bool[np.ndarray, "..."]


def has_shortcut(problem: Problem) -> bool:
    is_plain = type(problem.options.method) is Regression and bool(problem.options.center)
    return is_plain and problem.shape[2] == 1 and not (problem.has_holes or compiles(problem))


def _extract(
    times_products: Callable[[np.ndarray], np.ndarray],
    y: Float[np.ndarray, "... m"],
    n_extra: int,
    trace: Float[np.ndarray, "..."],
    count: int,
) -> _Components:
    """The m training rows are centred, and times the roots of their weights.

    `times_products(y)` is XX'y followed by `n_extra` other linear functions of y, which are
    deflated along with it: the scores of held-out rows, say. `trace` is that of XX'.
    """
    *leading, m = y.shape
    scores = np.empty((*leading, count, m + n_extra))
    slopes, size, y_size = np.empty((3, *leading, count))
    for a in range(count):
        t = times_products(y)
        training = t[..., :m]
        if a:  # It overlaps with the last scores alone, and with the others by rounding.
            last, earlier = scores[..., a - 1, :], scores[..., :a, :]
            t -= np.vecdot(last[..., :m], training)[..., None] * last
            t -= np.vecmat(np.matvec(earlier[..., :m], training), earlier)
        size[..., a], y_size[..., a] = np.vecdot(training, training), np.vecdot(y, y)
        training = np.divide(t, np.sqrt(size[..., a, None]), out=scores[..., a, :])[..., :m]
        slopes[..., a] = np.vecdot(y, training)
        y = y - slopes[..., a, None] * training
    has_digits = (np.sqrt(size / y_size) * _CANCELLATION_LIMIT > trace[..., None]).all(axis=-1)
    is_finite = np.isfinite(scores[..., -1, :]).all(axis=-1)
    return _Components(scores, slopes, np.asarray(has_digits & is_finite))


class _TrainingSet(NamedTuple):
    x: Float[np.ndarray, "k m+h"]
    """A row for each column: the training rows as `_extract` takes them, then the held-out."""
    y: Float[np.ndarray, " m"]
    y_mean: float


def _training_set(
    problem: Problem,
    columns: Int[np.ndarray, " k"],
    weight: Float[AnyArray, " n"],
    held: Int[np.ndarray, " h"],
) -> _TrainingSet:
    x, trains, share = problem.x.values, np.flatnonzero(weight), weight / weight.sum()
    if problem.pretreated and (learning := problem.pretreated.learning):
        _, x = learn_and_apply(*learning, share)
    m, rows = len(trains), np.concatenate([trains, held])
    share = np.append(share[trains], np.zeros(len(held), share.dtype))
    x = np.asarray(x).take(columns, axis=1)[rows].astype(problem.dtype, copy=False)
    x = np.asarray(kernels.standardize(x, problem.options.scale, share)[0], np.float64)
    if problem.feature_weight is not None:
        x *= problem.feature_weight[columns]
    y, share = np.asarray(problem.y.values, np.float64)[trains, 0], share[:m].astype(np.float64)
    root, mean = np.sqrt(share), share @ y / share.sum()
    x[:m] *= root[:, None]
    return _TrainingSet(x.T, root * (y - mean), mean)


def scaled_coef(
    problem: Problem, columns: Int[np.ndarray, " k"], rows: Bool[np.ndarray, " n"], count: int
) -> Float[np.ndarray, " k"] | None:
    """As `Estimates.scaled` gives them for a fit on some rows and columns. None is a doubt."""
    with np.errstate(all="ignore"):
        x, y, _ = _training_set(problem, columns, problem.sample_weight * rows, columns[:0])
        m, k = len(y), len(columns)

        def scores_and_weights(y: Float[np.ndarray, " m"]) -> Float[np.ndarray, " m+k"]:
            """Deflated along with the scores, the weights become the rotations."""
            return np.concatenate([(weights := x @ y) @ x, weights])

        found = _extract(scores_and_weights, y, k, np.vecdot(x, x).sum(), min(count, k))
    if not found.trusted:
        return None
    y_scale = (y @ y * m / (m - 1)) ** (0.5 * problem.options.scale_y)
    coef = found.slopes @ found.scores[:, m:] / y_scale
    return coef if problem.feature_weight is None else coef * problem.feature_weight[columns]


class _Fold:
    """One fold's XX'. A fold is done at a time, so that its matrices stay in the cache."""

    def __init__(self, training: _TrainingSet, columns: Int[np.ndarray, " k"], p: int) -> None:
        x, self.y, self.y_mean = training
        self.x = np.zeros((p + 1, x.shape[1]))  # The last row pads intervals to one width.
        self.x[columns], m = x, len(self.y)
        self.variances = np.vecdot(self.x[:, :m], self.x[:, :m])
        self.products = np.zeros((m, x.shape[1]))
        self.mask, self.ever_in = np.zeros((2, p + 1), bool)

    def move_to(self, mask: Bool[np.ndarray, " p+1"]) -> None:
        changed, sign = self.x[mask ^ self.mask], np.where(mask, 1, -1)[mask ^ self.mask]
        self.products += (changed[:, : len(self.y)].T * sign) @ changed
        self.mask, self.ever_in = mask, self.ever_in | mask

    def fit_changes(self, columns: Int[np.ndarray, "k w"], count: int) -> _Components:
        """With each set of `columns` flipped. The scores are those of the held-out rows."""
        (m, n), blocks = self.products.shape, self.x[columns]
        sign, training = np.where(self.mask[columns], -1.0, 1.0), blocks[..., :m]

        def times_products(y: Float[np.ndarray, "k m"]) -> Float[np.ndarray, "k n"]:
            return y @ self.products + np.vecmat(sign * np.matvec(training, y), blocks)

        trace = self.variances[self.ever_in].sum() + self.variances[columns].sum(axis=-1)
        found = _extract(times_products, np.tile(self.y, (len(columns), 1)), n - m, trace, count)
        return found._replace(scores=found.scores[..., m:])


class IntervalProducts:
    """Cross-validation of a subset that changes a few columns at a time."""

    def __init__(self, problem: Problem, folds: Resample) -> None:
        (n, p, _), columns = problem.shape, np.flatnonzero(problem.columns_in_use)
        weight = np.broadcast_to(folds.weights(problem.sample_weight), (len(folds.number), n))
        self.held_weight = folds.held.weights(weight)[:, None]
        self.held_y = folds.held.of(np.asarray(problem.y.values)[:, 0])[:, None]
        each = zip(folds.for_training(weight), folds.held.numbers, strict=True)
        with np.errstate(all="ignore"):
            self.folds = [
                _Fold(_training_set(problem, columns, *fold), columns, p) for fold in each
            ]

    @staticmethod
    def pays(problem: Problem, folds: Resample) -> bool:
        n, p, _ = problem.shape
        fits_memory = len(folds.number) * n * (n + p) <= _MOST_ELEMENTS
        return has_shortcut(problem) and n < 2 * p and fits_memory

    def held_out(
        self, mask: Bool[np.ndarray, " p"], changes: Bool[np.ndarray, "k p"], count: int
    ) -> tuple[HeldOut, Bool[np.ndarray, " k"]]:
        """For `mask ^ change` of each change, and whether it is to be trusted."""
        widths, found = changes.sum(axis=1), []
        columns = np.full((len(changes), widths.max()), len(mask))
        columns[np.arange(widths.max()) < widths[:, None]] = changes.nonzero()[1]
        y_mean = np.tile([[fold.y_mean] for fold in self.folds], (len(changes), 1, 1))
        with np.errstate(all="ignore"):
            for fold in self.folds:
                fold.move_to(np.append(mask, False))
                found.append(fold.fit_changes(columns, count))
            scores, slopes, trusted = (np.stack(part, 1) for part in zip(*found, strict=True))
            errors = prediction_path(scores, slopes[..., None], y_mean)[..., 0] - self.held_y
            press = np.vecdot(np.where(self.held_weight == 0, 0, errors) ** 2, self.held_weight)
        held_out = HeldOut(
            scores, slopes[..., None], y_mean, press[..., None], np.ones_like(trusted)
        )
        return held_out, np.asarray(trusted.all(axis=1))
