"""The step that `Kernel` adds after the user's."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar, Self, cast

from jaxtyping import ArrayLike, Float

from .. import kernels
from .._backend.arrays import (
    Absent,
    AnyArray,
    Flag,
    choose,
    multiply_into,
    safe_sqrt,
    vecdot,
    vecmat,
)
from .._pls.kernel import Kernel
from ._step import Step


class Similarities(Step):
    """Scale the rows, and give each one's kernel values with the training rows.

    A column is multiplied by the root of its row's weight, which zeroes those of held-out rows.
    """

    kernel: Kernel
    center: Flag
    power: ArrayLike
    feature_weight: Float[AnyArray, " p"] | None
    mean: Float[AnyArray, "... p"] | Absent = None
    gain: Float[AnyArray, "... p"] | Absent = None
    rows: Float[AnyArray, "... m p"] | Absent = None
    """The scaled training rows."""
    root_weight: Float[AnyArray, "... m"] | Absent = None
    gamma: Float[AnyArray, "..."] | Absent = None

    fails_when: ClassVar[str] = "its values overflow. Scale X, or lower gamma or the degree"

    def learn(self, rows: Float[AnyArray, "n p"], weight: Float[AnyArray, " n"]) -> Self:
        centred, mean, scale = kernels.standardize(rows, self.power, weight)
        squares = vecmat(weight, centred * centred)
        factor = (squares != 0).astype(rows.dtype)  # A constant column is left out.
        center = cast("Flag", self.center)
        factor = choose(center, factor, 1 + 0 * factor)
        factor = factor if self.feature_weight is None else factor * self.feature_weight
        variance = vecdot(squares, factor * factor)
        if self.kernel.kind != "rbf":  # Distances have no origin, and lose digits far from it.
            mean = choose(center, mean, 0 * mean)
        gain = factor / scale
        gamma, scaled = self.kernel.gamma_for(variance), multiply_into(rows - mean, gain)
        return replace(
            self, mean=mean, gain=gain, rows=scaled, root_weight=safe_sqrt(weight), gamma=gamma
        )

    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n m"]:
        scaled = multiply_into(rows - self.mean[..., None, :], self.gain[..., None, :])
        return self.of_scaled(scaled)

    def of_scaled(self, scaled: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n m"]:
        values = self.kernel.between(scaled, self.rows, self.gamma)
        values *= self.root_weight[..., None, :]
        return values
