"""Weights: the directions in X and Y whose scores covary most."""

from __future__ import annotations

from jaxtyping import Float

from .._backend.arrays import (
    AnyArray,
    inverse_sqrt,
    namespace,
    reciprocal,
    row_products,
    scaled,
    stop_gradient,
    take_last,
    vecdot,
    vecmat,
)
from .._backend.eigenvector import leading_eigenvector
from .._backend.programs import compiled_for_jax


@compiled_for_jax
def normalize(
    vector: Float[AnyArray, "... k"], *, rescale: bool = True
) -> Float[AnyArray, "... k"]:
    """Scale to unit length. A zero vector stays zero. `rescale` is as in `svd_weights`."""
    return _to_unit_length(_rescale(vector, -1) if rescale else vector)


@compiled_for_jax
def svd_weights(
    cross: Float[AnyArray, "... p q"], *, signed: bool = True, rescale: bool = True
) -> tuple[Float[AnyArray, "... p"], Float[AnyArray, "... q"]]:
    """The X and Y weights for `cross` = X'Y: its leading singular pair, under the sign rule.

    `signed=False` leaves their common sign arbitrary. `rescale=False` saves a pass over a matrix
    whose squares are known to be in range.
    """
    p, q = cross.shape[-2:]
    cross = _rescale(cross, (-2, -1)) if rescale else cross
    x_weights, y_weights = _leading_pair(cross.mT) if q <= p else _leading_pair(cross)[::-1]
    if not signed:
        return x_weights, y_weights
    sign = weight_sign(x_weights)
    return scaled(x_weights, sign), scaled(y_weights, sign)


def singular_pair(
    cross: Float[AnyArray, "... p q"], rescale: bool = True
) -> tuple[Float[AnyArray, "... p"], Float[AnyArray, "... q"]]:
    """The leading left and right singular vectors of `cross`, up to a common sign."""
    return svd_weights(cross, signed=False, rescale=rescale)


@compiled_for_jax
def weight_sign(weights: Float[AnyArray, "*components p"]) -> Float[AnyArray, "*components"]:
    """The sign rule: the factor, 1 or -1, that makes the largest weight positive."""
    largest = take_last(weights, abs(weights).argmax(axis=-1, keepdims=True))[..., 0]
    return 1 - 2 * namespace(weights).asarray(largest < 0, weights.dtype)


def _leading_pair(
    rows: Float[AnyArray, "... q p"],
) -> tuple[Float[AnyArray, "... p"], Float[AnyArray, "... q"]]:
    """From the smaller of the two Gram matrices."""
    if rows.shape[-2] == 1:
        return _to_unit_length(rows[..., 0, :]), stop_gradient(rows[..., 0]) ** 0
    short = leading_eigenvector(row_products(rows))
    return _to_unit_length(vecmat(short, rows)), short


def _rescale(array: AnyArray, axis: int | tuple[int, ...]) -> AnyArray:
    """Bring the largest entry to 1, so that squares neither overflow nor underflow."""
    return array * reciprocal(abs(stop_gradient(array)).max(axis=axis, keepdims=True))


def _to_unit_length(vector: Float[AnyArray, "... k"]) -> Float[AnyArray, "... k"]:
    return scaled(vector, inverse_sqrt(vecdot(vector, vector)))
