"""From the loop's working units to the model's."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from .. import kernels
from .._backend.arrays import AnyArray, namespace, reciprocal, safe_sqrt
from .._engine.job import Fit
from .._pls.method import Side
from .._routes.training_set import Block, Factor
from .fitted import Estimates, FittedBlock


def y_score_size(fit: Fit) -> Float[AnyArray, "... 1"]:
    """The working unit of the scores that deflate Y."""
    x, y = fit.training.blocks
    return (y if fit.method.deflates_y_by_own_scores else x).columns.largest_rms


def assemble_estimates(fit: Fit) -> Estimates:
    (x, y), found, n_rows = fit.training.blocks, fit.components, fit.training.n_rows
    sign = kernels.weight_sign(found.x.weights)[..., None]
    ddof_factor = namespace(n_rows).sqrt(n_rows / (n_rows - 1))[..., None]
    y_factors = found.y if found.y.scores is not None else found.y._replace(scores=found.x.scores)

    def fitted(block: Block, factors: Factor, score_size: AnyArray) -> FittedBlock:
        columns = block.columns
        side = Side(
            weights=(sign * factors.weights).mT,
            loadings=(sign * (columns.largest_rms / score_size)[..., None] * factors.loadings).mT,
            rotations=(sign * factors.rotations).mT,
            score_sd=safe_sqrt(factors.variance) * (score_size * ddof_factor),
        )
        explained = factors.loadings * reciprocal(columns.rms)[..., None, :]
        explained *= explained
        explained *= block.score_variance_per_column(factors)
        return FittedBlock(
            mean=columns.mean,
            scale=columns.scale,
            weight=columns.weight,
            spread=columns.rms * (columns.largest_rms * ddof_factor),
            side=side,
            explained=explained.mT,
            observed_share=block.observed_share(),
        )

    return Estimates(
        fitted(x, found.x, x.columns.largest_rms),
        fitted(y, y_factors, y_score_size(fit)),
        n_rows.astype(np.int32),
        found.n_effective.astype(np.int32),
        found.converged,
    )
