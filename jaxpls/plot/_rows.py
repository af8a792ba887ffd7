"""Plots with one point for each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._inputs.arguments import read_confidence
from .._inputs.tables import read_table
from .._results.cv_result import CVResult, Selection
from .._results.limits import textbook_t2_limit
from .._results.model import PLSModel
from .._results.monitor import Monitor
from .._results.nested_result import NestedCVResult
from ._drawing import AS_TYPED, GUIDE, LIMIT, axes, count_ticks, label, legend, points
from ._inputs import (
    component_index,
    model_of,
    on_host,
    require_kind,
    require_single,
    row_labels,
    target_index,
)

_MOST_LABELS = 10


def scores(
    model: Any,
    X: Any,
    components: int | Sequence[int] | None = None,
    *,
    color: Any = None,
    confidence: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Two X scores, with their textbook T2 ellipse. One score is drawn against the row number.

    `color` gives each row a class or a number.
    """
    model, level = model_of(model), float(read_confidence(confidence, np.dtype(float)))
    if components is None:
        components = (1, 2) if model.n_effective > 1 else 1
    chosen = [component_index(number, model.n_components) for number in np.ravel(components)]
    if len(chosen) not in (1, 2) or len(set(chosen)) < len(chosen):
        raise ValueError(f"components must be one number or two different ones, not {components}.")
    values = on_host(model.transform(X)).reshape(-1, model.n_components)[:, chosen]
    variances, directions = np.linalg.eigh(_score_covariance(model, chosen))
    n = max(int(model.n_samples), len(chosen) + 1)
    radii = np.sqrt(variances.clip(0) * textbook_t2_limit(n, len(chosen), level))

    ax, titles = axes(ax), [f"Score {index + 1}" for index in chosen]
    ax.axhline(0, **GUIDE)
    if len(chosen) == 1:
        points(ax, np.arange(len(values)), values[:, 0], color)
        for limit in (-radii[0], radii[0]):
            ax.axhline(limit, **LIMIT)
        count_ticks(ax)
        return label(ax, "Row", titles[0])
    points(ax, values[:, 0], values[:, 1], color)
    angles = np.linspace(0, 2 * np.pi, 200)
    ax.plot(*(directions * radii) @ [np.cos(angles), np.sin(angles)], **LIMIT)
    ax.axvline(0, **GUIDE)
    return label(ax, *titles)


def xy_scores(
    model: Any, X: Any, Y: Any, component: int = 1, *, color: Any = None, ax: Axes | None = None
) -> Axes:
    """One component's Y scores against its X scores: the inner relation, which should be a line."""
    model = model_of(model)
    index = component_index(component, model.n_components)
    x_scores, y_scores = (
        on_host(values).reshape(-1, model.n_components) for values in _paired_scores(model, X, Y)
    )
    _require_same_length(x_scores, y_scores)
    t, u = x_scores[:, index], y_scores[:, index]
    ax = axes(ax)
    points(ax, t, u, color)
    if spread := np.sum(t * t, where=~np.isnan(u)):
        ax.axline((0, 0), slope=np.nansum(t * u) / spread, **GUIDE)
    return label(ax, f"X score {component}", f"Y score {component}")


