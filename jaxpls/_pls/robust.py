"""Partial robust M-regression."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Float, Int

from .._backend.arrays import (
    AnyArray,
    matmul,
    namespace,
    safe_divide,
    safe_sqrt,
    stop_gradient,
    vecdot,
)
from .._backend.chunks import vectorize
from .._backend.loops import repeat_while
from .._backend.medians import weighted_median
from .._routes.columns import Scaling
from .._routes.dataset import Stored
from .._routes.resample import Rows
from .._routes.training_set import TrainingSet
from .method import Method
from .refits import Refit, refit, training_on

# The normal quantiles of 0.95, 0.975 and 0.999, where Hampel's weight function bends.
_BENDS = 1.6448536269514722, 1.959963984540054, 3.090232306167813
# Raw columns are correlated, so a row's distance in all of them varies like that in a few.
_RAW_DEGREES_OF_FREEDOM = 3
_SMALLEST_MOVE, _MOST_ROUNDS = 5e-3, 30


class Robust(Method):
    """Partial robust M-regression (Serneels et al. 2005), with Hampel's weights.

    Rows lose weight as their residuals or their scores stand out, and the model is refitted until
    the weights settle. Where Y holds classes, a row is compared with its own class.
    """

    is_robust: ClassVar[bool] = True
    needs_rows: ClassVar[bool] = True
    refits: ClassVar[bool] = True
    skips_missing: ClassVar[bool] = False
    is_rotation_invariant: ClassVar[bool] = False

    def reweighted(
        self,
        training: TrainingSet,
        scalings: tuple[Scaling, Scaling],
        count: int,
        n_kept: Int[AnyArray, ""] | None,
    ) -> TrainingSet:
        sample = _Sample.of(training, scalings)
        counts = np.array(count) if n_kept is None else n_kept
        weight = training.shares * sample.settled_weights(counts, count)
        return replace(training_on(sample.x, sample.y, weight, scalings), weight=training.weight)

    def held_out_path(
        self, training: TrainingSet, scalings: tuple[Scaling, Scaling], held: Rows, count: int
    ) -> Float[AnyArray, "counts h q"]:
        """Each count has weights of its own, as it would in a fit."""
        sample, xp = _Sample.of(training, scalings), namespace(training.shares)

        def predict(counts: Int[AnyArray, "..."]) -> Float[AnyArray, "... h q"]:
            fit = sample.fit(sample.settled_weights(counts, count), counts, count)
            return matmul(held.of_block(fit.scores.mT), fit.slopes) + fit.y_mean[..., None, :]

        return vectorize(predict, xp.arange(count + 1, dtype=np.int32))


class _Sample(NamedTuple):
    x: Stored
    y: Stored
    shares: Float[AnyArray, " n"]
    scalings: tuple[Scaling, Scaling]
    stratum: Int[AnyArray, " n"]
    stratum_shares: Float[AnyArray, "strata n"]

    @classmethod
    def of(cls, training: TrainingSet, scalings: tuple[Scaling, Scaling]) -> Self:
        shares, xp = training.shares, namespace(training.shares)
        x, y = (_about_median(block.stored, shares) for block in training.blocks)
        stratum = _classes(training.y.stored.values, shares)
        strata = np.unique(stratum) if xp is np else xp.arange(y.values.shape[1] + 1)
        stratum = xp.searchsorted(strata, stratum)
        members = stratum == xp.arange(len(strata))[:, None]
        return cls(x, y, shares, scalings, stratum, members * shares)

    def fit(self, weights: AnyArray, counts: Int[AnyArray, "..."], capacity: int) -> Refit:
        """With zeros for the scores past each count."""
        fit = refit(self.x, self.y, self.shares * weights, self.scalings, capacity)
        is_used = np.arange(capacity, dtype=np.int32) < counts[..., None]
        return fit._replace(scores=fit.scores * is_used[..., None])

    def settled_weights(self, counts: Int[AnyArray, "..."], capacity: int) -> AnyArray:
        """They have no derivative. A count of 0 takes those of 1."""
        counts = namespace(counts).maximum(counts, 1)
        self = jax.tree.map(stop_gradient, self)
        xp, (x, y) = namespace(self.shares, counts), (block.values.T for block in self[:2])
        y_original = self.y.in_original_units(self.y.values) + self.y.shift

        def advance(state: tuple, counts: AnyArray = counts, capacity: int = capacity) -> tuple:
            weights, last_move, step, rounds = state
            fit = self.fit(weights, counts, capacity)
            residuals = y_original - fit.y_mean[..., None, :] - matmul(fit.scores.mT, fit.slopes)
            wanted = self._weights_for(residuals.mT) * self._weights_for(fit.scores)
            move = (wanted - weights) * (self.shares > 0)
            # Weights can cycle. Shorter steps end between the turns.
            step = xp.where(vecdot(move, last_move) < 0, step / 2, step)
            goes_on = (abs(move).max(axis=-1) * step > _SMALLEST_MOVE) & (rounds < _MOST_ROUNDS)
            return weights + move * step[..., None], move, step * goes_on, rounds + 1

        def advance_unsettled(state: tuple) -> tuple:
            """NumPy can change its shapes, and so leave out the counts that have settled."""
            *parts, rounds = state
            going = np.flatnonzero(parts[2])
            some = *(part[going] for part in parts), rounds
            *moved, rounds = advance(some, counts[going], int(counts[going].max()))
            for part, new in zip(parts, moved, strict=True):
                part[going] = new
            return *parts, rounds

        column_weight = self.scalings[0].weight
        x = x if column_weight is None else x * (column_weight != 0)[:, None]
        start = self._weights_for(x, _RAW_DEGREES_OF_FREEDOM) * self._weights_for(y)
        start = xp.broadcast_to(start, (*counts.shape, len(start))).copy()
        state = start, 0 * start, xp.ones(counts.shape, start.dtype), 1
        step = advance_unsettled if xp is np and counts.ndim else advance
        return repeat_while(xp, lambda state: state[2] > 0, step, state)[0]

    def _weights_for(self, values: Float[AnyArray, "... k n"], most: float = np.inf) -> AnyArray:
        """By each row's distance from the medians, in as many dimensions as vary."""
        deviations = values - self._median(values)
        spread = self._median(abs(deviations))
        squares = (safe_divide(deviations, spread) ** 2).sum(axis=-2)
        n_varying = (spread > 0).sum(axis=-2, dtype=values.dtype).clip(1, most)
        return hampel(safe_sqrt(safe_divide(squares, self._median(squares))), n_varying)

    def _median(self, values: Float[AnyArray, "... n"]) -> Float[AnyArray, "... n"]:
        """For each row, that of its stratum."""
        medians = weighted_median(values[..., None, :], self.stratum_shares)
        return medians if medians.shape[-1] == 1 else medians[..., self.stratum]


