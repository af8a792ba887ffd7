"""Match a resample's components to a reference's, as their signs and order are arbitrary."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..kernels._arithmetic import matmul, safe_divide, safe_sqrt


def matching(weights: Float[Array, "p a"], reference: Float[Array, "p a"]) -> Float[Array, "a a"]:
    """The signed permutation M for which `weights @ M` is most like `reference`.

    Each reference component in turn takes the nearest of those that are left.
    """
    lengths = safe_sqrt((weights * weights).sum(axis=0))
    cosines = safe_divide(matmul(reference.T, weights), lengths[None])

    def take_nearest(taken: Array, cosine: Array) -> tuple[Array, Array]:
        nearest = jnp.argmax(jnp.where(taken, -1, jnp.abs(cosine)))
        chosen = jnp.arange(len(cosine), dtype=nearest.dtype) == nearest
        return taken | chosen, jnp.where(chosen, jnp.where(cosine < 0, -1, 1), 0)

    columns = jax.lax.scan(take_nearest, jnp.zeros(len(cosines), bool), cosines)[1]
    return columns.T.astype(weights.dtype)
