"""The public summary of a set of rows."""

from collections.abc import Iterable
from functools import reduce
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, Int

from .._boundary.checks import is_traced
from .._boundary.tables import positions_of
from ..kernels._arithmetic import AnyArray, safe_divide
from .batches import Batch, Layout, Rows, common_layout, read_batch, read_batches
from .scatter import Scatter, merge, no_rows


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
        return cls._of(read_batch(X, Y, sample_weight))

    @classmethod
    def from_batches(cls, batches: Iterable[Any]) -> Self:
        """The moments of all batches, each (X, Y) or (X, Y, sample_weight), in one pass."""
        return reduce(cls.merge, map(cls._of, read_batches(batches)))

    def update(self, X: Any, Y: Any, sample_weight: Any = None) -> Self:
        """New moments that include these rows too. Weights are on one scale across updates."""
        return self.merge(self._of(read_batch(X, Y, sample_weight, layout=self.layout)))

    def merge(self, *others: "Moments") -> Self:
        """The moments of these rows and those of `others` together."""
        merged = self
        for other in others:
            aligned = merged.aligned(other)
            merged = type(self)(merge(_on_host(merged.scatter), aligned.scatter), aligned.layout)
        return merged

    def aligned(self, other: "Moments") -> "Moments":
        """`other`, with its columns in the order of these moments."""
        if not isinstance(other, Moments):
            raise TypeError(f"Expected Moments, not a {type(other).__name__}.")
        layout = common_layout(self.layout, other.layout, " of the other moments")
        scatter, names = _on_host(other.scatter), other.layout.names
        if names.x and layout.names.x and names.x != layout.names.x:
            order = np.array(positions_of("X of the other moments", layout.names.x, names.x))
            scatter = scatter._replace(x=scatter.x.take(order), cross=scatter.cross[:, order])
        if names.y and layout.names.y and names.y != layout.names.y:
            order = np.array(positions_of("Y of the other moments", layout.names.y, names.y))
            scatter = scatter._replace(y=scatter.y.take(order), cross=scatter.cross[order])
        return Moments(scatter, layout)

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
        return self.scatter.x.mean + self.scatter.x.mean_correction

    @property
    def y_mean(self) -> Float[AnyArray, " q"]:
        """The weighted mean of each column of Y."""
        return self.scatter.y.mean + self.scatter.y.mean_correction

    @property
    def x_covariance(self) -> Float[AnyArray, "p p"]:
        """The covariance matrix of X (ddof 1)."""
        return self._covariance(self.scatter.x.products)

    @property
    def y_covariance(self) -> Float[AnyArray, "q q"]:
        """The covariance matrix of Y (ddof 1)."""
        return self._covariance(self.scatter.y.products)

    @property
    def cross_covariance(self) -> Float[AnyArray, "p q"]:
        """The covariance of each column of X with each column of Y (ddof 1)."""
        return self._covariance(self.scatter.cross.T)

    def __repr__(self) -> str:
        return (
            f"Moments: {self.n_samples} rows, {self.layout.p} features, {self.layout.q} target(s)"
        )

    def _covariance(self, products: AnyArray) -> AnyArray:
        return products * safe_divide(self.n_samples, self.total_weight * (self.n_samples - 1.0))

    @classmethod
    def _of(cls, batch: Batch) -> Self:
        parts = map(Rows.scatter, batch.pieces())
        first = next(parts, None) or no_rows(batch.layout.p, batch.layout.q)
        return cls(reduce(merge, parts, first), batch.layout)


def _on_host(scatter: Scatter) -> Scatter:
    """JAX arrays would drop to float32 in any arithmetic done with x64 off."""
    require_float64(scatter)
    return scatter if is_traced(scatter) else jax.tree.map(np.asarray, scatter)


def require_float64(scatter: Scatter) -> None:
    if scatter.cross.dtype != np.float64:
        raise TypeError(
            f"These moments have been rounded to {scatter.cross.dtype}, which leaves too few "
            "digits. Enable JAX's x64 mode before passing moments through JAX."
        )
