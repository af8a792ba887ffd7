"""What is left of X and Y once a symmetric method's first components are taken out."""

from __future__ import annotations

from typing import NamedTuple

from jaxtyping import Bool, Float

from .._backend.arrays import AnyArray, epsilon, matmul, namespace
from .._engine.job import Fit
from .assemble import assemble_estimates
from .fitted import FittedBlock
from .held_out import held_weights
from .imputation import fill_holes
from .rows import preprocess


class Deflatable(NamedTuple):
    values: Float[AnyArray, "... n k"]
    """Preprocessed, with NaN for holes."""
    scores: Float[AnyArray, "... n a"]
    loadings: Float[AnyArray, "... k a"]

    def without_first(self, count: int) -> Float[AnyArray, "... n k"]:
        xp = namespace(self.values)
        left = self.values - matmul(self.scores[..., :count], self.loadings[..., :count].mT)
        # CCA would take a column of rounding error for data.
        size, before = (xp.nansum(abs(part), -2, keepdims=True) for part in (left, self.values))
        return xp.where(size < epsilon(left) ** 0.75 * before, 0 * left, left)


def deflatable_blocks(fit: Fit) -> tuple[Deflatable, Deflatable]:
    """The held rows of X and of Y. Those without weight become zeros."""
    model = assemble_estimates(fit)
    x, y = (block.original_rows(fit.resample.held) for block in fit.training.blocks)
    is_unused: Bool[AnyArray, "... n 1"] = held_weights(fit)[..., None] == 0
    xp = namespace(is_unused)

    def deflatable(block: FittedBlock, rows: AnyArray, filled: AnyArray) -> Deflatable:
        rows, filled = (xp.where(is_unused, 0, preprocess(block, part)) for part in (rows, filled))
        filled, side = xp.where(xp.isnan(filled), 0, filled), block.side
        if fit.method.deflates_y_by_own_scores:
            return Deflatable(rows, matmul(filled, side.rotations), side.loadings)
        return Deflatable(rows, matmul(filled, side.weights), side.weights)  # As in an SVD.

    filled = fill_holes(model, x) if fit.training.has_holes else x
    return deflatable(model.x, x, filled), deflatable(model.y, y, y)
