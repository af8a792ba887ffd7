"""Match a resample's components to a reference's, as their signs and order are arbitrary."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ..kernels._arithmetic import matmul, safe_divide, safe_sqrt


def matching(weights: Float[Array, "p a"], reference: Float[Array, "p a"]) -> Float[Array, "a a"]:
    """The signed permutation M for which `weights @ M` is most like `reference`.

    The closest pair is matched first, then the closest of those that are left.
    """
    lengths = safe_sqrt((weights * weights).sum(axis=0))
    cosines = safe_divide(matmul(weights.T, reference), lengths[:, None])
    places = jnp.arange(cosines.size, dtype=jnp.int32).reshape(cosines.shape)

    def match_closest(matched: Bool[Array, "a a"], _: None) -> tuple[Bool[Array, "a a"], None]:
        taken = matched.any(axis=0, keepdims=True) | matched.any(axis=1, keepdims=True)
        closest = jnp.argmax(jnp.where(taken, -1, jnp.abs(cosines))).astype(places.dtype)
        return matched | (places == closest), None

    matched, _ = jax.lax.scan(match_closest, jnp.zeros(cosines.shape, bool), length=len(cosines))
    return jnp.where(matched, jnp.where(cosines < 0, -1, 1), 0).astype(weights.dtype)
