"""Canonical correlation analysis."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PyTree

from .. import kernels
from .._operators.training_set import Block, Factor, Remainder, TrainingSet
from ..kernels._arithmetic import epsilon, matmul, safe_divide
from .method import Direction, Method, State, known_value
from .svd import SingularPairs

# A Cholesky pivot this small has lost half of float64's digits.
_SMALLEST_PIVOT = 1e-3


class _Whitened(NamedTuple):
    x: Float[Array, "j p"]
    y: Float[Array, "k q"]
    pairs: SingularPairs
    resolved: Bool[Array, ""]


class CCA(Method):
    """Wold's mode B: scores that correlate most, each block deflated by its own.

    `ridge` times a block's mean column variance is added to the diagonal of its covariance
    (Vinod's canonical ridge). The scores are then the ridge variates, made orthogonal in order.
    """

    ridge: ArrayLike = 0.0

    symmetric: ClassVar[bool] = True
    deflates_y_by_own_scores: ClassVar[bool] = True
    skips_missing: ClassVar[bool] = False
    is_rotation_invariant: ClassVar[bool] = False  # The ridge depends on the column count.

    def objection(self, n: int, p: int, q: int, n_components: int) -> str | None:
        if np.ndim(self.ridge):
            return "ridge must be one number. To try several, use jax.vmap."
        ridge = known_value(self.ridge)
        if ridge is not None and not 0 <= ridge < np.inf:
            return f"ridge must be 0 or more, not {ridge}."
        if ridge == 0 and p + q >= n:
            return (
                f"CCA is degenerate with {n} training rows for {p} + {q} columns: it finds perfect "
                "correlations in any data. Pass a ridge, such as CCA(ridge=0.1)."
            )
        return None

    def is_defined(self, training: TrainingSet) -> ArrayLike:
        in_use = sum(jnp.sum(block.columns.gain != 0) for block in (training.x, training.y))
        return jnp.where(self.ridge == 0, in_use < training.n_rows, jnp.greater(self.ridge, 0))

    def start(self, training: TrainingSet, remainder: Remainder, capacity: int) -> PyTree:
        x, x_resolved = self._whiten(training.x, self.ridge)
        # The zero makes Y wait for X: on two cores, two batched LAPACK calls at once deadlock.
        y, y_resolved = self._whiten(training.y, jnp.asarray(self.ridge, x.dtype) + 0 * x[-1, -1])
        correlations = matmul(matmul(y, remainder.cross), x.T)
        return _Whitened(x, y, SingularPairs.of(correlations), x_resolved & y_resolved)

    def choose(
        self, training: TrainingSet, state: State, index: Int[Array, ""]
    ) -> tuple[Direction, PyTree]:
        whitened: _Whitened = state.memory
        pair, pairs = whitened.pairs.take()
        x, x_length = _deflated_weights(matmul(pair.x, whitened.x), state.x)
        y, y_length = _deflated_weights(matmul(pair.y, whitened.y), state.y)
        covariance = safe_divide(pair.covariance, x_length * y_length)
        direction = Direction(x, y, covariance, resolved=whitened.resolved)
        return direction, whitened._replace(pairs=pairs)

    def _whiten(
        self, block: Block, relative_ridge: ArrayLike
    ) -> tuple[Float[Array, "k p"], Bool[Array, ""]]:
        """Rows V with V (S + ridge I) V' = I, and whether the route had the digits for them."""
        spread = block.columns.spread
        mean_variance = safe_divide(jnp.sum(spread**2), jnp.sum(spread > 0, dtype=spread.dtype))
        ridge = jnp.asarray(relative_ridge, spread.dtype) * mean_variance
        basis, covariance = block.spanning_basis(jax.lax.stop_gradient(ridge))
        metric = covariance + ridge * matmul(basis, basis.T)
        unused = jnp.all(basis == 0, axis=1)
        metric = metric + jnp.diag(jnp.where(unused, 1, 16 * epsilon(metric)).astype(metric.dtype))
        root = jnp.linalg.cholesky(metric)
        resolved = jnp.all(jnp.diagonal(root) > _SMALLEST_PIVOT)
        return jax.scipy.linalg.solve_triangular(root, basis, lower=True), resolved


def _deflated_weights(variate: Float[Array, " p"], earlier: Factor) -> tuple[Array, Array]:
    """The shortest vector with the same scores on the deflated block: its direction and length."""
    shortest = variate - matmul(matmul(earlier.weights, variate), earlier.weights)
    weights = kernels.normalize(shortest)
    return weights, matmul(weights, shortest)
