"""The leading eigenvector of a small positive semi-definite matrix, and its derivative."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ._arithmetic import any_in_batch, epsilon, matmul, safe_divide, safe_sqrt

# 2**60 power iterations separate any two eigenvalues that differ in float64.
_MOST_SQUARINGS = 60


@jax.custom_jvp
def leading_eigenvector(matrix: Float[Array, "k k"]) -> Float[Array, " k"]:
    """A unit eigenvector of the largest eigenvalue, of either sign."""
    return jax.lax.platform_dependent(matrix, cpu=_by_squaring, default=_by_batched_eigh)


def _by_eigh(matrices: Float[Array, "*batch k k"]) -> Float[Array, "*batch k"]:
    return jnp.linalg.eigh(matrices)[1][..., -1]


@jax.custom_batching.custom_vmap
def _by_batched_eigh(matrix: Float[Array, "k k"]) -> Float[Array, " k"]:
    """cuSOLVER waits for the host on a lone matrix, and takes six times as long as on two."""
    return _by_eigh(jnp.stack([matrix, matrix]))[0]


_by_batched_eigh.def_vmap(lambda _size, _batched, matrices: (_by_eigh(matrices), True))


def _by_squaring(matrix: Float[Array, "k k"]) -> Float[Array, " k"]:
    """Square the matrix until it has rank one. On a CPU this beats LAPACK for small sizes."""

    def square(state: tuple) -> tuple:
        power, _, squarings = state
        squared = matmul(power, power)
        # At unit trace, 1 - trace(M @ M) is about twice the second eigenvalue.
        purity = jnp.sum(power * power)
        mixed = (purity > 0) & (1 - purity > epsilon(matrix) ** 0.5)
        return safe_divide(squared, purity), any_in_batch(mixed), squarings + 1

    start = safe_divide(matrix, jnp.trace(matrix)), jnp.array(True), 0
    power, *_ = jax.lax.while_loop(lambda s: s[1] & (s[2] < _MOST_SQUARINGS), square, start)
    vector = power[jnp.argmax(jnp.diagonal(power))]
    return safe_divide(vector, safe_sqrt(matmul(vector, vector)))


@leading_eigenvector.defjvp
def _differentiate(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """Solve (l I - M + l v v') dv = (I - v v') dM v.

    JAX's rule for `eigh` is NaN when any two eigenvalues tie. This one needs only the top gap.
    """
    (matrix,), (tangent,) = primals, tangents
    vector = leading_eigenvector(matrix)
    value = matmul(vector, matmul(matrix, vector))
    # A tie at the top has no derivative. The nudge keeps the answer finite.
    nudged = jnp.where(value > 0, value * (1 + 4 * epsilon(matrix)), 1)
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    system = nudged * identity - matrix + value * jnp.outer(vector, vector)
    pushed = matmul(tangent, vector)
    return vector, jnp.linalg.solve(system, pushed - vector * matmul(vector, pushed))
