"""Canonical correlation analysis."""

from __future__ import annotations

from typing import ClassVar, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Bool, Float, PyTree

from .. import kernels
from .._backend.arrays import (
    AnyArray,
    Flag,
    epsilon,
    fill_unless,
    matmul,
    matvec,
    namespace,
    reciprocal,
    stop_gradient,
    vecdot,
    vecmat,
)
from .._backend.linalg import cholesky, solve_lower
from .._backend.loops import Index
from .._routes.training_set import Block, Factor, Remainder, TrainingSet
from .method import Direction, Method, State, known_value
from .svd import Decomposed, SingularPairs, singular_pairs

# A Cholesky pivot this small has lost half of float64's digits.
_SMALLEST_PIVOT = 1e-3


class _Whitened(NamedTuple):
    x: Float[AnyArray, "... j p"]
    y: Float[AnyArray, "... k q"]
    pairs: SingularPairs | Decomposed
    resolved: Bool[AnyArray, "..."]


class CCA(Method):
    """Wold's mode B: scores that correlate most, each block deflated by its own.

    `ridge` times a block's mean column variance is added to the diagonal of its covariance
    (Vinod's canonical ridge). The scores are then the ridge variates, made orthogonal in order.
    """

    ridge: ArrayLike = 0.0

    symmetric: ClassVar[bool] = True
    deflates_y_by_own_scores: ClassVar[bool] = True
    skips_missing: ClassVar[bool] = False
    runs_on_numpy: ClassVar[bool] = True
    is_rotation_invariant: ClassVar[bool] = False  # The ridge depends on the column count.
    reads_cross: ClassVar[bool] = False
    calls_lapack: ClassVar[bool] = True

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

    def is_defined(self, training: TrainingSet) -> Flag:
        xp, n_rows = namespace(training.n_rows, self.ridge), training.n_rows
        x, y = ((b.columns.multiplier != 0).sum(-1, n_rows.dtype) for b in (training.x, training.y))
        return xp.where(self.ridge == 0, x + y < n_rows, xp.greater(self.ridge, 0))

    def start(self, training: TrainingSet, remainder: Remainder, capacity: int) -> PyTree:
        ridge = namespace(remainder.cross).asarray(self.ridge, remainder.cross.dtype)
        x, x_resolved = _whiten(training.x, ridge)
        # The zero makes Y wait for X: on two cores, two batched LAPACK calls at once deadlock.
        y, y_resolved = _whiten(training.y, ridge + 0 * x[..., -1, -1:])
        correlations = matmul(matmul(y, remainder.cross), x.mT)
        return _Whitened(x, y, singular_pairs(correlations, capacity), x_resolved & y_resolved)

    def choose(self, training: TrainingSet, state: State, index: Index) -> tuple[Direction, PyTree]:
        whitened: _Whitened = state.memory
        pair, pairs = whitened.pairs.take()
        x, x_length = _deflated_weights(vecmat(pair.x, whitened.x), state.x)
        y, y_length = _deflated_weights(vecmat(pair.y, whitened.y), state.y)
        covariance = pair.covariance * reciprocal(x_length * y_length)
        direction = Direction(x, y, covariance, resolved=whitened.resolved)
        return direction, whitened._replace(pairs=pairs)


def _whiten(
    block: Block, relative_ridge: Float[AnyArray, "..."]
) -> tuple[Float[AnyArray, "... k p"], Bool[AnyArray, "..."]]:
    """Rows V with V (S + ridge I) V' = I, and whether the route had the digits for them."""
    xp, rms = namespace(relative_ridge), block.columns.rms
    n_columns = (rms > 0).sum(axis=-1, dtype=rms.dtype)
    ridge = relative_ridge * (vecdot(rms, rms) * reciprocal(n_columns))[..., None]
    basis, covariance = block.spanning_basis(stop_gradient(ridge))
    identity = xp.eye(basis.shape[-2], dtype=rms.dtype)
    nudge = xp.where((basis == 0).all(axis=-1), 1, 16 * epsilon(rms)).astype(rms.dtype)
    metric = covariance + ridge[..., None] * matmul(basis, basis.mT) + nudge[..., None] * identity
    root = cholesky(metric)
    resolved = (xp.linalg.diagonal(root) > _SMALLEST_PIVOT).all(axis=-1)
    # A failed decomposition must not stop the other members of a batch.
    is_finite = xp.isfinite(root).all(axis=(-2, -1))
    root = xp.where(is_finite[..., None, None], root, identity)
    return fill_unless(is_finite, solve_lower(root, basis), np.nan), resolved


def _deflated_weights(
    variate: Float[AnyArray, "... p"], earlier: Factor
) -> tuple[Float[AnyArray, "... p"], Float[AnyArray, "..."]]:
    """The shortest vector with the same scores on the deflated block: its direction and length."""
    shortest = variate - vecmat(matvec(earlier.weights, variate), earlier.weights)
    weights = kernels.normalize(shortest)
    return weights, vecdot(weights, shortest)
