"""Kernel PLS."""

from __future__ import annotations

from typing import ClassVar, Literal, Self

import numpy as np
from jaxtyping import ArrayLike, Float, PyTree

from .. import kernels
from .._backend.arrays import AnyArray, matmul, namespace, reciprocal, safe_sqrt, vecdot, vecmat
from .._backend.eigenvector import leading_eigenvector
from .._backend.loops import Index
from .._backend.module import setting
from .._routes.training_set import TrainingSet
from .method import Direction, Method, State, known_value


class Kernel(Method):
    """Rosipal and Trejo's kernel PLS, on the centred and scaled rows.

    "rbf" is exp(-gamma |a - b|^2), "poly" is (gamma a.b + coef0)^degree, and "linear" is a.b.
    By default, 1 / gamma is the mean of |a - b|^2 over the training rows.
    """

    kind: Literal["rbf", "poly", "linear"] = setting(default="rbf")
    gamma: ArrayLike | None = None
    degree: int = setting(default=2)
    coef0: ArrayLike = 1.0

    is_linear: ClassVar[bool] = False
    describes_x: ClassVar[bool] = False
    needs_rows: ClassVar[bool] = True
    skips_missing: ClassVar[bool] = False
    runs_on_numpy: ClassVar[bool] = True
    reads_vectors: ClassVar[bool] = False

    def __check_init__(self) -> None:
        if self.kind not in ("rbf", "poly", "linear"):
            raise ValueError(f'Kernel is "rbf", "poly" or "linear", not {self.kind!r}.')
        if not isinstance(self.degree, int) or self.degree < 1:
            raise ValueError(f"Kernel's degree must be an integer, 1 or more, not {self.degree!r}.")
        gamma, coef0 = known_value(1 if self.gamma is None else self.gamma), known_value(self.coef0)
        if gamma is not None and not (gamma.dtype.kind in "fiu" and np.all(gamma > 0)):
            raise ValueError(f"Kernel's gamma must be above zero, or None, not {self.gamma!r}.")
        if coef0 is not None and not (coef0.dtype.kind in "fiu" and np.all(coef0 >= 0)):
            raise ValueError(f"Kernel's coef0 must be 0 or more, not {self.coef0!r}.")

    def for_data(self, y: AnyArray, blocks: dict[str, tuple[int, ...]] | None) -> Self:
        if np.ndim(self.gamma) or np.ndim(self.coef0):  # pyright: ignore[reportArgumentType]
            raise ValueError("Kernel takes one gamma and one coef0. To try several, use tune.")
        return self

    def gamma_for(self, total_variance: Float[AnyArray, ""]) -> Float[AnyArray, ""]:
        if self.gamma is None:
            return reciprocal(2 * total_variance)
        return namespace(total_variance, self.gamma).asarray(self.gamma, total_variance.dtype)

    def between(
        self,
        rows: Float[AnyArray, "... n p"],
        others: Float[AnyArray, "... m p"],
        gamma: Float[AnyArray, "..."],
    ) -> Float[AnyArray, "... n m"]:
        xp, gamma = namespace(rows, others, gamma), gamma[..., None, None]
        if self.kind == "linear":
            return matmul(rows, others.mT)
        if self.kind == "rbf":
            # Rounding can take a squared distance below zero.
            return xp.exp(abs(squared_distances(rows, others)) * -gamma)
        return (matmul(rows * gamma, others.mT) + xp.asarray(self.coef0, rows.dtype)) ** self.degree

    def choose(self, training: TrainingSet, state: State, index: Index) -> tuple[Direction, PyTree]:
        """X holds the kernel's values, so its weights are the Y scores: t = Ku."""
        residual = state.remainder.y * safe_sqrt(training.shares)[..., None, :]
        products = matmul(state.remainder.cross, residual.mT)
        if products.shape[-1] == 1:
            y = namespace(products).ones_like(products[..., 0])
        else:
            y = leading_eigenvector(products + products.mT)
        return Direction(kernels.normalize(vecmat(y, residual)), y), None


def squared_distances(
    rows: Float[AnyArray, "... n p"], others: Float[AnyArray, "... m p"]
) -> Float[AnyArray, "... n m"]:
    distances = matmul(rows, others.mT)
    distances *= -2
    distances += vecdot(rows, rows)[..., None]
    distances += vecdot(others, others)[..., None, :]
    return distances
