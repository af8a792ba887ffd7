"""Match a resample's components to a reference's, as their signs and order are arbitrary."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, namespace, times
from .._backend.loops import Index, for_each

_MATCHED = -2


def matching(
    weights: Float[AnyArray, "*batch a p"], reference: Float[AnyArray, "a p"]
) -> Float[AnyArray, "*batch a a"]:
    """The signed permutation M for which `M @ weights` is most like `reference`.

    The closest pair is matched first, then the closest of those that are left.
    """
    cosines = times(weights, reference.T).mT  # Weights have unit length, or are zero.
    xp, count, likeness = namespace(cosines), len(reference), abs(cosines)
    rows, columns = np.indices((count, count), np.int32).reshape(2, -1)

    def match_closest(_: Index, left: Float[AnyArray, "*batch pairs"]) -> AnyArray:
        closest = left.argmax(axis=-1, keepdims=True).astype(np.int32)
        same_row, same_column = rows == closest // count, columns == closest % count
        return xp.where(
            same_row & same_column, _MATCHED, xp.where(same_row | same_column, -1, left)
        )

    left = for_each(xp, count, match_closest, likeness.reshape(*likeness.shape[:-2], -1))
    matched = left.reshape(cosines.shape) == _MATCHED
    return xp.where(matched, xp.where(cosines < 0, -1, 1), 0).astype(weights.dtype)
