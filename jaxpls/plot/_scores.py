"""The rows in the space of the components."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes

from .._inputs.arguments import read_confidence
from .._inputs.tables import Table
from .._pls.opls import OPLS
from .._results.classifier import Classifier
from .._results.limits import textbook_t2_limit
from .._results.model import PLSModel
from .._results.monitor import Monitor
from ._drawing import GUIDE, LIMIT, axes, caption, cross_at_zero, label, percent
from ._inputs import (
    component_index,
    component_indices,
    component_pair,
    component_title,
    find,
    model_of,
    on_host,
    row_names,
    rows_of,
    variables_of,
)
from ._naming import name_points, worst_rows
from ._points import Group, points, read_color
from ._row_axis import row_axis
from ._targets import read_targets


def scores(
    model: Any,
    X: Any,
    components: int | Sequence[int] | None = None,
    *,
    color: Any = None,
    confidence: float | None = None,
    class_ellipses: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Two X scores with a T2 ellipse, or one along the rows. The worst rows outside are named.

    The limit is a monitor's own, or else the textbook one at `confidence`, by default 95%.
    `color` gives each row a class or a number. `class_ellipses`, the default for a classifier,
    draws round each class the region that holds that share of a normal distribution.
    """
    fitted, monitor = model_of(model), find(model, Monitor)
    if components is None:
        components = (1, 2) if fitted.n_effective > 1 else 1
    chosen = component_indices(components, fitted)
    if len(chosen) not in (1, 2) or len(set(chosen)) < len(chosen):
        raise ValueError(f"components must be one number or two different ones, not {components}.")
    monitor = monitor if confidence is None else None
    if monitor:
        level, limit = float(monitor.confidence), float(monitor.t2_limit)
        limit_name = f"the monitor's {percent(level)} T² limit"
    else:
        level = float(read_confidence(0.95 if confidence is None else confidence, np.dtype(float)))
        limit = textbook_t2_limit(max(int(fitted.n_samples), len(chosen) + 1), len(chosen), level)
        limit_name = f"{percent(level)} T² limit"
    rows, mixing = _scores_of(fitted, X), score_mixing(fitted)[:, chosen]
    values, colouring = np.asarray(rows.values)[:, chosen], read_color(color, rows, model)
    shape = limit * mixing.T @ mixing

    ax, titles = axes(ax), [component_title(fitted, index) for index in chosen]
    ax.axhline(0, **GUIDE)
    if len(chosen) == 1:
        xy = np.column_stack([row_axis(ax, rows.index, len(values)), values])
        for sign in (-1, 1):
            ax.axhline(sign * shape.item() ** 0.5, **LIMIT)
        label(ax, None, titles[0])
    else:
        xy = values
        ax.plot(*_ellipse(shape).T, **LIMIT)
        ax.axvline(0, **GUIDE)
        if find(model, Classifier) if class_ellipses is None else class_ellipses:
            for group in colouring.classes:
                _class_ellipse(ax, xy, group, level)
        label(ax, *titles)
    points(ax, xy, colouring)
    caption(ax, f"Dashed: {limit_name}")
    if monitor:  # Its limit is for all the scores, so a row inside the ellipse may be over it.
        excess = on_host(fitted.t2(X)).ravel() / (limit or np.inf)
    else:
        excess = (values @ np.linalg.pinv(shape) * values).sum(axis=1)
    name_points(ax, xy, worst_rows(excess), row_names(rows.index, len(xy)))
    ax.margins(0.1)
    return ax


def xy_scores(
    model: Any, X: Any, Y: Any, component: int = 1, *, color: Any = None, ax: Axes | None = None
) -> Axes:
    """One component's Y scores against its X scores: the inner relation, which should be a line.

    An orthogonal component has no Y score. It is drawn against the first, and should show no trend.
    """
    fitted = model_of(model)
    index = component_index(component, fitted.n_components)
    y_index = index if index < fitted.n_predictive else 0
    rows = _scores_of(fitted, X)
    x_scores, colouring = np.asarray(rows.values), read_color(color, rows, model)
    y_scores = _y_scores(fitted, read_targets(model, Y, rows), x_scores)
    t, u = x_scores[:, index], y_scores[:, y_index]
    ax = axes(ax)
    points(ax, np.column_stack([t, u]), colouring)
    if spread := np.sum(t * t, where=~np.isnan(u)):
        ax.axline((0, 0), slope=np.nansum(t * u) / spread, **GUIDE)
    return label(ax, component_title(fitted, index, "X score"), f"Y score {y_index + 1}")


