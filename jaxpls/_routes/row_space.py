"""Wide rows in n coordinates instead of p."""

from __future__ import annotations

from jaxtyping import Float

from .._backend.arrays import AnyArray, Flag, matmul, namespace
from .._backend.chunks import Pooled, map_chunks
from .._backend.linalg import cholesky
from .covariance import MOST_CANCELLED
from .dataset import Dataset, shifted

# Mixing columns spreads the rounding of the largest over all, at a cost of this factor at most.
_LARGEST_CONDITION = 1e6


def row_coordinates(
    data: Dataset, column_weight: Float[AnyArray, " p"] | None, most_columns: int, n_threads: int
) -> Float[AnyArray, "n n"] | None:
    """L in `shifted X * column_weight` = L Q with orthonormal Q, or None if it is inaccurate.

    This is Cholesky QR, whose second round restores the digits that the first one squares away.
    """
    xp, items = namespace(data.x), (data.x.T, data.typical_rows()[0], column_weight)

    def row_products(mixing: AnyArray | None) -> Float[AnyArray, "n n"]:
        def of_columns(chunk: tuple, _: Flag) -> Pooled:
            columns, shift, weight = chunk
            rows = shifted(columns.T, shift)
            rows = rows if weight is None else rows * weight[None]
            rows = rows if mixing is None else matmul(mixing, rows)
            return Pooled(None, matmul(rows, rows.T))

        return map_chunks(of_columns, items, most_columns, n_threads=n_threads).summed

    first = cholesky(row_products(None))
    if not xp.isfinite(first).all():
        return None
    inverse = xp.tril(xp.linalg.inv(first))
    condition = xp.linalg.norm(first) * xp.linalg.norm(inverse)
    if not condition < _LARGEST_CONDITION:
        return None
    if condition**2 < MOST_CANCELLED:  # As many digits as the covariance route has to keep.
        return first
    return matmul(first, cholesky(row_products(inverse)))
