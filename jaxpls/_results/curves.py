"""Error curves from the held-out predictions of all folds."""

from __future__ import annotations

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from .._backend.arrays import (
    AnyArray,
    choose,
    is_concrete_jax,
    matmul,
    namespace,
    running_total,
    safe_divide,
    safe_sqrt,
    total,
)
from .._backend.module import Module, derived
from .._routes.resample import Rows
from . import metrics
from .capped import capped_deviations
from .held_out import HeldOut


class Curves(Module):
    """The numbers in a `CVResult`. Curves are indexed by the component count, from 0."""

    held_out: HeldOut
    slots: Rows
    """The held-out rows, as `held_out` lays them out."""
    y: Float[AnyArray, "n q"]
    sample_weight: Float[AnyArray, " n"]
    """Scaled so that those above zero average 1."""
    y_is_scaled: Bool[AnyArray, ""]
    y_is_vector: bool = eqx.field(static=True)
    held_in_order: bool = eqx.field(static=True, default=False, kw_only=True)
    """Whether each fold lists every row in order, as it does for rows split over devices."""
    is_capped: bool = eqx.field(static=True, default=False, kw_only=True)
    """Whether errors and deviations count only up to a cap, as they do for `Robust`."""
    r2x: Float[AnyArray, " counts"] | None = eqx.field(default=None, kw_only=True)
    """The share of held-out X that each count describes, if `with_r2x` asked for it."""

    @property
    def max_components(self) -> int:
        """The largest component count tried."""
        return self.held_out.slopes.shape[-2]

    @property
    def n_folds(self) -> int:
        """The number of folds, over all repeats."""
        return self.held_out.press.shape[-3]

    @property
    def held(self) -> Int[AnyArray, "folds h"]:
        """The rows that each fold holds out, padded to the widest fold."""
        return self.held_out.by_fold(self.slots.numbers, -2, -1)

    @property
    def is_held(self) -> Bool[AnyArray, "folds h"]:
        """Which entries of `held` are not padding."""
        return self.held_out.by_fold(self.slots.is_real, -2, -1)

    @property
    @derived
    def press(self) -> Float[AnyArray, "counts q"]:
        """Sums of squared held-out errors over all folds, in original units."""
        return total(self.held_out.press, -3)

    @property
    @derived
    def rmsecv(self) -> Float[AnyArray, "counts q"]:
        """Root mean squared held-out error of each target."""
        return safe_sqrt(self.press / total(self._fold_weight, -2)[..., None, :])

    @property
    @derived
    def rmsecv_total(self) -> Float[AnyArray, " counts"]:
        """Root mean squared held-out error, the targets pooled in original units."""
        return safe_sqrt(self.press.sum(axis=-1) / total(self._fold_weight, (-2, -1))[..., None])

    @property
    @derived
    def q2(self) -> Float[AnyArray, "counts q"]:
        """1 - PRESS / TSS for each target, and 0 for a constant one."""
        return metrics.explained(self.press, self._tss[..., None, :])

    @property
    @derived
    def q2_total(self) -> Float[AnyArray, " counts"]:
        """Q2 with the targets pooled in original units."""
        return metrics.explained(self.press.sum(axis=-1), self._tss.sum(axis=-1, keepdims=True))

    @property
    @derived
    def q2_scaled_total(self) -> Float[AnyArray, " counts"]:
        """The mean Q2 of the targets that vary, which does not depend on their units."""
        return metrics.overall_q2(self.press, self._tss[..., None, :], True)

    @property
    @derived
    def fold_rmse(self) -> Float[AnyArray, "folds counts q"]:
        """Root mean squared error in each fold."""
        return safe_sqrt(safe_divide(self.held_out.press, self._fold_weight[..., None, :]))

    @property
    @derived
    def standard_error(self) -> Float[AnyArray, "counts q"]:
        """The standard error of `rmsecv`, from the spread between folds."""
        _, error = self._mean_and_error(self.held_out.press, self._fold_weight)
        return safe_divide(error, 2 * self.rmsecv)

    @property
    @derived
    def score_correlation(self) -> Float[AnyArray, " counts"]:
        """For symmetric methods: how the held-out X and Y scores of each component correlate.

        It pools all folds, about each fold's training means. Entry 0 is 0.
        """
        x, y = self._unit_scores()
        correlation = total(x * y, (-3, -1))
        xp = namespace(correlation)
        return xp.concatenate([xp.zeros_like(self.press[..., :1, 0]), correlation], axis=-1)

    @property
    def loss(self) -> Float[AnyArray, " counts"]:
        """What selection minimises: 1 - Q2, with each target in its own units if Y is scaled.

        For symmetric methods it is `max_components` less the score correlations so far.
        """
        return self._loss_and_error()[0]

    @property
    def loss_standard_error(self) -> Float[AnyArray, " counts"]:
        """The standard error of `loss`. More repeats make it steadier, not smaller."""
        return self._loss_and_error()[1]

    @property
    def fold_predictions(self) -> Float[AnyArray, "folds counts h q"]:
        """Predictions for the rows `held[fold]`. Entries where `is_held` is False are padding."""
        return self.held_out.by_fold(self.held_out.predictions, -4, -2)

    @property
    @derived
    def predictions(self) -> Float[AnyArray, "counts n *q"]:
        """Each row's prediction the first time it is held out, or NaN if it never is."""
        xp = namespace(self.held_out.scores)
        if self.held_in_order:
            first = self.slots.is_real & (xp.cumsum(self.slots.is_real, axis=-2) == 1)
            path = xp.where(first[..., None, :, None], self.held_out.predictions, 0).sum(axis=-4)
            is_predicted = first.any(axis=-2)[..., None, :]
        else:
            width, n = self.slots.numbers.shape[-1], self.y.shape[-2]
            rows = self._held_rows
            order = xp.argsort(rows, stable=True)
            slot = order[xp.searchsorted(rows[order], xp.arange(n)).clip(max=len(rows) - 1)]
            path = self.held_out.predictions_at(slot // width, slot % width)
            is_predicted = rows[slot] == xp.arange(n)
        path = xp.where(is_predicted[..., None], path, np.nan)
        return path[..., 0] if self.y_is_vector else path

    @property
    def _holds_jax_arrays(self) -> bool:
        return is_concrete_jax(self.y)

    def _of_held(self, per_row: Float[AnyArray, "n k"]) -> Float[AnyArray, "slots h k"]:
        rows = Rows(None if self.held_in_order else self.slots.numbers, self.slots.is_real)
        taken = rows.of_block(per_row if per_row.ndim == 2 else per_row[..., None, :, :])
        return choose(self.slots.is_real[..., None], taken, 0)

    @property
    def _cell_weight(self) -> Float[AnyArray, "n #q"]:
        return choose(self.y == self.y, self.sample_weight[..., None], 0)

    @property
    def _observed_y(self) -> Float[AnyArray, "n q"]:
        xp = namespace(self.y)
        return xp.where(self._cell_weight == 0, 0, self.y)

    @property
    def _fold_weight(self) -> Float[AnyArray, "folds q"]:
        weight = self.held_out.sum_by_fold(total(self._of_held(self._cell_weight), -2), -2)
        return namespace(weight).broadcast_to(weight, (*weight.shape[:-1], self.y.shape[-1]))

    @property
    def _tss(self) -> Float[AnyArray, " q"]:
        weight = self._cell_weight
        times = self._times_held.astype(weight.dtype)[(None,) * (weight.ndim - 2)][..., None]
        if self.is_capped:
            squares = capped_deviations(self._observed_y.mT, (weight * times).mT).mT
        else:
            squares = choose(weight != 0, metrics.deviations(self.y, weight), 0) ** 2
        return total(squares * (weight * times), -2)

    def _unit_scores(self) -> tuple[Float[AnyArray, "slots a h"], Float[AnyArray, "slots a h"]]:
        """Weighted X and Y scores, each component's with a sum of squares of 1 over all folds."""
        if (paired := self.held_out.paired_scores) is None:
            raise ValueError("score_correlation is for Canonical(), SVD() and CCA().")
        paired = paired * safe_sqrt(self._of_held(self.sample_weight[..., None]))[..., None, :, :]
        unit = safe_divide(paired, safe_sqrt(total(paired**2, (-4, -2), keepdims=True)))
        return unit[..., 0], unit[..., 1]

    def _row_losses(self) -> Float[AnyArray, "slots counts h"]:
        """Each held-out row's share of `loss`."""
        if self.held_out.paired_scores is None:
            errors = self.held_out.predictions - self._of_held(self._observed_y)[..., None, :, :]
            weight = (
                self._of_held(self._cell_weight)
                * metrics.target_weight(self._tss, self.y_is_scaled)[..., None, None, :]
            )
            weight = weight[..., None, :, :]
            return (namespace(errors).where(weight == 0, 0, errors) ** 2 * weight).sum(axis=-1)
        weight = self._of_held(self.sample_weight[..., None]).mT
        share = weight / weight.sum(axis=(-3, -1), keepdims=True)
        # Half the squared gap between unit scores is 1 - r. A component left out counts as r = 0.
        x, y = self._unit_scores()
        supported = (x != 0).any(axis=(-3, -1), keepdims=True)
        change = ((x - y) ** 2 / 2 - share) * supported.astype(x.dtype)
        return self.max_components * share + running_total(change, axis=-2)

    @derived
    def _loss_and_error(self) -> tuple[Float[AnyArray, " counts"], Float[AnyArray, " counts"]]:
        if self.held_out.paired_scores is None:
            fold_loss = matmul(
                self.held_out.press,
                metrics.target_weight(self._tss, self.y_is_scaled)[..., None, :, None],
            )
        else:
            fold_loss = self._row_losses().sum(axis=-1, keepdims=True)
            fold_loss = self.held_out.sum_by_fold(fold_loss, -3)
        weight = self._fold_weight.sum(axis=-1, keepdims=True)
        mean, error = self._mean_and_error(fold_loss, weight / total(weight, -2, keepdims=True))
        return mean[..., 0], error[..., 0]

    @property
    def _held_rows(self) -> Int[AnyArray, " slots*h"]:
        """Each held-out row in turn, or n for padding. All members of a stack have the same."""
        rows = namespace(self.slots.numbers).where(
            self.slots.is_real, self.slots.numbers, self.y.shape[-2]
        )
        return rows.reshape(-1, rows.shape[-2] * rows.shape[-1])[0]

    @property
    def _times_held(self) -> Int[AnyArray, " n"]:
        """How often each row is held out."""
        if self.held_in_order:
            return self.slots.is_real.reshape(-1, *self.slots.is_real.shape[-2:])[0].sum(axis=0)
        rows, n = self._held_rows, self.y.shape[-2]
        if isinstance(rows, np.ndarray):
            return np.bincount(rows, minlength=n)[:n]
        return jnp.bincount(rows, length=n)

    def _n_repeats(self, dtype: np.dtype) -> Float[AnyArray, ""]:
        """How often a row is held out, on average over those that ever are."""
        times = self._times_held
        return times.sum(dtype=dtype) / (times > 0).sum(dtype=dtype)

    def _mean_and_error(
        self, totals: Float[AnyArray, "folds counts k"], weight: Float[AnyArray, "folds k"]
    ) -> tuple[Float[AnyArray, "counts k"], Float[AnyArray, "counts k"]]:
        """The weighted mean of the folds' mean errors, and its standard error in one repeat."""
        weight = weight[..., None, :]
        share = weight / total(weight, -3, keepdims=True)
        mean = total(totals, -3) / total(weight, -3)
        deviation = safe_divide(safe_divide(totals, weight), mean[..., None, :, :]) - 1
        # Each fold is one observation, however heavy: its rows may be replicates, or have large
        # weights. A heavy fold draws the mean towards itself, which the divisor makes up for.
        variance = total(safe_divide((share * deviation) ** 2, 1 - share), -3)
        return mean, mean * safe_sqrt(variance * self._n_repeats(mean.dtype))
