"""The variables in the space of the components."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from .._backend.arrays import safe_divide
from .._results.fitted import FittedBlock
from .._results.model import PLSModel
from ._drawing import GUIDE, axes, cross_at_zero, label, legend
from ._inputs import component_index, component_pair, component_title, model_of, variables_of
from ._naming import name_points
from ._points import points
from ._scores import score_mixing

_MOST_TARGETS = 5  # That are named.


def loading_scatter(
    model: Any,
    components: Sequence[int] = (1, 2),
    *,
    correlation: bool = False,
    top: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Two X loadings against each other, with the `top` longest named.

    With `correlation` it shows each variable's correlation with the scores, and the targets' too.
    """
    fitted = model_of(model)
    chosen, variables = component_pair(components, fitted), variables_of(fitted)
    x, y = fitted.estimates.x, fitted.estimates.y
    xy = (_correlations(fitted, x) if correlation else np.asarray(fitted.x_loadings))[:, chosen]
    named, names = variables.strongest(np.hypot(*xy.T), top), list(variables.names)

    ax = axes(ax)
    cross_at_zero(ax)
    points(ax, xy)
    if correlation:
        for share in (0.5, 1):
            ax.add_patch(Circle((0, 0), share**0.5, fill=False, linestyle=":", **GUIDE))
    if correlation and not fitted.method.deflates_y_by_own_scores:
        targets = _correlations(fitted, y)[:, chosen]
        ax.scatter(*targets.T, color="C3", marker="D", s=24, linewidths=0)
        legend(ax, ax.collections[-2:], ["X", "Y"])
        longest = variables_of(fitted, "y").strongest(np.hypot(*targets.T), _MOST_TARGETS)
        named = np.concatenate([len(xy) + longest, named])
        xy, names = np.vstack([xy, targets]), names + fitted.y_names
    name_points(ax, xy, named, names)
    ax.margins(0.08 if correlation else 0.18)
    if correlation:
        return label(ax, *(f"Correlation with score {index + 1}" for index in chosen))
    return label(ax, *(component_title(fitted, index, "Loading") for index in chosen))


def s_plot(
    model: Any, component: int = 1, *, top: int | None = None, ax: Axes | None = None
) -> Axes:
    """Each variable's correlation with a score against its covariance. The `top` are named.

    Variables at the two ends change both much and reliably (Wiklund et al., 2008). At unit
    variance the two axes would be the same, so there the covariance is in X's own units.
    """
    fitted = model_of(model)
    index, variables = component_index(component, fitted.n_components), variables_of(fitted)
    x, is_autoscaled = fitted.estimates.x, float(np.asarray(fitted.options.scale)) == 1
    correlation = _correlations(fitted, x)[:, index]
    spread = np.asarray(safe_divide(x.spread * x.scale, x.weight) if is_autoscaled else x.spread)
    xy = np.column_stack([correlation * spread * float(fitted.x_score_sd[index]), correlation])
    strength = np.hypot(*safe_divide(xy, np.abs(xy).max(axis=0)).T)
    named = variables.strongest(strength, top)

    ax = axes(ax)
    cross_at_zero(ax)
    points(ax, xy[np.asarray(x.is_in_use)])
    ax.scatter(*xy[named].T, color="C3", s=22, linewidths=0)
    name_points(ax, xy, named, variables.names)
    ax.margins(0.18)
    ax.locator_params("x", nbins=5)
    unit = ", X unscaled" if is_autoscaled else ""
    return label(
        ax, f"Covariance with score {component}{unit}", f"Correlation with score {component}"
    )


def _correlations(model: PLSModel, block: FittedBlock) -> Float[np.ndarray, "k a"]:
    """Of each column with each X score, over the training rows."""
    mixing = score_mixing(model)
    nested = np.asarray(block.side.loadings) * np.asarray(model.estimates.x.side.score_sd)
    unit_mixing = safe_divide(mixing, np.linalg.norm(mixing, axis=0))
    return np.asarray(safe_divide(nested @ unit_mixing, np.asarray(block.spread)[:, None]))
