"""The public summary of a set of rows."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, Int

from .._backend.arrays import AnyArray, is_traced, matmul, safe_divide
from .._inputs.batches import Batch, Layout, common_layout, read_batch, read_batches
from .._inputs.tables import positions_of
from .scatter import Accumulator, Scatter, merge


class Moments(eqx.Module):
    """The means and centred products of X and Y, in float64: all that a PLS fit needs.

    An immutable pytree of O(p^2) numbers. `update` adds rows, `merge` combines the moments of
    different rows, and `jaxpls.fit_moments` gives the model. Data frames are matched by name.
    """

    scatter: Scatter
    layout: Layout = eqx.field(static=True)

    @classmethod
    def from_data(cls, X: Any, Y: Any, sample_weight: Any = None) -> Self:
        """The moments of some rows. Large or memory-mapped arrays are read a block at a time."""
        return cls._of([read_batch(X, Y, sample_weight)])

    @classmethod
    def from_batches(cls, batches: Iterable[Any]) -> Self:
        """The moments of all batches, each (X, Y) or (X, Y, sample_weight), in one pass."""
        return cls._of(read_batches(batches))

    def update(self, X: Any, Y: Any, sample_weight: Any = None) -> Self:
        """New moments with these rows too, or this one. Weights are on one scale across updates."""
        return self.merge(self._of([read_batch(X, Y, sample_weight, layout=self.layout)]))

    def merge(self, *others: "Moments") -> Self:
        """The moments of these rows and those of `others` together."""
        merged = self
        for other in others:
            aligned = merged.aligned(other)
            merged = type(self)(merge(in_float64(merged.scatter), aligned.scatter), aligned.layout)
        return merged

    def aligned(self, other: "Moments") -> "Moments":
        """`other`, with its columns in the order of these moments."""
        if not isinstance(other, Moments):
            raise TypeError(f"Expected Moments, not a {type(other).__name__}.")
        layout = common_layout(self.layout, other.layout, " of the other moments")
        scatter, names = in_float64(other.scatter), other.layout.names
        x_order, y_order = (
            positions_of(f"{block} of the other moments", wanted, present)
            if wanted and present
            else range(width)
            for block, wanted, present, width in zip(
                "XY", layout.names, names, layout[:2], strict=True
            )
        )
        return Moments(scatter.take(np.append(x_order, np.add(y_order, layout.p))), layout)

    @property
    def n_samples(self) -> Int[AnyArray, ""]:
        """The number of rows with a weight above zero."""
        return self.scatter.n_rows

    @property
    def total_weight(self) -> Float[AnyArray, ""]:
        """The sum of the sample weights."""
        return self.scatter.weight

    @property
    def x_mean(self) -> Float[AnyArray, " p"]:
        """The weighted mean of each column of X."""
        return self._mean[: self.layout.p]

    @property
    def y_mean(self) -> Float[AnyArray, " q"]:
        """The weighted mean of each column of Y."""
        return self._mean[self.layout.p :]

    @property
    def x_covariance(self) -> Float[AnyArray, "p p"]:
        """The covariance matrix of X (ddof 1)."""
        return self._covariance(self._x_factor, self._x_factor)

    @property
    def y_covariance(self) -> Float[AnyArray, "q q"]:
        """The covariance matrix of Y (ddof 1)."""
        return self._covariance(self._y_factor, self._y_factor)

    @property
    def cross_covariance(self) -> Float[AnyArray, "p q"]:
        """The covariance of each column of X with each column of Y (ddof 1)."""
        return self._covariance(self._x_factor, self._y_factor)

    def __repr__(self) -> str:
        return (
            f"Moments: {self.n_samples} rows, {self.layout.p} features, {self.layout.q} target(s)"
        )

    @property
    def _mean(self) -> Float[AnyArray, " p+q"]:
        return self.scatter.mean + self.scatter.mean_correction

    @property
    def _x_factor(self) -> Float[AnyArray, "p+q p"]:
        return self.scatter.factor[:, : self.layout.p]

    @property
    def _y_factor(self) -> Float[AnyArray, "p+q q"]:
        return self.scatter.factor[:, self.layout.p :]

    def _covariance(self, left: AnyArray, right: AnyArray) -> AnyArray:
        divisor = self.total_weight * (self.n_samples - 1.0)
        return matmul(left.T, right) * safe_divide(self.n_samples, divisor)

    @classmethod
    def _of(cls, batches: Iterable[Batch]) -> Self:
        batches = iter(batches)
        first = batch = next(batches)
        rows = Accumulator(first.layout.p + first.layout.q)
        for batch in chain([first], batches):
            for piece in batch.pieces():
                rows.add(*piece)
        return cls(rows.result(), batch.layout)


def in_float64(scatter: Scatter) -> Scatter:
    """JAX arrays would drop to float32 in any arithmetic done with x64 off."""
    if scatter.factor.dtype != np.float64:
        raise TypeError(
            f"These moments have been rounded to {scatter.factor.dtype}, which leaves too few "
            "digits. Enable JAX's x64 mode before passing moments through JAX."
        )
    return scatter if is_traced(scatter) else jax.tree.map(np.asarray, scatter)
