"""Wide rows in n coordinates instead of p."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ..kernels._arithmetic import matmul

# Mixing columns spreads the rounding of the largest over all, at a cost of this factor at most.
_LARGEST_CONDITION = 1e6


@jax.jit
def row_coordinates(
    block: Float[Array, "n p"], column_weight: Float[Array, " p"]
) -> tuple[Float[Array, "n n"], Bool[Array, ""]]:
    """L in `block * column_weight` = L Q with orthonormal Q, and whether it is accurate.

    This is Cholesky QR, whose second round restores the digits that the first one squares away.
    """
    weighted = block * column_weight[None]
    first = jnp.linalg.cholesky(matmul(weighted, weighted.T))
    identity = jnp.eye(len(first), dtype=first.dtype)
    inverse = jax.scipy.linalg.solve_triangular(first, identity, lower=True)
    condition = jnp.linalg.norm(first) * jnp.linalg.norm(inverse)

    def refine() -> Float[Array, "n n"]:
        basis = matmul(inverse, weighted)
        return matmul(first, jnp.linalg.cholesky(matmul(basis, basis.T)))

    accurate = condition < _LARGEST_CONDITION
    return jax.lax.cond(accurate & (condition > 100), refine, lambda: first), accurate
