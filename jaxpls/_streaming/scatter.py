"""Weighted means and centred sums of products, and the rule that merges them."""

from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int, Real

from .._operators.buffers import Shifted
from .._operators.dataset import Dataset, Stored
from .._operators.products import sum_products
from ..kernels._arithmetic import AnyArray, namespace, safe_divide

PRODUCT_ROWS = 1024


class BlockScatter(NamedTuple):
    mean: Float[AnyArray, " p"]
    mean_correction: Float[AnyArray, " p"]
    """What rounding took from `mean`. With it, a large offset costs a merge no digits."""
    products: Float[AnyArray, "p p"]

    def step_to(self, other: Self) -> Float[AnyArray, " p"]:
        """The other block's mean less this one's."""
        return (other.mean - self.mean) + (other.mean_correction - self.mean_correction)

    def take(self, columns: Int[np.ndarray, " p"]) -> Self:
        products = self.products[np.ix_(columns, columns)]
        return type(self)(self.mean[columns], self.mean_correction[columns], products)


class Scatter(NamedTuple):
    """All that a PLS fit needs to know of some rows."""

    n_rows: Int[AnyArray, ""]
    weight: Float[AnyArray, ""]
    x: BlockScatter
    y: BlockScatter
    cross: Float[AnyArray, "q p"]


def no_rows(p: int, q: int) -> Scatter:
    x, y = (BlockScatter(np.zeros(k), np.zeros(k), np.zeros((k, k))) for k in (p, q))
    return Scatter(np.zeros((), np.int64), np.zeros(()), x, y, np.zeros((q, p)))


def scatter_of_rows(
    x: Real[AnyArray, "n p"], y: Real[AnyArray, "n q"], weight: Float[AnyArray, " n"]
) -> Scatter:
    """The corrected two-pass algorithm, in the precision of `weight`."""
    xp, inverse_total = namespace(x, y, weight), safe_divide(1, weight.sum())

    def roughly_centred(block: Any) -> Stored:
        block = block.astype(weight.dtype, copy=False)
        # Not BLAS, whose threads would go on spinning while the products are summed.
        mean = xp.einsum("n,np->p", weight * inverse_total, block)
        values = Shifted(block, mean) if xp is np else block - mean[None]
        return Stored(values, mean, xp.ones_like(mean))

    data = Dataset(roughly_centred(x), roughly_centred(y), weight)
    sums = sum_products(data, weight, PRODUCT_ROWS)
    x_rest, y_rest = sums.x.sums * inverse_total, sums.y.sums * inverse_total
    return Scatter(
        (weight > 0).sum(),
        sums.weight,
        BlockScatter(data.x.shift, x_rest, sums.x.gram - xp.outer(x_rest, x_rest) * sums.weight),
        BlockScatter(data.y.shift, y_rest, sums.y.gram - xp.outer(y_rest, y_rest) * sums.weight),
        sums.cross - xp.outer(y_rest, x_rest) * sums.weight,
    )


def merge(first: Scatter, second: Scatter) -> Scatter:
    """The scatter of both sets of rows. It only adds, so no outlier can cancel the others.

    Chan, Golub and LeVeque (1983), The American Statistician 37, 242-247.
    """
    xp = namespace(first.weight, second.weight)
    weight = first.weight + second.weight
    share = safe_divide(second.weight, weight)
    root = xp.sqrt(first.weight * share)
    x_step, y_step = first.x.step_to(second.x), first.y.step_to(second.y)

    def block(one: BlockScatter, other: BlockScatter, step: AnyArray) -> BlockScatter:
        # Starting from the heavier side keeps the move short, and so its rounding small.
        start = xp.where(share > 0.5, other.mean, one.mean)
        move = xp.where(
            share > 0.5,
            other.mean_correction - step * safe_divide(first.weight, weight),
            one.mean_correction + step * share,
        )
        mean = start + move
        between = xp.outer(root * step, root * step)
        return BlockScatter(mean, move - (mean - start), between + one.products + other.products)

    return Scatter(
        first.n_rows + second.n_rows,
        weight,
        block(first.x, second.x, x_step),
        block(first.y, second.y, y_step),
        xp.outer(root * y_step, root * x_step) + first.cross + second.cross,
    )
