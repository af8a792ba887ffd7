"""Class probabilities by temperature scaling: the softmax of the scores times one number.

That number keeps the order of the scores, so the most probable class is the predicted one.
"""

from __future__ import annotations

import math

from jaxtyping import Float

from .._backend.arrays import AnyArray, namespace, safe_divide

# Classes that separate perfectly would drive the sharpness to infinity, so labels are taken to be
# this doubtful. It does not depend on n, so that weights still equal repeated rows.
LABEL_DOUBT = 0.01
_LEAST_SHARPNESS, _MOST_SHARPNESS = 1e-3, 1e3
_BISECTIONS, _NEWTON_STEPS = 8, 3


def probabilities(
    scores: Float[AnyArray, "*rows k"], sharpness: Float[AnyArray, "..."] | float
) -> Float[AnyArray, "*rows k"]:
    odds = namespace(scores, sharpness).exp(sharpness * (scores - scores.max(-1, keepdims=True)))
    return odds / odds.sum(axis=-1, keepdims=True)


def fit_sharpness(
    scores: Float[AnyArray, "*rows k"], members: Float[AnyArray, "*rows k"]
) -> Float[AnyArray, ""]:
    """The sharpness with the lowest log loss, which is convex in it.

    `members` holds each row's weight in the column of its true class.
    """
    xp = namespace(scores, members)
    weight = members.sum(axis=-1, keepdims=True)
    targets = (1 - LABEL_DOUBT) * members + LABEL_DOUBT / scores.shape[-1] * weight

    def slope_and_curvature(sharpness: AnyArray) -> tuple[AnyArray, AnyArray]:
        chance = probabilities(scores, sharpness)
        deviation = scores - (chance * scores).sum(axis=-1, keepdims=True)
        return -(targets * deviation).sum(), (weight * chance * deviation * deviation).sum()

    # Bisection on a log scale gets near enough for Newton's method, which gives the derivative.
    reach = math.sqrt(_MOST_SHARPNESS / _LEAST_SHARPNESS)
    sharpness = xp.asarray(_LEAST_SHARPNESS * reach, scores.dtype)
    for _ in range(_BISECTIONS):
        reach = math.sqrt(reach)
        too_sharp = slope_and_curvature(sharpness)[0] >= 0
        sharpness = xp.where(too_sharp, sharpness / reach, sharpness * reach)
    low, high = sharpness / reach**2, sharpness * reach**2
    for _ in range(_NEWTON_STEPS):
        sharpness = xp.clip(sharpness - safe_divide(*slope_and_curvature(sharpness)), low, high)
    return xp.asarray(sharpness)