def biplot(
    model: Any,
    X: Any,
    components: Sequence[int] = (1, 2),
    *,
    color: Any = None,
    top: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Two X scores, with the `top` longest loadings as named rays, stretched to fit."""
    fitted = model_of(model)
    chosen, rows = component_pair(components, fitted), _scores_of(fitted, X)
    xy, colouring = np.asarray(rows.values)[:, chosen], read_color(color, rows, model)
    variables, loadings = variables_of(fitted), np.asarray(fitted.x_loadings)[:, chosen]
    reach = np.abs(xy).max(axis=0)
    shown = variables.strongest(np.hypot(*loadings.T), top)
    relative = np.abs(loadings[shown]) / np.where(reach > 0, reach, 1)
    stretch = float(f"{1 / (relative.max(initial=0) or 1):.2g}")
    tips, names = stretch * loadings[shown], [variables.names[int(j)] for j in shown]

    ax = axes(ax)
    cross_at_zero(ax)
    rays = [
        ax.plot([0, x], [0, y], "-o", color="0.2", lw=0.8, ms=3, markevery=[1]) for x, y in tips
    ]
    points(ax, xy, colouring, {f"Loadings times {stretch:g}": ray[0] for ray in rays[:1]})
    name_points(ax, np.vstack([tips, xy]), range(len(tips)), names)
    ax.margins(0.15)
    return label(ax, *(component_title(fitted, index) for index in chosen))


def score_mixing(model: PLSModel) -> Float[np.ndarray, "a a"]:
    """The scores shown, as mixtures of the nested, orthogonal ones scaled to unit variance."""
    nested = model.estimates.x.side
    if isinstance(model.method, OPLS) or model.method.symmetric:
        mixing = np.asarray(nested.loadings).T @ np.asarray(model.x_rotations)
        return mixing * np.asarray(nested.score_sd)[:, None]
    return np.diag(np.asarray(nested.score_sd))


def _scores_of(model: PLSModel, X: Any) -> Table:
    return rows_of(X, model.transform(X), model.n_components)


def _ellipse(shape: Float[np.ndarray, "2 2"]) -> Float[np.ndarray, "m 2"]:
    """The points x with x' inverse(shape) x = 1."""
    variances, directions = np.linalg.eigh(shape)
    angles = np.linspace(0, 2 * np.pi, 200)
    return ((directions * np.sqrt(variances.clip(0))) @ [np.cos(angles), np.sin(angles)]).T


def _class_ellipse(ax: Axes, xy: Float[np.ndarray, "n 2"], group: Group, level: float) -> None:
    members = xy[group.members]
    if len(members) > 2:
        chi_square = -2 * np.log1p(-level)  # Its quantile, for 2 degrees of freedom.
        outline = members.mean(axis=0) + _ellipse(chi_square * np.cov(members.T))
        ax.fill(*outline.T, color=group.style["color"], alpha=0.13, zorder=0.6)


def _y_scores(
    model: PLSModel, targets: Float[np.ndarray, "n q"], x_scores: Float[np.ndarray, "n a"]
) -> Float[np.ndarray, "n a"]:
    """For a regression, Y is first deflated by the earlier X scores, as in NIPALS."""
    if model.method.symmetric:
        return on_host(model.transform_y(targets))
    y = (targets - np.asarray(model.y_mean)) / np.asarray(model.y_scale)
    loadings = np.asarray(model.y_loadings)
    overlap = loadings.T @ loadings
    lengths = np.where(overlap.diagonal() > 0, overlap.diagonal(), 1)
    return (y @ loadings - x_scores @ np.triu(overlap, 1)) / lengths
