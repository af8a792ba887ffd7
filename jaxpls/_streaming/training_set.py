"""The covariance route on moments alone, where no data is left to fall back on."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from .._methods.loop import extract_components
from .._methods.method import Method
from .._model.assemble import assemble_estimates
from .._model.fitted import Estimates
from .._operators.columns import ColumnMoments, Scaling, describe_columns
from .._operators.covariance_route import CovarianceBlock, CovarianceTrainingSet
from .._operators.dataset import Stored
from .._operators.training_set import Factor
from ..kernels._arithmetic import matmul, safe_divide, safe_sqrt
from .scatter import BlockScatter, Scatter

# A variance may be this much smaller than the terms it came from: five digits stay in float64.
_CANCELLATION_LIMIT = 2.0**34


@dataclass(frozen=True)
class MomentsBlock(CovarianceBlock):
    """Counts a component that it cannot resolve as past the rank, which ends the fit."""

    def extract(self, earlier: Factor, weights: Float[Array, " p"]) -> Factor:
        factor = super().extract(earlier, weights)
        resolved = self.largest_terms(factor) < _CANCELLATION_LIMIT * factor.variance
        return factor._replace(variance=jnp.where(resolved, factor.variance, 0))

    def spanning_basis(
        self, ridge: Float[Array, ""]
    ) -> tuple[Float[Array, "p p"], Float[Array, "p p"]]:
        """Columns that the moments cannot tell from dependent ones count as dependent."""
        axes, covariance = jax.lax.stop_gradient(super().spanning_basis(ridge))
        variances, vectors = jnp.linalg.eigh(covariance)
        resolved = (_CANCELLATION_LIMIT * variances > 1)[:, None]
        basis = matmul(vectors.T, axes)
        basis, null = jnp.where(resolved, basis, 0), jnp.where(resolved, 0, basis)
        basis = basis - matmul(matmul(basis, jnp.linalg.pinv(null)), null)
        length = safe_sqrt(variances + ridge * jnp.sum(basis**2, axis=1))
        basis = safe_divide(basis, length[:, None])
        return basis, matmul(jax.vmap(self.covariance_with)(basis), basis.T)


@jax.jit(static_argnums=3)
def fit_scatter(
    scatter: Scatter,
    method: Method,
    scalings: tuple[Scaling, Scaling],
    capacity: int,
    count: Int[Array, ""] | None,
) -> tuple[Estimates, Bool[Array, ""]]:
    """The estimates, and whether the squares of the data were within the range of float64."""
    training = _training_set(scatter, scalings)
    state = extract_components(method, training, capacity, count)
    in_range = training.x.columns.trusted & training.y.columns.trusted
    return assemble_estimates(method, training, state), in_range


def _training_set(scatter: Scatter, scalings: tuple[Scaling, Scaling]) -> CovarianceTrainingSet:
    total = jnp.asarray(scatter.weight)
    n_rows = jnp.asarray(scatter.n_rows, total.dtype)

    def block(part: BlockScatter, scaling: Scaling) -> MomentsBlock:
        zeros = jnp.zeros_like(part.mean)
        stored = Stored(zeros[None][:0], part.mean + part.mean_correction, zeros + 1)
        variance = jnp.maximum(jnp.diagonal(part.products), 0) / total
        moments = ColumnMoments(zeros, variance, variance, n_rows)
        columns = describe_columns(stored, moments, scaling, _CANCELLATION_LIMIT)
        # The products are centred already. Without centring, the mean is put back as a row.
        rows, row_weight = columns.offset[None], -jnp.ones(1, zeros.dtype)
        return MomentsBlock(stored, columns, 1, jnp.asarray(part.products), total, rows, row_weight)

    x, y = block(scatter.x, scalings[0]), block(scatter.y, scalings[1])
    cross = jnp.asarray(scatter.cross) / total + jnp.outer(y.columns.offset, x.columns.offset)
    return CovarianceTrainingSet(x, y, n_rows, cross * jnp.outer(y.columns.gain, x.columns.gain))
