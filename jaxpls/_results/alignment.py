"""Match a resample's components to a reference's, as their signs and order are arbitrary."""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool, Float

from .._backend.arrays import AnyArray, namespace, times
from .._backend.loops import Index, for_each


def matching(
    weights: Float[AnyArray, "*batch a p"], reference: Float[AnyArray, "a p"]
) -> Float[AnyArray, "*batch a a"]:
    """The signed permutation M for which `M @ weights` is most like `reference`.

    The closest pair is matched first, then the closest of those that are left.
    """
    cosines = times(weights, reference.T).mT  # Weights have unit length, or are zero.
    xp, count, likeness = namespace(cosines), len(reference), abs(cosines)
    places = np.arange(count**2, dtype=np.int32).reshape(count, count)

    def match_closest(_: Index, matched: Bool[AnyArray, "*batch a a"]) -> AnyArray:
        is_taken = matched.any(axis=-2, keepdims=True) | matched.any(axis=-1, keepdims=True)
        left = xp.where(is_taken, -1, likeness).reshape(*likeness.shape[:-2], -1)
        return matched | (places == left.argmax(axis=-1).astype(np.int32)[..., None, None])

    matched = for_each(xp, count, match_closest, xp.zeros(cosines.shape, bool))
    return xp.where(matched, xp.where(cosines < 0, -1, 1), 0).astype(weights.dtype)
