"""A shortcut for the inner loops of selectors: PLS1 from the products of rows, XX'.

With one target the weights are X'y, so the scores are XX'y and no vector of p is needed (Rännar et
al. 1994, J. Chemometrics 8, 111-125). The products of a set of columns are the sum of its parts',
so subsets that differ by an interval share nearly all their work. It only ranks subsets. What it
lacks the digits for is left to the engine, as are all results that a caller sees.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from .. import kernels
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
    scores: Float[np.ndarray, "... a n"]
    """Of all rows. Those of the training rows are orthonormal under their weights."""
    slopes: Float[np.ndarray, "... a"]
    row_coef: Float[np.ndarray, "... n"] | None
    """X' times these is the coefficients."""
    trusted: Bool[np.ndarray, "..."]


def has_shortcut(problem: Problem) -> bool:
    is_plain = type(problem.options.method) is Regression and bool(problem.options.center)
    return is_plain and problem.shape[2] == 1 and not (problem.has_holes or compiles(problem))


def _extract(
    times_products: Callable[[np.ndarray], np.ndarray],
    y: Float[np.ndarray, "... n"],
    share: Float[np.ndarray, "... n"],
    trace: Float[np.ndarray, "..."],
    count: int,
    with_coef: bool = False,
) -> _Components:
    """`y` is centred, `share` is each row's weight in training, and `trace` that of XX'."""
    scores = np.empty((*y.shape[:-1], count, y.shape[-1]))
    sources = np.empty_like(scores) if with_coef else None  # XX' times these gives the scores.
    slopes, size, y_size = np.empty((3, *scores.shape[:-1]))
    for a in range(count):
        source = weighted_y = share * y
        t, earlier = times_products(source), scores[..., :a, :]
        for _ in range(2 if a else 0):  # The second pass removes the rounding of the first.
            overlap = np.matvec(earlier, share * t)
            t -= np.vecmat(overlap, earlier)
            if sources is not None:
                source = source - np.vecmat(overlap, sources[..., :a, :])
        size[..., a], y_size[..., a] = np.vecdot(share * t, t), np.vecdot(weighted_y, y)
        length = np.sqrt(size[..., a, None])
        t = np.divide(t, length, out=scores[..., a, :])
        if sources is not None:
            sources[..., a, :] = source / length
        slopes[..., a] = np.vecdot(weighted_y, t)
        y = y - slopes[..., a, None] * t
    trusted = (np.sqrt(size / y_size) * _CANCELLATION_LIMIT > trace[..., None]).all(axis=-1)
    row_coef = None if sources is None else np.vecmat(slopes, sources)
    return _Components(scores, slopes, row_coef, trusted & np.isfinite(scores).all(axis=(-2, -1)))


def _preprocessed(
    problem: Problem, columns: Int[np.ndarray, " k"], weight: Float[np.ndarray, " n"]
) -> Float[np.ndarray, "n k"]:
    x = problem.x.values
    if problem.pretreated and (learning := problem.pretreated.learning):
        _, x = learn_and_apply(*learning, weight / weight.sum())
    x = np.asarray(x)[:, columns].astype(problem.dtype, copy=False)
    x = kernels.standardize(x, problem.options.scale, weight)[0]
    x = x if problem.feature_weight is None else x * problem.feature_weight[columns]
    return np.asarray(x, np.float64)


def scaled_coef(
    problem: Problem, columns: Int[np.ndarray, " k"], rows: Bool[np.ndarray, " n"], count: int
) -> Float[np.ndarray, " k"] | None:
    """As `Estimates.scaled` gives them for a fit on some rows and columns. None is a doubt."""
    weight = problem.sample_weight * rows
    share, y = weight / weight.sum(dtype=np.float64), np.asarray(problem.y.values, np.float64)
    with np.errstate(all="ignore"):
        x = _preprocessed(problem, columns, weight)
        y = np.asarray(kernels.standardize(y, problem.options.scale_y, share)[0])[:, 0]
        trace = share @ np.vecdot(x, x)
        found = _extract(lambda v: x @ (v @ x), y, share, trace, min(count, len(columns)), True)
    if not found.trusted:
        return None
    coef = found.row_coef @ x
    return coef if problem.feature_weight is None else coef * problem.feature_weight[columns]


