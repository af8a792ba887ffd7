"""Columns that were constant in training, which a monitor watches for any move.

A fit gives such a column the weight 0. A monitor's model gives it a scale, which is the move that
is still rounding, and a weight, which is its residual after any larger move. It has no spread to
measure a move by, so all moves count the same. Its rotations stay 0, and so do its coefficients.
"""

from __future__ import annotations

from jaxtyping import Bool, Float

from .._backend.arrays import AnyArray, namespace
from .fitted import FittedBlock

# Eight steps of float32, in which a reading may arrive whatever the model was fitted in.
_ROUNDING = 2.0**-20
_LEAST_MOVE = 1e-20  # From zero. Its reciprocal leaves room in float32.
LIMITS_PER_MOVE = 100  # So that a move outweighs what ordinary rows have in all other columns.


def has_moved(
    deviation: Float[AnyArray, "... n p"], mean: Float[AnyArray, "... p"]
) -> Bool[AnyArray, "... n p"]:
    return abs(deviation) > _tolerance(mean)[..., None, :]


def watching(
    block: FittedBlock, columns: Bool[AnyArray, " p"], spe_limit: Float[AnyArray, ""]
) -> FittedBlock:
    """`block`, in which a move of any of these constant `columns` breaks the limit."""
    xp = namespace(block.mean, columns, spe_limit)
    residual = xp.sqrt(xp.where(spe_limit > 0, LIMITS_PER_MOVE * spe_limit, 1))
    return block._replace(
        scale=xp.where(columns, _tolerance(block.mean), block.scale),
        weight=xp.where(columns, residual, block.weight),
        side=block.side._replace(rotations=xp.where(columns[:, None], 0, block.side.rotations)),
    )


def is_watched(block: FittedBlock) -> Bool[AnyArray, "... p"]:
    # Without centring, a column of zeros has a weight and no spread too, but the scale 1.
    return (block.spread == 0) & (block.weight != 0) & (block.scale != 1)


def watched_residuals(
    block: FittedBlock, rows: Float[AnyArray, "... n p"]
) -> Float[AnyArray, "... n p"]:
    deviation = rows - block.mean[..., None, :]
    xp = namespace(deviation)
    direction = xp.where(abs(deviation) <= block.scale[..., None, :], 0, xp.sign(deviation))
    return direction * block.weight[..., None, :]


def _tolerance(mean: Float[AnyArray, "... p"]) -> Float[AnyArray, "... p"]:
    return _ROUNDING * abs(mean) + _LEAST_MOVE
