"""What the component loop asks of a training set, whichever route provides it.

Row weights sum to one, so every sum of squares or products here is a mean.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PyTree

from .. import kernels
from ..kernels._arithmetic import matmul, matmul_in_order
from .columns import Columns, Scaling
from .dataset import Dataset, Fold, Stored, take
from .row_blocks import map_over_rows


class Factor(NamedTuple):
    """One block's share of a component. With a leading axis, of all components so far."""

    weights: Float[Array, "*components p"]
    loadings: Float[Array, "*components p"]
    rotations: Float[Array, "*components p"]
    scores: Float[Array, "*components n"]
    """Empty on the covariance route."""
    variance: Float[Array, "*components"]
    """Mean square of the scores. Zero where the block has run out of rank."""


class Remainder(NamedTuple):
    """What deflation has left of Y, and of its products with X."""

    cross: Float[Array, "q p"]
    y: Float[Array, "q n"]
    """Empty on the covariance route."""
    y_variance: Float[Array, " q"]
    y_magnitude: Float[Array, " q"]
    """The size Y had when `cross` was computed from it, which sets the rounding of `cross`."""


def working_pair(cross: Float[Array, "q p"]) -> tuple[Float[Array, " p"], Float[Array, " q"]]:
    """The leading singular pair. Working blocks have unit size, so only float32 can underflow."""
    return kernels.singular_pair(cross.T, rescale=cross.dtype != jnp.float64)


@dataclass(frozen=True)
class Block(ABC):
    """X or Y, preprocessed and deflated without ever being copied."""

    stored: Stored
    columns: Columns
    block_rows: int

    @property
    @abstractmethod
    def n_scores(self) -> int:
        """The length of the score vectors that this route keeps."""

    @abstractmethod
    def extract(self, earlier: Factor, weights: Float[Array, " p"]) -> Factor:
        """Project the block, deflated by `earlier`, on `weights`, and regress it on the scores."""

    @abstractmethod
    def resolves(self, factor: Factor) -> Bool[Array, ""]:
        """Whether this route had the digits to compute `factor`."""

    @abstractmethod
    def spanning_basis(
        self, ridge: Float[Array, ""]
    ) -> tuple[Float[Array, "k p"], Float[Array, "k k"]]:
        """Vectors that span the block's rows, and the covariance of the scores that they give.

        They are sized so that this covariance, with the ridge, has a diagonal near 1, or are zero.
        """

    def no_factors(self, capacity: int) -> Factor:
        dtype, width = self.columns.gain.dtype, len(self.columns.gain)
        vectors = jnp.zeros((capacity, width), dtype)
        scores = jnp.zeros((capacity, self.n_scores), dtype)
        return Factor(vectors, vectors, vectors, scores, jnp.zeros(capacity, dtype))

    def project(self, vectors: Float[Array, "a p"], rows: Int[Any, " h"]) -> Float[Array, "a h"]:
        """Multiply some rows of the working block, held out or not, by each of `vectors`."""
        gained = vectors * self.columns.gain[None]
        products = map_over_rows(
            lambda values: matmul_in_order(values, gained.T),
            self.stored.values,
            rows,
            self.block_rows,
        )
        return products.T - matmul(gained, self.columns.offset)[:, None]

    def scores_of(self, factors: Factor, rows: Int[Any, " h"]) -> Float[Array, "a h"]:
        return self.project(factors.rotations, rows)

    def original_rows(self, rows: Int[Any, " h"]) -> Float[Array, "h p"]:
        """Some rows in the caller's units, with NaN for holes."""
        return take(self.stored.values, rows) * self.stored.unit[None] + self.stored.shift[None]

    def observed_share(self) -> Float[Array, " p"]:
        """The weight of the training rows in which each column has a value."""
        return jnp.ones_like(self.columns.gain)

    def score_variance_per_column(self, factors: Factor) -> Float[Array, "a #p"]:
        """The variance of the scores over the rows in which each column has a value."""
        return factors.variance[:, None]


@dataclass(frozen=True)
class TrainingSet(ABC):
    x: Block
    y: Block
    n_rows: Float[Array, ""]

    has_holes = False

    def leading_pair(
        self, remainder: Remainder, x_factors: Factor
    ) -> tuple[Float[Array, " p"], Float[Array, " q"], Bool[Array, ""]]:
        """The X and Y weights whose scores covary most, and whether they converged."""
        return *working_pair(remainder.cross), jnp.array(True)

    @abstractmethod
    def start(self) -> Remainder:
        """The remainder before any component."""

    @abstractmethod
    def regress_y(self, remainder: Remainder, x: Factor) -> Float[Array, " q"]:
        """Regress what is left of Y on the scores of `x`."""

    @abstractmethod
    def deflate_y(self, remainder: Remainder, y: Factor, x_factors: Factor) -> Remainder:
        """Take `y` out of Y. The cross product has been deflated already."""

    @abstractmethod
    def resolves_end(self, remainder: Remainder) -> Bool[Array, ""]:
        """Whether a cross product that looks like rounding here would look so on any route."""


@dataclass(frozen=True)
class Route(ABC):
    """A way to turn folds into training sets. Routes are static arguments of compiled programs."""

    batch_size: int
    """Folds fitted at once."""
    block_rows: int
    """Rows in a temporary."""
    input_type: np.dtype | None = field(default=None, kw_only=True)
    """The type whose rounding the data has, if the route may work in a wider one."""

    wants_shift = True
    shares_work = False
    needs_float64 = False

    def share(self, data: Dataset, folds: Fold) -> PyTree:
        """Work that is done once for all folds."""
        return None

    @abstractmethod
    def training_set(
        self, data: Dataset, shared: PyTree, fold: Fold, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet: ...