class IntervalProducts:
    """Each fold's XX' for a subset that changes a few columns at a time."""

    def __init__(self, problem: Problem, folds: Resample) -> None:
        (n, p, _), self.held = problem.shape, folds.held
        every_row = np.broadcast_to(folds.weights(problem.sample_weight), (len(folds.number), n))
        weight, columns = folds.for_training(every_row), np.flatnonzero(problem.columns_in_use)
        self.share = weight / weight.sum(axis=-1, keepdims=True, dtype=np.float64)
        self.held_weight = self.held.weights(every_row)
        self.y = np.asarray(problem.y.values, np.float64)[:, 0]
        # A row for each column, and a last one of zeros to pad intervals with.
        self.x = np.zeros((len(weight), p + 1, n))
        with np.errstate(all="ignore"):
            for x, training in zip(self.x, weight, strict=True):
                x[columns] = _preprocessed(problem, columns, training).T
            self.variances = np.matvec(self.x * self.x, self.share)
        self.products = np.zeros((len(weight), n, n))
        self.mask, self.ever_in = np.zeros(p + 1, bool), np.zeros(p + 1, bool)

    @staticmethod
    def pays(problem: Problem, folds: Resample) -> bool:
        n, p, _ = problem.shape
        return (
            has_shortcut(problem)
            and n < 2 * p
            and len(folds.number) * n * (n + p) <= _MOST_ELEMENTS
        )

    def held_out(
        self, mask: Bool[np.ndarray, " p"], changes: Bool[np.ndarray, "k p"], count: int
    ) -> tuple[HeldOut, Bool[np.ndarray, " k"]]:
        """For `mask ^ change` of each change, and whether it is to be trusted."""
        widths, mask = changes.sum(axis=1), np.append(mask, False)
        columns = np.full((len(changes), widths.max()), len(mask) - 1)
        columns[np.arange(widths.max()) < widths[:, None]] = changes.nonzero()[1]
        sign = np.where(mask[columns], -1.0, 1.0)
        with np.errstate(all="ignore"):
            self._move_to(mask)
            folds = [self._fold(number, columns, sign, count) for number in range(len(self.x))]
            scores, slopes, y_mean, trusted = (
                np.stack(part, 1) for part in zip(*folds, strict=True)
            )
            errors = prediction_path(scores, slopes, y_mean)[..., 0] - self.held.of(self.y)[:, None]
            weight = self.held_weight[:, None]
            press = np.vecdot(np.where(weight == 0, 0, errors) ** 2, weight)[..., None]
        held_out = HeldOut(scores, slopes, y_mean, press, np.ones_like(trusted))
        return held_out, trusted.all(axis=1)

    def _move_to(self, mask: Bool[np.ndarray, " p+1"]) -> None:
        changed = self.x[:, mask ^ self.mask]
        self.products += (changed.mT * np.where(mask, 1, -1)[mask ^ self.mask]) @ changed
        self.mask, self.ever_in = mask, self.ever_in | mask

    def _fold(
        self,
        number: int,
        columns: Int[np.ndarray, "k w"],
        sign: Float[np.ndarray, "k w"],
        count: int,
    ) -> tuple[np.ndarray, ...]:
        """A fold at a time, so that its matrices stay in the cache."""
        products, blocks, share = self.products[number], self.x[number, columns], self.share[number]
        variances = self.variances[number]
        trace = variances[self.ever_in].sum() + variances[columns].sum(axis=-1)

        def times_products(vectors: Float[np.ndarray, "k n"]) -> Float[np.ndarray, "k n"]:
            return vectors @ products + np.vecmat(sign * np.matvec(blocks, vectors), blocks)

        y_mean = np.full((len(columns), 1), share @ self.y)
        found = _extract(times_products, self.y - y_mean, share, trace, count)
        scores = found.scores[..., self.held.numbers[number]]
        return scores, found.slopes[..., None], y_mean, found.trusted
