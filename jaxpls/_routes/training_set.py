"""What the component loop asks of a training set, whichever route provides it.

Row weights sum to one, so every sum of squares or products here is a mean. Every array may have
leading axes, with a member for each resample.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from jaxtyping import Float, PyTree

from .. import kernels
from .._backend.arrays import (
    Absent,
    AnyArray,
    Flag,
    choose,
    largest,
    matmul,
    matvec,
    namespace,
    smallest,
    times,
    vecdot,
)
from .._backend.loops import EVERY_ROW, Index, with_entry, with_row
from .columns import Columns, Scaling
from .dataset import Dataset, Stored
from .resample import Resample, Rows


class Factor(NamedTuple):
    """One block's share of a component, or of all components, as rows. None is what is not kept."""

    weights: Float[AnyArray, "... p"] | Absent
    loadings: Float[AnyArray, "... p"] | Absent
    rotations: Float[AnyArray, "... p"] | Absent
    variance: Float[AnyArray, "..."]
    """The mean square of the scores."""
    scores: Float[AnyArray, "... n"] | Absent = None
    """Inside the loop, these follow a first row for the mean: ones, or zeros if it stays in."""
    regressors: Float[AnyArray, "... n"] | Absent = None
    """Weighted scores over their variance. A product with these is a regression on the scores."""
    deflated: Float[AnyArray, "..."] | Absent = None
    """The variance that deflation took from the scores, which sets their rounding error."""

    def with_component(self, index: Index, new: "Factor") -> "Factor":
        weights, loadings, rotations, variance, scores, regressors, deflated = self
        return Factor(
            None if weights is None else with_row(weights, index, new.weights),
            None if loadings is None else with_row(loadings, index, new.loadings),
            None if rotations is None else with_row(rotations, index, new.rotations),
            with_entry(variance, index, new.variance),
            None if scores is None else with_row(scores, index + 1, new.scores),
            None if regressors is None else with_row(regressors, index + 1, new.regressors),
            None if deflated is None else with_entry(deflated, index, new.deflated),
        )


class Remainder(NamedTuple):
    """What deflation has left of Y, and of its products with X."""

    cross: Float[AnyArray, "... q p"]
    """Y'X."""
    y: Float[AnyArray, "... q n"] | Absent = None
    fresh_size: Float[AnyArray, "..."] | Absent = None
    """The sum of squares of `cross` when it last came from Y itself, which sets its rounding."""


def leading_pair(
    cross: Float[AnyArray, "... q p"],
) -> tuple[Float[AnyArray, "... p"], Float[AnyArray, "... q"]]:
    """The X and Y weights. The sign rule is applied later, to all components at once."""
    # Working blocks have unit size, so only float32 can underflow.
    return kernels.svd_weights(cross.mT, signed=False, rescale=cross.dtype.itemsize < 8)


@dataclass(slots=True)
class Block(ABC):
    """X or Y, preprocessed and deflated without ever being copied."""

    stored: Stored
    columns: Columns

    @abstractmethod
    def no_factors(self, leading: tuple[int, ...], count: int) -> Factor:
        """Room for `count` components."""

    @abstractmethod
    def extract(self, earlier: Factor, index: Index, weights: Float[AnyArray, "... p"]) -> Factor:
        """Project the block, deflated by `earlier`, on `weights`, and regress it on the scores."""

    def finish(self, factors: Factor) -> Factor:
        """Fill in what is cheaper to find for all components at once."""
        return factors

    def variance_floor(self, factors: Factor) -> Float[AnyArray, "... #a"]:
        """The score variance that rounding alone gives, once the rank is used up."""
        return along(factors.weights, self.columns.noise**2)

    @abstractmethod
    def resolves(self, factors: Factor) -> Flag:
        """Whether this route had the digits for each component."""

    @abstractmethod
    def spanning_basis(
        self, ridge: Float[AnyArray, "... 1"]
    ) -> tuple[Float[AnyArray, "... k p"], Float[AnyArray, "... k k"]]:
        """Vectors that span the block's rows, and the covariance of the scores that they give.

        They are sized so that this covariance, with the ridge, has a diagonal near 1, or are zero.
        """

    def stored_rows(self, rows: Rows) -> Float[AnyArray, "... h p"]:
        return rows.of_block(self.stored.values)

    def centred_rows(self, rows: Rows) -> Float[AnyArray, "... h p"]:
        """Some rows, held out or not, less the training mean, in stored units."""
        return self.stored_rows(rows) - self.columns.offset[..., None, :]

    def residuals_from_mean(self, rows: Rows) -> Float[AnyArray, "... p h"]:
        """The same in the caller's units, a row for each column."""
        centred, unit = self.centred_rows(rows).mT, self.stored.unit
        return centred if unit is None else centred * unit[..., None]

    def original_rows(self, rows: Rows) -> Float[AnyArray, "... h p"]:
        """Some rows in the caller's units, with NaN for holes."""
        return self.residuals_from_mean(rows).mT + self.columns.mean[..., None, :]

    def project(
        self, vectors: Float[AnyArray, "... a p"], rows: Rows
    ) -> Float[AnyArray, "... a h"]:
        """Multiply some rows of the working block by each of `vectors`."""
        multiplier = self.columns.multiplier[..., None, :]
        if rows.is_real.shape[-1] < vectors.shape[-2]:  # Scale whichever there are fewer of.
            return times(vectors, (self.centred_rows(rows) * multiplier).mT)
        vectors = vectors * multiplier
        products = times(vectors, self.stored_rows(rows).mT)
        return products - matvec(vectors, self.columns.offset)[..., None]

    def scores_of(self, factors: Factor, rows: Rows) -> Float[AnyArray, "... a h"]:
        return self.project(factors.rotations, rows)

    def predict(
        self, factors: Factor, slopes: Float[AnyArray, "... a q"], rows: Rows
    ) -> Float[AnyArray, "... q h"]:
        """The sum of some rows' scores times their slopes."""
        if factors.scores is not None:
            return matmul(slopes.mT, self.scores_of(factors, rows))
        return self.project(matmul(slopes.mT, factors.rotations), rows)

    def observed_share(self) -> Float[AnyArray, "... p"]:
        """The weight of the training rows in which each column has a value."""
        return namespace(self.columns.rms).ones_like(self.columns.rms)

    def score_variance_per_column(self, factors: Factor) -> Float[AnyArray, "... a #p"]:
        """The variance of the scores over the rows in which each column has a value."""
        return factors.variance[..., None]