def hampel(distance: Float[AnyArray, "... n"], n_dimensions: Float[AnyArray, "... #n"]) -> AnyArray:
    """Weights for distances that are in units of their median."""
    xp, spread = namespace(distance), 2 / (9 * n_dimensions)
    # Wilson and Hilferty's quantiles of chi-square.
    first, second, last = ((1 + bend * spread**0.5 / (1 - spread)) ** 1.5 for bend in _BENDS)
    return first / xp.maximum(distance, first) * ((last - distance) / (last - second)).clip(0, 1)


def _about_median(stored: Stored, shares: Float[AnyArray, " n"]) -> Stored:
    """Outliers pull the mean far from the other rows, which would cost those their digits."""
    median = stop_gradient(weighted_median(stored.values.T, shares))
    shift = stored.shift + stored.in_original_units(median)
    return Stored(stored.values - median, shift, stored.unit)


def _classes(y: Float[AnyArray, "n q"], shares: Float[AnyArray, " n"]) -> Int[AnyArray, " n"]:
    """The first column in which each row is high, if all have two values. Otherwise zeros."""
    xp, in_training = namespace(y, shares), (shares > 0)[:, None]
    is_high = y == xp.where(in_training, y, -xp.inf).max(axis=0)
    is_low = y == xp.where(in_training, y, xp.inf).min(axis=0)
    are_classes = (is_high | is_low | ~in_training).all()
    return xp.pad(is_high & ~is_low, [(0, 0), (0, 1)], constant_values=True).argmax(1) * are_classes
