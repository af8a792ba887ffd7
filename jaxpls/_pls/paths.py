"""Predictions from every component count at once."""

from __future__ import annotations

from jaxtyping import Float

from .._backend.arrays import AnyArray, running_total


def prediction_path(
    scores: Float[AnyArray, "... a n"],
    slopes: Float[AnyArray, "... a q"],
    y_mean: Float[AnyArray, "... q"],
) -> Float[AnyArray, "... counts n q"]:
    """Predictions from the first 0, 1, 2, ... scores."""
    steps = scores[..., None] * slopes[..., None, :]
    return running_total(steps, axis=-3) + y_mean[..., None, None, :]
