"""Match a resample's components to a reference's, as their signs and order are arbitrary."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ..kernels._arithmetic import AnyArray, matmul


def matching(
    weights: Float[AnyArray, "a p"], reference: Float[AnyArray, "a p"]
) -> tuple[Int[Array, " a"], Float[Array, "a 1"]]:
    """The order and signs for which `weights[order] * signs` is most like `reference`.

    The closest pair is matched first, then the closest of those that are left.
    """
    cosines = matmul(weights, reference.T)  # Weights have unit length, or are zero.
    places = jnp.arange(cosines.size, dtype=jnp.int32).reshape(cosines.shape)

    def match_closest(matched: Bool[Array, "a a"], _: None) -> tuple[Bool[Array, "a a"], None]:
        taken = matched.any(axis=0, keepdims=True) | matched.any(axis=1, keepdims=True)
        likeness = jnp.where(taken, -1, jnp.abs(cosines))
        # This is `argmax`, which XLA runs several times slower on a CPU.
        closest = jnp.where(likeness == likeness.max(), places, cosines.size).min()
        return matched | (places == closest), None

    matched, _ = jax.lax.scan(match_closest, jnp.zeros(cosines.shape, bool), length=len(cosines))
    flipped = (matched & (cosines < 0)).any(axis=0)
    return matched.argmax(axis=0), jnp.where(flipped, -1, 1).astype(weights.dtype)[:, None]