def along(
    vectors: Float[AnyArray, "... a p"] | None, variances: Float[AnyArray, "... p"]
) -> Float[AnyArray, "... #a"]:
    """The variance of sums of independent columns. None stands for the worst unit vector."""
    return largest(variances)[..., None] if vectors is None else matvec(vectors**2, variances)


def most_along(
    vectors: Float[AnyArray, "... a p"] | None, rms: Float[AnyArray, "... p"]
) -> Float[AnyArray, "... #a"]:
    """The largest root mean square that such sums can have, if the columns all agree."""
    return vecdot(rms, rms)[..., None] ** 0.5 if vectors is None else matvec(abs(vectors), rms)


def smallest_variance(columns: Columns) -> Float[AnyArray, "..."]:
    """No direction has less rounding than this. Under it, scores are not divided by."""
    return smallest(choose(columns.noise > 0, columns.noise, 1)) ** 2


@dataclass(slots=True)
class TrainingSet(ABC):
    x: Block
    y: Block
    n_rows: Float[AnyArray, "..."]
    weight: Float[AnyArray, "... n"]
    """The weight of every row, held out or not. It does not sum to one."""

    has_holes = False

    @property
    def blocks(self) -> tuple[Block, Block]:
        return self.x, self.y

    @property
    def shares(self) -> Float[AnyArray, "... n"]:
        """Each row's share of the training weight. Only routes that read the rows have it."""
        raise NotImplementedError

    def leading_pair(
        self, remainder: Remainder, x_factors: Factor, index: Index = EVERY_ROW
    ) -> tuple[Float[AnyArray, "... p"], Float[AnyArray, "... q"], Flag]:
        """The X and Y weights whose scores covary most, and whether they converged."""
        return *leading_pair(remainder.cross), True

    @abstractmethod
    def start(self) -> Remainder:
        """The remainder before any component."""

    @abstractmethod
    def regress_y(
        self, remainder: Remainder, x: Factor
    ) -> tuple[Float[AnyArray, "... q"], Float[AnyArray, "... q"]]:
        """What is left of Y: its regression on the scores of `x`, and its covariance with them."""

    @abstractmethod
    def deflate(
        self,
        remainder: Remainder,
        y: Factor,
        x_factors: Factor,
        n_found: Index,
        deflate_cross: Callable[[AnyArray], AnyArray],
    ) -> Remainder:
        """Take the newest component out. Where it pays, `deflate_cross` updates Y'X for that."""

    def covariance_floor(self, x: Factor, y: Factor) -> Float[AnyArray, "... a"]:
        """The covariance that each pair of scores would have from the rounding of Y alone."""
        y_noise = matvec(abs(y.weights), self.y.columns.noise)
        return y_noise * namespace(y_noise).sqrt(abs(x.variance))

    def resolves_end(self, y: Factor) -> Flag:
        """Whether a fit that ends here, with these components, would end here on any route."""
        return True


@dataclass(frozen=True, kw_only=True)
class Route(ABC):
    """A way to turn resamples into training sets. It is a static argument of compiled programs."""

    input_eps: float
    """The rounding step of the data, whatever type the route works in."""
    block_elements: int
    """The most in a temporary."""
    batch_size: int = 1
    """Resamples fitted at once."""
    crossed_batch_size: int = 1
    """And for each of those, so many of the resamples that they are crossed with."""
    n_threads: int = 1
    stands_alone: bool = False
    """Whether it is to do without the fallback that it would usually have."""

    needs_float64 = False
    sums_products = False
    """Whether `share` only sums products of columns, which BLAS does faster than XLA."""

    def share(self, data: Dataset, resamples: Resample | Absent) -> PyTree:
        """Work that is done once for all resamples."""
        return None

    def prepare(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> PyTree:
        """Add to `shared` the work that is done once for all that `resample` is crossed with."""
        return shared

    @abstractmethod
    def training_set(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet: ...


def row_counts(data: Dataset, weight: Float[AnyArray, "... n"]) -> Float[AnyArray, "... n"]:
    """How many observations each row adds to the degrees of freedom."""
    has_weight = (weight > 0).astype(weight.dtype)
    return has_weight if data.counts is None else has_weight * data.counts
