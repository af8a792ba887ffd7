"""What a permutation test measures: a summary of each fit, and the statistic that they make."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import jax.numpy as jnp
from jaxtyping import Array, Float

from .._discriminant.coding import membership, winning_class
from .._methods.cca import CCA
from .._methods.method import Method, State
from .._operators.dataset import Dataset, Fold
from .._operators.training_set import TrainingSet
from .._resampling.batches import Pooled
from .._resampling.held_out import summarise_held_out
from .._resampling.sweep import Summarise
from ..kernels._arithmetic import AnyArray, matmul, namespace, safe_divide, safe_sqrt

StatisticName: TypeAlias = Literal["q2", "class_error", "balanced_error", "singular_values"]


class Statistic(NamedTuple):
    title: str
    terms: Summarise
    """What each fold adds to the totals."""
    finish: Callable[[Any, Any], AnyArray]
    """Takes those totals for each order, and whether Y is scaled."""
    needs_classes: bool = False
    """Class statistics are errors: lower is better."""
    needs_folds: bool = True

    def __call__(
        self, method: Method, training: TrainingSet, state: State, data: Dataset, fold: Fold
    ) -> Pooled:
        return Pooled(state.converged, self.terms(method, training, state, data, fold))


def _held_weight(data: Dataset, fold: Fold) -> Float[Array, " h"]:
    return jnp.where(fold.is_held, data.weight[fold.held], 0)


def _squared_errors(
    method: Method, training: TrainingSet, state: State, data: Dataset, fold: Fold
) -> Float[Array, "2 q"]:
    """PRESS and TSS. With weights, or rows that are never held out, TSS depends on the order."""
    centred = data.y.values
    is_hole = jnp.isnan(centred) if training.has_holes else False
    total = matmul(data.weight, jnp.where(is_hole, 0, jnp.ones_like(centred)))
    for _ in range(2):  # The second pass makes a constant target exactly zero.
        centred = centred - (matmul(data.weight, jnp.where(is_hole, 0, centred)) / total)[None]
    squares = jnp.where(is_hole, 0, centred * data.y.unit[None])[fold.held] ** 2
    tss = matmul(_held_weight(data, fold), squares)
    press = summarise_held_out(method, training, state, data, fold).press[-1]
    return jnp.stack([press, tss])


def _q2(totals: Float[AnyArray, "orders 2 q"], y_is_scaled: Any) -> Float[AnyArray, " orders"]:
    press, tss = totals[:, 0], totals[:, 1]
    n_varying = (tss != 0).sum(axis=-1, dtype=tss.dtype)
    own = safe_divide(safe_divide(tss - press, tss).sum(axis=-1), n_varying)
    pooled = safe_divide((tss - press).sum(axis=-1), tss.sum(axis=-1))
    return namespace(own, y_is_scaled).where(y_is_scaled, own, pooled)


def _misclassified(
    method: Method, training: TrainingSet, state: State, data: Dataset, fold: Fold
) -> Float[Array, "2 k"]:
    """The weight of each class that was misclassified, and that was held out."""
    held_out, y = summarise_held_out(method, training, state, data, fold), data.y
    given = winning_class(matmul(held_out.scores.T, held_out.slopes) + held_out.y_mean[None])
    true = winning_class(y.values[fold.held] * y.unit[None] + y.shift[None])
    weight = _held_weight(data, fold)
    members = membership(true, max(len(y.unit), 2)).astype(weight.dtype)
    return matmul(jnp.stack([jnp.where(given != true, weight, 0), weight]), members)


def _class_error(totals: Float[AnyArray, "orders 2 k"], _: Any) -> Float[AnyArray, " orders"]:
    return totals[:, 0].sum(axis=-1) / totals[:, 1].sum(axis=-1)


def _balanced_error(totals: Float[AnyArray, "orders 2 k"], _: Any) -> Float[AnyArray, " orders"]:
    wrong, held = totals[:, 0], totals[:, 1]
    return safe_divide(wrong, held).sum(axis=-1) / (held != 0).sum(axis=-1, dtype=held.dtype)


def _singular_values(
    method: Method, training: TrainingSet, state: State, data: Dataset, fold: Fold
) -> Float[Array, " a"]:
    """The covariance of each pair of scores, which CCA takes between scores of unit variance."""
    paired = summarise_held_out(method, training, state, data, fold).paired_scores
    assert paired is not None
    t, u, weight = paired[..., 0], paired[..., 1], _held_weight(data, fold)
    if isinstance(method, CCA):
        divisor = safe_sqrt(matmul(t * t, weight)) * safe_sqrt(matmul(u * u, weight))
    else:
        divisor = weight.sum() * (training.n_rows - 1) / training.n_rows
    return safe_divide(matmul(t * u, weight), divisor)


def _as_they_are(totals: Float[AnyArray, "orders a"], _: Any) -> Float[AnyArray, "orders a"]:
    return totals


STATISTICS: dict[str, Statistic] = {
    "q2": Statistic("Q2", _squared_errors, _q2),
    "class_error": Statistic("class error", _misclassified, _class_error, needs_classes=True),
    "balanced_error": Statistic(
        "balanced error", _misclassified, _balanced_error, needs_classes=True
    ),
    "singular_values": Statistic(
        "singular value", _singular_values, _as_they_are, needs_folds=False
    ),
}