def observed_vs_predicted(
    source: Any,
    X: Any = None,
    Y: Any = None,
    target: int | str = 0,
    *,
    color: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """One target against its predictions.

    With X and Y it shows a model's predictions, and a monitor's intervals. Without them it shows
    the held-out predictions of a selection or of nested cross-validation.
    """
    if (X is None) != (Y is None):
        raise TypeError("Pass both X and Y, or neither.")
    if X is None:
        names, observed, predicted = _held_out(source)
    else:
        model = model_of(source)
        names, observed = model.y_names, _targets(model, Y)
        predicted = on_host(model.predict(X))
    index = target_index(target, names)
    observed, predicted = (np.reshape(a, (-1, len(names)))[:, index] for a in (observed, predicted))
    _require_same_length(predicted, observed)

    ax = axes(ax)
    if isinstance(source, Monitor):
        lower, upper = (on_host(end).reshape(-1, len(names)) for end in source.predict_interval(X))
        ax.vlines(predicted, lower[:, index], upper[:, index], color="0.82", zorder=0.4)
    points(ax, predicted, observed, color)
    centre = float(np.nanmean(observed))
    ax.axline((centre, centre), slope=1, **GUIDE)
    rmse = np.sqrt(np.nanmean((observed - predicted) ** 2))
    ax.text(0.97, 0.03, f"RMSE {rmse:.3g}", ha="right", va="bottom", transform=ax.transAxes)
    kind = "Held-out prediction of" if X is None else "Predicted"
    return label(ax, f"{kind} {names[index]}", f"Observed {names[index]}")


def t2_vs_spe(monitor: Monitor, X: Any, *, color: Any = None, ax: Axes | None = None) -> Axes:
    """Each row's SPE against its T2, with the monitor's limits. The worst rows are named."""
    require_kind(monitor, Monitor, "calibrate")
    require_single(monitor, np.ndim(monitor.t2_limit) > 0)
    check = monitor.check(X)
    t2, spe = (np.atleast_1d(on_host(values)) for values in (check.t2, check.spe))
    t2_limit, spe_limit = float(monitor.t2_limit), float(monitor.spe_limit)
    ax = axes(ax)
    points(ax, t2, spe, color)
    ax.axvline(t2_limit, **LIMIT)
    line = ax.axhline(spe_limit, **LIMIT)
    excess = np.maximum(t2 / (t2_limit or 1), spe / (spe_limit or 1))
    names = row_labels(X, len(t2))
    for row in np.argsort(-excess)[: min(np.sum(excess > 1), _MOST_LABELS)]:
        beside: dict[str, Any] = {"xytext": (3, 3), "textcoords": "offset points", "size": "small"}
        ax.annotate(names[row], (t2[row], spe[row]), **beside, **AS_TYPED)
    ax.update_datalim([(0, 0), (1.05 * t2_limit, 1.05 * spe_limit)])
    ax.margins(0.07)
    if color is None:
        legend(ax, [line], [f"{100 * monitor.confidence:.6g}% limits"])
    return label(ax, "Hotelling's T²", "SPE")


def _score_covariance(model: PLSModel, chosen: list[int]) -> np.ndarray:
    """Some methods present scores that are correlated mixtures of the nested, orthogonal ones."""
    nested = model.estimates.x.side
    mixing = np.asarray(nested.loadings).T @ np.asarray(model.x_rotations)[:, chosen]
    mixing = mixing * np.asarray(nested.score_sd)[:, None]
    return mixing.T @ mixing


def _paired_scores(model: PLSModel, X: Any, Y: Any) -> tuple[Any, Any]:
    """For a regression, Y is first deflated by the earlier X scores, as in NIPALS."""
    if model.method.symmetric:
        return model.transform(X), model.transform_y(Y)
    t = on_host(model.transform(X)).reshape(-1, model.n_components)
    y = (_targets(model, Y) - np.asarray(model.y_mean)) / np.asarray(model.y_scale)
    _require_same_length(t, y)
    loadings = np.asarray(model.y_loadings)
    overlap = loadings.T @ loadings
    lengths = np.where(overlap.diagonal() > 0, overlap.diagonal(), 1)
    return t, (y @ loadings - t @ np.triu(overlap, 1)) / lengths


def _targets(model: PLSModel, Y: Any) -> np.ndarray:
    values, q = np.asarray(read_table("Y", Y, model.names.y).values), len(model.y_names)
    if values.ndim > 2 or ((values.ndim == 2 or q > 1) and values.shape[-1] != q):
        raise ValueError(f"Y has shape {values.shape}, but the model has {q} target(s).")
    return values.reshape(-1, q)


def _held_out(source: Any) -> tuple[list[str], Any, Any]:
    if not isinstance(source, Selection | NestedCVResult):
        advice = "Use select_n_components, or pass" if isinstance(source, CVResult) else "Pass"
        raise TypeError(
            f"{type(source).__name__} has no held-out predictions at one component count. "
            f"{advice} a model with X and Y."
        )
    cv = source.cv
    require_single(cv, cv.y.ndim > 2)
    is_nested = isinstance(source, NestedCVResult)
    predicted = source.predictions if is_nested else cv.predictions[source.n_components]
    return cv.y_names, np.asarray(cv.y), np.asarray(predicted)


def _require_same_length(from_x: np.ndarray, from_y: np.ndarray) -> None:
    if len(from_x) != len(from_y):
        raise ValueError(f"X has {len(from_x)} rows, but Y has {len(from_y)}.")
