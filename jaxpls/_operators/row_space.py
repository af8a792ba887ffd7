"""Wide rows in n coordinates instead of p."""

from contextlib import nullcontext
from functools import reduce

import numpy as np
from jaxtyping import Float, Shaped

from ..kernels._arithmetic import AnyArray, matmul, namespace
from .dataset import typical_row
from .threads import SMALLEST_SHARE, even_slices, in_threads, one_blas_thread, shares

# Mixing columns spreads the rounding of the largest over all, at a cost of this factor at most.
_LARGEST_CONDITION = 1e6
_MOST_ROWS_CUT_UP = 512  # Products of more rows are left to BLAS's own threads.


def row_coordinates(
    block: Shaped[AnyArray, "n p"], column_weight: Float[AnyArray, " p"]
) -> Float[AnyArray, "n n"] | None:
    """L in `shifted block * column_weight` = L Q with orthonormal Q, or None if it is inaccurate.

    This is Cholesky QR, whose second round restores the digits that the first one squares away.
    """
    xp = namespace(block)
    is_cut_up = xp is np and len(block) <= _MOST_ROWS_CUT_UP
    with one_blas_thread() if is_cut_up else nullcontext(), np.errstate(all="ignore"):
        try:
            first = xp.linalg.cholesky(_row_products(block, column_weight, None))
            inverse = xp.tril(xp.linalg.inv(first))
            condition = xp.linalg.norm(first) * xp.linalg.norm(inverse)
            if not condition < _LARGEST_CONDITION:
                return None
            if condition < 100:
                return first
            return matmul(first, xp.linalg.cholesky(_row_products(block, column_weight, inverse)))
        except np.linalg.LinAlgError:
            return None


def _row_products(
    block: Shaped[AnyArray, "n p"],
    column_weight: Float[AnyArray, " p"],
    mixing: Float[AnyArray, "n n"] | None,
) -> Float[AnyArray, "n n"]:
    n, p = block.shape

    def of_columns(columns: slice) -> AnyArray:
        rows = block[:, columns].astype(column_weight.dtype, copy=False)
        rows = rows - typical_row(rows)[None]
        rows *= column_weight[None, columns]
        rows = rows if mixing is None else matmul(mixing, rows)
        return matmul(rows, rows.T)

    def of_share(share: slice) -> AnyArray:
        n_blocks = (share.stop - share.start) // max(SMALLEST_SHARE // n, 4 * n)
        return reduce(np.add, map(of_columns, even_slices(share.start, share.stop, n_blocks)))

    if namespace(block) is not np:
        return of_columns(slice(0, p))
    most = p // (2 * n) if n <= _MOST_ROWS_CUT_UP else 1
    return reduce(np.add, in_threads(of_share, shares(p, n * p, most)))
