"""Incomplete new rows, by trimmed score regression (Arteaga and Ferrer's method)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..kernels._arithmetic import AnyArray, epsilon, matmul, namespace, safe_divide
from .fitted import Estimates
from .rows import preprocess, restore

_ROWS_AT_ONCE = 2048  # Each has an a x a system.


def fill_holes(model: Estimates, rows: Float[AnyArray, "n p"]) -> Float[AnyArray, "*stack n p"]:
    """Replace NaN so that the ordinary scores of a row are those that the regression estimates.

    Scaling scores t to unit variance, a row is z = P t + e. With its missing cells m set to zero
    it has the trimmed scores (I - R_m' P_m) t - R_m' e_m, on which t and e_m are regressed. The
    model keeps no p x p matrix, so the residuals of two missing cells count as uncorrelated.
    """
    block = model.x
    xp = namespace(rows, block.mean)
    if xp is np and len(rows) > _ROWS_AT_ONCE:
        parts = np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE))
        return np.concatenate([fill_holes(model, part) for part in parts], axis=-2)
    is_missing = xp.isnan(rows)
    trimmed = preprocess(block, xp.where(is_missing, block.mean[..., None, :], rows))
    missing = is_missing.astype(trimmed.dtype)
    sd = block.side.score_sd[..., None, :]
    loadings, rotations = block.side.loadings * sd, safe_divide(block.side.rotations, sd)
    unexplained = xp.maximum(1 - block.explained.sum(axis=-1), 0)
    residual_rotations = (block.spread**2 * unexplained)[..., None] * rotations

    def sum_over_missing(right: AnyArray) -> Float[AnyArray, "*stack n a a"]:
        terms = rotations[..., None] * right[..., None, :]
        total = matmul(missing, terms.reshape(*terms.shape[:-2], sd.shape[-1] ** 2))
        return total.reshape(*total.shape[:-1], *terms.shape[-2:])

    identity = xp.eye(sd.shape[-1], dtype=trimmed.dtype)
    kept = -sum_over_missing(loadings)
    identity = xp.broadcast_to(identity, kept.shape)
    kept = kept + identity
    covariance = matmul(kept, kept.mT) + sum_over_missing(residual_rotations)
    # With fewer observed cells than components the covariance can be singular.
    nudge = 4 * epsilon(covariance) * (1 + xp.linalg.trace(covariance))[..., None, None]
    solved = _solve_positive(covariance + nudge * identity, matmul(trimmed, rotations))
    scores = (kept * solved[..., None]).sum(axis=-2)
    estimate = matmul(scores, loadings.mT) - matmul(solved, residual_rotations.mT)
    return xp.where(is_missing, restore(block, estimate), rows)


def _solve_positive(
    matrix: Float[AnyArray, "*batch a a"], vector: Float[AnyArray, "*batch a"]
) -> Float[AnyArray, "*batch a"]:
    """Solve many small positive definite systems.

    JAX's batched LAPACK calls are slow at this size, and two at once deadlock on two cores.
    """
    size = vector.shape[-1]
    if namespace(matrix, vector) is np or size == 0:
        return np.linalg.solve(matrix, vector[..., None])[..., 0] if size else vector

    def eliminate(pivot: Array, system: Float[Array, "a a+1 *batch"]) -> Array:
        row = system[pivot] / system[pivot, pivot][None]
        return (system - system[:, pivot, None] * row[None]).at[pivot].set(row)

    system = jnp.moveaxis(jnp.concatenate([matrix, vector[..., None]], axis=-1), (-2, -1), (0, 1))
    return jnp.moveaxis(jax.lax.fori_loop(0, size, eliminate, system)[:, -1], 0, -1)
