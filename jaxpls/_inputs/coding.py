"""From classes to regression targets, and back.

Two classes are one target, 1 for the second class. More classes are one target each.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from .._backend.arrays import AnyArray, namespace, safe_divide

NO_CLASS = -1


class Classes(NamedTuple):
    """The sorted labels, in a form that can be a static field."""

    labels: tuple[Any, ...]
    dtype: str

    @property
    def array(self) -> Shaped[np.ndarray, " k"]:
        return np.fromiter(self.labels, object, len(self.labels)).astype(self.dtype)

    @property
    def names(self) -> list[str]:
        return [str(label) for label in self.array]


def membership(codes: Int[AnyArray, "*rows"], n_classes: int) -> Bool[AnyArray, "*rows k"]:
    every_class = np.arange(n_classes, dtype=codes.dtype)
    return codes[..., None] == every_class.reshape((1,) * codes.ndim + (-1,))


def indicators(codes: Int[AnyArray, "*rows"], n_classes: int) -> Bool[AnyArray, "*rows q"]:
    members = membership(codes, n_classes)
    return members[..., 1:] if n_classes == 2 else members


def class_scores(targets: Float[AnyArray, "*rows q"]) -> Float[AnyArray, "*rows k"]:
    """A score for every class, including the first of two."""
    if targets.shape[-1] > 1:
        return targets
    return namespace(targets).concatenate([1 - targets, targets], axis=-1)


def winning_class(targets: Shaped[AnyArray, "*rows q"]) -> Int[AnyArray, "*rows"]:
    """The class with the highest score, or `NO_CLASS` where the scores are NaN."""
    xp = namespace(targets)
    if targets.shape[-1] == 1:
        winner = (targets[..., 0] > 1 - targets[..., 0]).astype(np.int32)
    else:
        winner = targets.argmax(axis=-1).astype(np.int32)
    return xp.where(xp.isnan(targets).any(axis=-1), NO_CLASS, winner)


def balancing_weight(
    codes: Int[AnyArray, " n"], weight: Float[AnyArray, " n"], n_classes: int
) -> Float[AnyArray, " n"]:
    """Rescale `weight` to sum to 1, with the same total in every class that has any."""
    totals = (membership(codes, n_classes).astype(weight.dtype) * weight[:, None]).sum(axis=0)
    return safe_divide(weight, totals[codes] * (totals > 0).sum(dtype=weight.dtype))
