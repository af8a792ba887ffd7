"""Any number of rows as their mean and a square factor of their centred products.

The factor keeps the digits that the products themselves would lose, and its rows can stand in for
the data.
"""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int, Real

from .._backend.arrays import AnyArray, matmul, namespace, safe_divide
from .._backend.linalg import cholesky
from .._routes.dataset import median_of_three

# Products lose twice the digits that a Cholesky pivot has lost. This leaves eleven.
_SMALLEST_PIVOT = 2.0**-8
BLOCK_ELEMENTS = 2**22


class Scatter(NamedTuple):
    """All that a PLS fit needs to know of some rows of [X Y], which has k columns."""

    n_rows: Int[AnyArray, ""]
    weight: Float[AnyArray, ""]
    mean: Float[AnyArray, " k"]
    mean_correction: Float[AnyArray, " k"]
    """To be added to `mean`. With it, a large offset costs a merge no digits."""
    factor: Float[AnyArray, "k k"]
    """R, where R'R is the weighted sum of products about the mean."""

    def step_to(self, other: Self) -> Float[AnyArray, " k"]:
        """The other mean less this one."""
        return (other.mean - self.mean) + (other.mean_correction - self.mean_correction)

    def take(self, columns: Int[np.ndarray, " k"]) -> Self:
        parts = {name: getattr(self, name)[..., columns] for name in self._fields[2:]}
        return self._replace(**parts)

    def stand_ins(self, origin: Self) -> Float[AnyArray, "2*k k"]:
        """Rows of equal weight with this mean and covariance, less the mean of `origin`."""
        xp = namespace(self.factor)
        half = self.factor * xp.sqrt(safe_divide(len(self.factor), self.weight))
        return xp.concatenate([half, -half]) + origin.step_to(self)[None]


def no_rows(width: int) -> Scatter:
    means = np.zeros(width), np.zeros(width)
    return Scatter(np.zeros((), np.int64), np.zeros(()), *means, np.zeros((width, width)))


def merge(first: Scatter, second: Scatter) -> Scatter:
    """The scatter of both sets of rows. It only adds, so no outlier can cancel the others.

    Chan, Golub and LeVeque (1983), The American Statistician 37, 242-247.
    """
    xp = namespace(first.weight, second.weight)
    if xp is np and not (first.weight and second.weight):
        return first if first.weight else second
    weight, step = first.weight + second.weight, first.step_to(second)
    share = safe_divide(second.weight, weight)
    # Starting from the heavier side keeps the move short, and so its rounding small.
    start = xp.where(share > 0.5, second.mean, first.mean)
    move = xp.where(
        share > 0.5,
        second.mean_correction - step * safe_divide(first.weight, weight),
        first.mean_correction + step * share,
    )
    between = xp.sqrt(first.weight * share) * step
    factor = _square_factor(xp.concatenate([first.factor, second.factor, between[None]]))
    mean = start + move
    return Scatter(first.n_rows + second.n_rows, weight, mean, move - (mean - start), factor)


class Accumulator:
    """Gathers rows until there are enough to be worth a decomposition."""

    def __init__(self, width: int, n_sharing: int = 1) -> None:
        capacity = max(BLOCK_ELEMENTS // (width * -(-n_sharing // 4)), 4 * width)
        self._rows, self._weight = np.empty((capacity, 1 + width)), np.empty(capacity)
        self._n_waiting, self._scatter = 0, no_rows(width)

    def add(
        self,
        x: Real[np.ndarray, "n p"],
        y: Real[np.ndarray, "n q"],
        weight: Float[np.ndarray, " n"],
    ) -> None:
        if not weight.all():
            x, y, weight = (part[weight > 0] for part in (x, y, weight))
        while len(weight):
            count = min(len(weight), len(self._weight) - self._n_waiting)
            room = slice(self._n_waiting, self._n_waiting + count)
            self._rows[room, 1 : 1 + x.shape[1]] = x[:count]
            self._rows[room, 1 + x.shape[1] :], self._weight[room] = y[:count], weight[:count]
            x, y, weight, self._n_waiting = x[count:], y[count:], weight[count:], room.stop
            if room.stop == len(self._weight):
                self.result()

    def result(self) -> Scatter:
        if count := self._n_waiting:
            new = _scatter_in_place(self._rows[:count], self._weight[:count])
            self._scatter, self._n_waiting = merge(self._scatter, new), 0
        return self._scatter


def _scatter_in_place(rows: Float[np.ndarray, "n 1+k"], weight: Float[np.ndarray, " n"]) -> Scatter:
    """Decomposing [1 X Y] centres it: the factor's first row holds the means."""
    rows[:, 0] = 0
    shift = median_of_three(rows[[0, len(rows) // 2, -1]])
    shift[0] = -1
    rows -= shift
    if (weight != 1).any():
        rows *= np.sqrt(weight)[:, None]
    factor = _square_factor(rows)
    correction = factor[0, 1:] / factor[0, 0]
    return Scatter(
        np.array(len(rows)), np.array(weight.sum()), shift[1:], correction, factor[1:, 1:]
    )


def _square_factor(rows: Float[AnyArray, "m k"]) -> Float[AnyArray, "k k"]:
    """The R of a QR decomposition. Where products have the digits, they give it far sooner."""
    xp, (m, k) = namespace(rows), rows.shape
    if xp is np and m >= k:
        with np.errstate(all="ignore"):
            products = matmul(rows.T, rows)
            is_zero = products.diagonal() == 0
            is_zero[is_zero] = ~rows[:, is_zero].any(axis=0)  # Or its squares underflowed.
            np.fill_diagonal(products, products.diagonal() + is_zero)
            lower, size = cholesky(products), np.sqrt(products.diagonal())
        if ((lower.diagonal() > _SMALLEST_PIVOT * size) & (size > 1e-140)).all():
            return lower.T * ~is_zero
    return xp.pad(xp.linalg.qr(rows, mode="r"), ((0, max(k - m, 0)), (0, 0)))
