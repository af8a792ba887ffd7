"""The leading eigenvector of small positive semi-definite matrices, and its derivative."""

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
    vecdot,
)
from .loops import repeat_while

# 2**60 power iterations separate any two eigenvalues that differ in float64.
_MOST_SQUARINGS = 60
# LAPACK takes a microsecond or so for each row. Squaring costs NumPy this many in its calls.
_MOST_ROWS_FOR_LAPACK = 48


def leading_eigenvector(matrix: Float[AnyArray, "*batch k k"]) -> Float[AnyArray, "*batch k"]:
    """A unit eigenvector of the largest eigenvalue, of either sign."""
    if namespace(matrix) is not np:
        return _differentiable(matrix)
    if matrix.size > _MOST_ROWS_FOR_LAPACK * matrix.shape[-1]:
        return _by_squaring(matrix)
    try:
        return _by_eigh(matrix)
    except np.linalg.LinAlgError:  # A NaN, which JAX would pass on.
        return _by_squaring(matrix)


def _by_eigh(matrix: Float[AnyArray, "*batch k k"]) -> Float[AnyArray, "*batch k"]:
    return namespace(matrix).linalg.eigh(matrix)[1][..., -1]


def _by_squaring(matrix: Float[AnyArray, "*batch k k"]) -> Float[AnyArray, "*batch k"]:
    """Square the matrix until it has rank one. On a CPU this beats LAPACK for a batch."""
    xp, size = namespace(matrix), matrix.shape[-1]

    def square(state: tuple) -> tuple:
        power, _, squarings = state
        # At unit trace, 1 - trace(M @ M) is about twice the second eigenvalue.
        entries = power.reshape(*power.shape[:-2], size * size)
        purity = vecdot(entries, entries)
        power = matmul(power, power)
        power = matmul(power, power)  # Two steps for each test save NumPy many calls.
        return power * reciprocal(xp.linalg.trace(power))[..., None, None], purity, squarings + 2

    def is_mixed(state: tuple) -> AnyArray:
        _, purity, squarings = state
        return (abs(purity - 0.5) < 0.5 - epsilon(matrix) ** 0.25) & (squarings < _MOST_SQUARINGS)

    inverse_trace = reciprocal(xp.linalg.trace(matrix))
    start = matrix * inverse_trace[..., None, None], xp.full_like(inverse_trace, 0.5), 0
    power = repeat_while(xp, is_mixed, square, start)[0]
    is_largest = xp.linalg.diagonal(power).argmax(axis=-1, keepdims=True) == xp.arange(size)
    vector = matvec(power, is_largest.astype(power.dtype))
    return vector * inverse_sqrt(vecdot(vector, vector))[..., None]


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
