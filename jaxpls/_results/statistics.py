"""What a permutation test measures: a summary of each fit, and the statistic that they make."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from jaxtyping import Float, Int

from .._backend.arrays import (
    AnyArray,
    Flag,
    choose,
    matvec,
    namespace,
    safe_divide,
    safe_sqrt,
    vecdot,
    vecmat,
)
from .._backend.chunks import Pooled, map_chunks
from .._engine.job import Fit, Summarise
from .._inputs.coding import membership, winning_class
from .._pls.cca import CCA
from . import metrics
from .capped import capped_deviations, capped_squares
from .held_out import held_weights, last_errors, paired_scores

StatisticName: TypeAlias = Literal["q2", "class_error", "balanced_error", "singular_values"]

_MOST_CELLS = 2**19


@dataclass(frozen=True)
class Statistic:
    title: str
    terms: Summarise
    """What each fold adds to the totals."""
    finish: Callable[[AnyArray, Flag], AnyArray]
    """Takes those totals for each order, and whether Y is scaled."""
    needs_classes: bool = False
    """Class statistics are errors: lower is better."""
    needs_folds: bool = True

    def __call__(self, fit: Fit) -> Pooled:
        return Pooled(fit.components.converged, self.terms(fit))


def _squared_errors(fit: Fit) -> Float[AnyArray, "... 2 q"]:
    """PRESS and TSS. With weights, or rows that are never held out, TSS depends on the order."""
    y, weight, errors = fit.training.y.stored, held_weights(fit), last_errors(fit)
    xp, cell_weight = namespace(errors), fit.training.weight[..., None]
    is_counted = weight[..., None, :] != 0
    if y.observed is not None:
        cell_weight = cell_weight * y.observed
        is_counted = is_counted & (fit.resample.held.of_block(y.observed).mT > 0)
    press = matvec(choose(is_counted, errors, 0) ** 2, weight)
    deviations = metrics.deviations(y.values, cell_weight, fit.resample.held.of_block).mT
    tss = matvec(choose(is_counted, deviations, 0) ** 2, weight)
    return xp.stack(xp.broadcast_arrays(press, y.in_original_units(y.in_original_units(tss))), -2)


def held_errors(fit: Fit) -> tuple[AnyArray, Float[AnyArray, "... 3 q h"]]:
    """Whether the fit converged, and its held-out errors, targets and weights."""
    y = fit.training.y.original_rows(fit.resample.held).mT
    xp, parts = namespace(y), (last_errors(fit), y, held_weights(fit)[..., None, :])
    return fit.components.converged, xp.stack(xp.broadcast_arrays(*parts), -3)


def capped_sums(stacks: Sequence[Float[AnyArray, "folds k 3 q h"]]) -> Float[AnyArray, "k 2 q"]:
    """PRESS and TSS of each order, from `held_errors`. Their caps come from all folds at once."""
    xp, by_order = namespace(*stacks), (part.transpose(2, 1, 3, 0, 4) for part in stacks)
    errors, y, weight = xp.concatenate([a.reshape(*a.shape[:3], -1) for a in by_order], axis=-1)
    squares = capped_squares(errors, weight), capped_deviations(y, weight)
    return xp.stack([vecdot(part, weight) for part in squares], axis=1)


def _misclassified(fit: Fit) -> Float[AnyArray, "... 2 k"]:
    """The weight of each class that was misclassified, and that was held out."""
    targets, weight = fit.training.y.original_rows(fit.resample.held), held_weights(fit)
    xp, true = namespace(targets), winning_class(targets)
    is_wrong = winning_class(targets - last_errors(fit).mT) != true
    members = membership(true, max(targets.shape[-1], 2)).astype(weight.dtype)
    sums = vecmat(xp.where(is_wrong, weight, 0), members), vecmat(weight, members)
    return xp.stack(xp.broadcast_arrays(*sums), -2)


def _singular_values(fit: Fit) -> Float[AnyArray, "... a"]:
    """The covariance of each pair of scores, which CCA takes between scores of unit variance."""
    paired, weight, n_rows = paired_scores(fit), held_weights(fit), fit.training.n_rows
    t, u = paired[..., 0], paired[..., 1]
    if isinstance(fit.method, CCA):
        divisor = safe_sqrt(matvec(t * t, weight)) * safe_sqrt(matvec(u * u, weight))
    else:
        divisor = (weight.sum(axis=-1) * (n_rows - 1) / n_rows)[..., None]
    return safe_divide(matvec(t * u, weight), divisor)


def correlation_with_orders(
    y: Float[AnyArray, "n q"], weight: Float[AnyArray, " n"], orders: Int[AnyArray, "k n"]
) -> Float[AnyArray, " k"]:
    """Of `y[order]` with `y`, pooled over standardised targets, on the rows with a weight."""
    xp = namespace(y, weight, orders)
    is_counted = (weight[:, None] > 0) & ~xp.isnan(y)
    y = xp.where(is_counted, metrics.deviations(y, is_counted.astype(y.dtype)), 0)
    y = safe_divide(y, abs(y).max(axis=0, keepdims=True))  # Keeps the squares in range.
    y = safe_divide(y, safe_sqrt((y * y).sum(axis=0, keepdims=True)))
    targets, n_rows = y.T.copy(), (weight > 0).sum(dtype=y.dtype)

    def of_orders(orders: Int[AnyArray, "m n"], _: Flag) -> Pooled:
        # Where groups of different sizes have traded, the mean and the variance have changed.
        shuffled = targets.take(orders, -1)
        squares = vecdot(shuffled, shuffled) - shuffled.sum(axis=-1) ** 2 / n_rows
        products = matvec(shuffled, targets).sum(axis=0)
        return Pooled(safe_divide(products, safe_sqrt(squares.sum(axis=0) * (y * y).sum())))

    return map_chunks(of_orders, xp.asarray(orders), max(_MOST_CELLS // y.size, 1)).kept


STATISTICS: dict[str, Statistic] = {
    "q2": Statistic(
        "Q2",
        _squared_errors,
        lambda sums, scaled: metrics.overall_q2(sums[:, 0], sums[:, 1], scaled),
    ),
    "class_error": Statistic(
        "class error",
        _misclassified,
        lambda sums, _: metrics.error_rate(sums[:, 0], sums[:, 1]),
        needs_classes=True,
    ),
    "balanced_error": Statistic(
        "balanced error",
        _misclassified,
        lambda sums, _: metrics.balanced_error_rate(sums[:, 0], sums[:, 1]),
        needs_classes=True,
    ),
    "singular_values": Statistic(
        "singular value", _singular_values, lambda sums, _: sums, needs_folds=False
    ),
}
