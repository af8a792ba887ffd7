"""Orthogonal PLS."""

from __future__ import annotations

from dataclasses import replace
from typing import Self

import equinox as eqx
import numpy as np
from jaxtyping import Bool, Float

from .. import kernels
from .._backend.arrays import (
    AnyArray,
    finite_or_zero,
    is_traced,
    limits,
    matmul,
    matvec,
    namespace,
    safe_divide,
    safe_sqrt,
    stop_gradient,
    vecmat,
)
from .._backend.eigenvector import with_derivative
from .method import Side, scores_of_weights
from .regression import Regression


class OPLS(Regression):
    """Orthogonal PLS: the first components predict, and the others are orthogonal to Y.

    It is `Regression` with its scores rotated, so the two predict alike at every count. For one
    target that is Trygg and Wold's O-PLS.
    """

    n_predictive: int | None = eqx.field(static=True, default=None, kw_only=True, repr=False)
    """The rank of centred Y, which for classes is one less than their number. A fit sets it."""

    def for_data(self, y: AnyArray, blocks: dict[str, tuple[int, ...]] | None) -> Self:
        if y.shape[1] == 1 or is_traced(y):
            return self
        known = np.asarray(y, float)
        known = known[np.isfinite(known).all(axis=1)]
        if len(known) <= y.shape[1]:
            return self
        known = kernels.standardize(known)[0]
        eps = limits(y.dtype if y.dtype.kind == "f" else np.dtype(float))[0]
        return replace(self, n_predictive=max(int(np.linalg.matrix_rank(known, rtol=eps**0.7)), 1))

    def predictive_of(self, count: int, q: int) -> int:
        return min(count, q, self.n_predictive or q)

    def present_x(self, x: Side) -> Side:
        """For one target."""
        return _rotated(x, x.weights, *_rotate(x))

    def present_x_beside(self, x: Side, y: Side) -> Side:
        return self.present_x(x) if y.weights.shape[-2] == 1 else self._for_several(x, y)[0]

    def present_y(self, y: Side, x: Side) -> Side:
        q, count = y.loadings.shape[-2:]
        loadings = matmul(y.loadings, _rotate(x)[0] if q == 1 else self._for_several(x, y)[1])
        # Orthogonal components have no Y scores. Their Y loadings would give rounding noise.
        is_predictive = np.arange(count) < self.predictive_of(count, q)
        predictive = y._replace(loadings=loadings * is_predictive)
        if q > 1:
            predictive = predictive._replace(weights=kernels.normalize(predictive.loadings.mT).mT)
        return super().present_y(predictive, x)._replace(loadings=loadings)

    def _for_several(self, x: Side, y: Side) -> tuple[Side, Float[AnyArray, "*stack a a"]]:
        """The X vectors, and the matrix that takes PLS loadings to them.

        Predictive scores are the principal components of fitted Y, and orthogonal ones are those
        of the rest of fitted X.
        """
        xp, (q, count) = namespace(x.score_sd), y.loadings.shape[-2:]
        if not count:
            return x, x.loadings[..., :0, :]
        r, supported = self.predictive_of(count, q), x.score_sd > 0
        fitted_x, fitted_y = (side.loadings * x.score_sd[..., None, :] for side in (x, y))
        fitted_y = finite_or_zero(fitted_y)
        directions = xp.linalg.svd(stop_gradient(fitted_y).mT, full_matrices=q < count)[0]
        predictive = with_derivative(directions, matmul(fitted_y.mT, fitted_y))[..., :r]
        fitted_x = safe_divide(fitted_x, abs(fitted_x).max(axis=(-2, -1), keepdims=True))
        rest = finite_or_zero(fitted_x - matmul(matmul(fitted_x, predictive), predictive.mT))
        # Distinct negative eigenvalues put the predictive directions last, and in their order.
        last = matmul(predictive * np.arange(1, r + 1, dtype=rest.dtype), predictive.mT)
        ordering = matmul(rest.mT, rest) - last
        basis = with_derivative(xp.linalg.eigh(stop_gradient(ordering))[1], ordering)[..., ::-1]

        # As for one target, X is deflated by the orthogonal components first.
        sd = xp.where(supported, x.score_sd, 1)[..., None]
        turn, triangle = xp.linalg.qr(xp.linalg.solve(scores_of_weights(x), basis / sd))
        basis, turn, diagonal = (
            xp.roll(part, r, axis=-1) for part in (basis, turn, xp.linalg.diagonal(triangle))
        )
        weights = matmul(x.weights, turn)
        sign = kernels.weight_sign(weights.mT)
        is_real = vecmat(supported.astype(sd.dtype), basis * basis) > 0.5
        length = (is_real * sign / diagonal)[..., None, :]
        for_loadings, weights = safe_divide(basis * sd, length), weights * sign[..., None, :]
        shown = _rotated(x, weights, for_loadings, basis / sd * length, abs(length[..., 0, :]))
        return shown, for_loadings


def _rotated(
    x: Side, weights: AnyArray, for_loadings: AnyArray, for_rotations: AnyArray, sd: AnyArray
) -> Side:
    return Side(weights, matmul(x.loadings, for_loadings), matmul(x.rotations, for_rotations), sd)


def loading_vip(
    loadings: Float[AnyArray, "... p a"],
    r2x: Float[AnyArray, "... a"],
    r2y: Float[AnyArray, "... a"],
    in_use: Bool[AnyArray, "... p"],
    components: slice,
) -> Float[AnyArray, "... p"]:
    """VIP4 of Galindo-Prieto, Eriksson and Trygg (2014), with a mean square of 1 as in ropls.

    Each component's unit loadings count by its share of the explained X plus that of Y.
    """

    def shares(values: AnyArray, axis: int = -1) -> AnyArray:
        return safe_divide(values, values.sum(axis=axis, keepdims=True))

    importance = shares((shares(r2x) + shares(r2y))[..., components])
    squares = matvec(shares(loadings[..., components] ** 2, axis=-2), importance)
    return safe_sqrt(squares * in_use.sum(axis=-1, keepdims=True, dtype=squares.dtype))


def _rotate(
    x: Side,
) -> tuple[
    Float[AnyArray, "*stack a a"], Float[AnyArray, "*stack a a"], Float[AnyArray, "*stack a"]
]:
    """The matrices that take PLS loadings and rotations to O-PLS ones, and the new score sds.

    O-PLS has the weights of PLS, but deflates by the first one last. That is a QR decomposition
    of their scores with the first column moved to the end.
    """
    xp = namespace(x.score_sd)
    supported = x.score_sd > 0
    sd = xp.where(supported, x.score_sd, 1)[..., None]
    basis, triangle = xp.linalg.qr(xp.roll(scores_of_weights(x) * sd, -1, axis=-1))
    basis, length = xp.roll(basis, 1, axis=-1), xp.roll(xp.linalg.diagonal(triangle), 1, axis=-1)
    for_loadings = safe_divide(basis * sd, length[..., None, :])
    return for_loadings, basis / sd * length[..., None, :], xp.where(supported, xp.abs(length), 0)
