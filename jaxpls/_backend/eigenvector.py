"""Eigenvectors of small symmetric matrices, with derivatives that stay finite at ties."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .arrays import (
    AnyArray,
    epsilon,
    inverse_sqrt,
    matmul,
    matvec,
    namespace,
    outer,
    reciprocal,
    row_products,
    scaled,
    vecdot,
)
from .loops import for_each, repeat_while

# 2**60 power iterations separate any two eigenvalues that differ in float64.
_MOST_SQUARINGS = 60
# LAPACK gets through so many entries in the time that NumPy spends on the calls of squaring.
_MOST_ENTRIES_FOR_LAPACK = 900
# From this size on, the last few squarings cost more than the products with a vector they save.
_LARGE, _LAST_PRODUCTS = 40, 7


def leading_eigenvector(matrix: Float[AnyArray, "*batch k k"]) -> Float[AnyArray, "*batch k"]:
    """A unit eigenvector of the largest eigenvalue, of either sign."""
    if namespace(matrix) is not np:
        return _differentiable(matrix)
    if matrix.size > _MOST_ENTRIES_FOR_LAPACK:
        return _by_squaring(matrix)
    try:
        return _by_eigh(matrix)
    except np.linalg.LinAlgError:  # A NaN, which JAX would pass on.
        return _by_squaring(matrix)


def _by_eigh(matrix: Float[AnyArray, "*batch k k"]) -> Float[AnyArray, "*batch k"]:
    return namespace(matrix).linalg.eigh(matrix)[1][..., -1]


def _by_squaring(matrix: Float[AnyArray, "*batch k k"]) -> Float[AnyArray, "*batch k"]:
    """Square the matrix until it has rank one. On a CPU this beats LAPACK for a batch."""
    xp, shape, size = namespace(matrix), matrix.shape, matrix.shape[-1]
    n_products = _LAST_PRODUCTS if size >= _LARGE else 0
    squared = row_products if n_products else lambda power: matmul(power, power)
    # At unit trace, trace(M @ M) is this large only if no other eigenvalue is over `ratio` of the
    # first. Two more squarings and the last products then take that down to rounding.
    ratio = (epsilon(matrix) / 16) ** (1 / (4 * (n_products + 1)))
    # They start from the column with the largest diagonal, which must not be another vector's.
    ratio = min(ratio, (2 * size) ** -0.25)
    enough = (1 + ratio**2) / (1 + ratio) ** 2

    def with_unit_trace(power: AnyArray) -> Float[AnyArray, "*batch entries"]:
        entries = power.reshape(*shape[:-2], size * size)
        return scaled(entries, reciprocal(entries[..., :: size + 1].sum(axis=-1)))

    def square(state: tuple) -> tuple:
        entries, _, squarings = state
        power = squared(squared(entries.reshape(shape)))  # Two for each test save many calls.
        return with_unit_trace(power), vecdot(entries, entries), squarings + 2

    def is_mixed(state: tuple) -> AnyArray:
        _, purity, squarings = state
        return (purity > 0) & (purity < enough) & (squarings < _MOST_SQUARINGS)

    start = with_unit_trace(matrix), xp.full(shape[:-2], 0.5, matrix.dtype), 0
    power = repeat_while(xp, is_mixed, square, start)[0].reshape(shape)
    is_largest = xp.linalg.diagonal(power).argmax(axis=-1, keepdims=True) == xp.arange(size)
    vector = matvec(power, is_largest.astype(power.dtype))
    if n_products:
        vector = for_each(xp, n_products, lambda _, vector: matvec(power, vector), vector)
    return scaled(vector, inverse_sqrt(vecdot(vector, vector)))


@jax.custom_batching.custom_vmap
def _by_batched_eigh(matrix: Float[Array, "*batch k k"]) -> Float[AnyArray, "*batch k"]:
    """cuSOLVER waits for the host on a lone matrix, and takes six times as long as on two."""
    return _by_eigh(jnp.stack([matrix, matrix]))[0]


_by_batched_eigh.def_vmap(lambda _size, _batched, matrices: (_by_eigh(matrices), True))


def _on_device(matrix: Float[Array, "*batch k k"]) -> Float[Array, "*batch k"]:
    return jax.lax.platform_dependent(matrix, cpu=_by_squaring, default=_by_batched_eigh)


_differentiable = jax.custom_jvp(_on_device)


@_differentiable.defjvp
def _differentiate(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """JAX's rule for `eigh` is NaN when any two eigenvalues tie. This needs only the top gap."""
    (matrix,), (tangent,) = primals, tangents
    # Inside a loop, `grad` would drop this rule from a call of it here. So second derivatives
    # come from a change that is zero in value.
    frozen = jax.lax.stop_gradient(matrix)
    vector = _on_device(frozen)
    vector = vector + _change(frozen, vector, matrix - frozen)
    return vector, _change(matrix, vector, tangent)


def _change(matrix: Array, vector: Array, step: Array) -> Array:
    """Solve (l I - M + l v v') dv = (I - v v') dM v."""
    value = vecdot(vector, matvec(matrix, vector))[..., None, None]
    # A tie at the top has no derivative. The nudge keeps the answer finite.
    nudged = jnp.where(value > 0, value * (1 + 4 * epsilon(matrix)), 1)
    identity = jnp.eye(matrix.shape[-1], dtype=matrix.dtype)
    system = nudged * identity - matrix + value * outer(vector, vector)
    pushed = matvec(step, vector)
    pushed = pushed - vector * vecdot(vector, pushed)[..., None]
    return jnp.linalg.solve(system, pushed[..., None])[..., 0]


def with_derivative(
    vectors: Float[AnyArray, "*batch k k"], matrix: Float[AnyArray, "*batch k k"]
) -> Float[AnyArray, "*batch k k"]:
    """All the eigenvectors of `matrix`, which were found without a derivative, with one.

    Those that tie do not turn into each other, where JAX's rules give NaN.
    """
    return vectors if namespace(vectors, matrix) is np else _following(vectors, matrix)


@jax.custom_jvp
def _following(vectors: Array, matrix: Array) -> Array:
    return vectors


@_following.defjvp
def _turn(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    vectors, matrix = _following(*primals), primals[1]
    values = (vectors * matmul(matrix, vectors)).sum(axis=-2, keepdims=True)
    gaps, rounding = values - values.mT, 16 * epsilon(values) * abs(values).max(-1, keepdims=True)
    step = matmul(vectors.mT, matmul(tangents[1], vectors))
    return vectors, matmul(vectors, step * jnp.sign(gaps) * reciprocal(abs(gaps), rounding))
