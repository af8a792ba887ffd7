"""Predictions and their errors, one point for each row."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes

from .._backend.medians import SD_PER_MAD
from .._inputs.tables import Table
from .._results.class_cv_result import ClassCVResult
from .._results.cv_result import CVResult
from .._results.monitor import Monitor
from ._drawing import AS_TYPED, GUIDE, LIMIT, axes, caption, label, shortened, shortened_apart
from ._held_out import held_out_of
from ._inputs import find, model_of, on_host, row_names, rows_of, target_index
from ._naming import name_points, worst_rows
from ._points import points, read_color
from ._targets import class_names, read_targets

_OUTLYING = 3  # Standard deviations.


class Predictions(NamedTuple):
    """One target's."""

    name: str
    rows: Table
    observed: Float[np.ndarray, " n"]
    predicted: Float[np.ndarray, " n"]
    title: str
    error: str
    """The overall error, as a caption."""
    levels: list[str] | None = None
    """For a class, what 0 and 1 stand for."""
    bounds: Float[np.ndarray, "2 n"] | None = None


def observed_vs_predicted(
    source: Any,
    X: Any = None,
    Y: Any = None,
    target: int | str = 0,
    *,
    color: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """One target against its predictions. A class is 1 for its members, and 0 for the rest.

    With X and Y it shows a model's predictions, and a monitor's intervals. Without them it shows
    the held-out predictions of a selection or of nested cross-validation.
    """
    shown = read_predictions(source, X, Y, target)
    xy = np.column_stack([shown.predicted, shown.observed])
    colouring, ax = read_color(color, shown.rows), axes(ax)
    if shown.bounds is not None:
        ax.vlines(shown.predicted, *shown.bounds, color="0.82", zorder=0.4)
    points(ax, xy, colouring)
    centre = float(np.nanmean(shown.observed))
    ax.axline((centre, centre), slope=1, **GUIDE)
    caption(ax, shown.error)
    if shown.levels:
        ax.set_yticks([0, 1], shortened_apart(shown.levels, 24), **AS_TYPED)
        ax.set_ylim(-0.3, 1.3)
    else:
        _name_outliers(ax, xy, shown)
        ax.margins(y=0.12)
    ax.locator_params("x", nbins=5)
    return label(ax, shown.title, "Observed class" if shown.levels else f"Observed {shown.name}")


def residuals(
    source: Any,
    X: Any = None,
    Y: Any = None,
    target: int | str = 0,
    *,
    color: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Observed less predicted, against predicted. Rows past 3 robust deviations are named.

    It takes what `observed_vs_predicted` takes.
    """
    shown = read_predictions(source, X, Y, target)
    xy = np.column_stack([shown.predicted, shown.observed - shown.predicted])
    colouring, ax = read_color(color, shown.rows), axes(ax)
    ax.axhline(0, **GUIDE)
    guides = {}
    if not shown.levels:  # The errors of a class indicator are far from normal.
        line, _ = (ax.axhline(sign * _error_limit(shown), **LIMIT) for sign in (-1, 1))
        guides[f"±{_OUTLYING} robust SD"] = line
        _name_outliers(ax, xy, shown)
    points(ax, xy, colouring, guides)
    ax.margins(y=0.2)
    ax.locator_params("x", nbins=5)
    return label(ax, shown.title, f"Residual of {shown.name}")


def read_predictions(source: Any, X: Any, Y: Any, target: int | str) -> Predictions:
    if isinstance(source, Predictions):
        return source
    if (X is None) != (Y is None):
        raise TypeError("Pass both X and Y, or neither.")
    return _held_out(source, target) if X is None else _of_rows(source, X, Y, target)


def _of_rows(source: Any, X: Any, Y: Any, target: int | str) -> Predictions:
    model = model_of(source)
    index, q = target_index(target, model.y_names), len(model.y_names)
    rows, name = rows_of(X, model.predict(X), q), shortened(model.y_names[index], 24)
    observed, predicted = read_targets(source, Y, rows)[:, index], np.asarray(rows.values)[:, index]
    bounds = None
    if monitor := find(source, Monitor):
        bounds = np.stack([on_host(end).reshape(-1, q) for end in monitor.predict_interval(X)])
        bounds = bounds[..., index]
    error = f"RMSE {np.sqrt(np.nanmean((observed - predicted) ** 2)):.3g}"
    levels = _levels(class_names(source, Y), index)
    return Predictions(name, rows, observed, predicted, f"Predicted {name}", error, levels, bounds)


def _held_out(source: Any, target: int | str) -> Predictions:
    if (found := held_out_of(source)) is None:
        advice = "Use select_n_components, or pass" if isinstance(source, CVResult) else "Pass"
        raise TypeError(
            f"{type(source).__name__} has no held-out predictions at one component count. "
            f"{advice} a model with X and Y."
        )
    cv, count, title = found
    predicted, rmsecv = cv.predictions[count], cv.rmsecv[count]
    index, observed = target_index(target, cv.y_names), np.asarray(cv.y)
    name, error = shortened(cv.y_names[index], 24), f"RMSECV {rmsecv[index]:.3g}"
    title = f"{title} prediction of {name}"
    if (repeats := float(cv._n_repeats(observed.dtype))) > 1:
        error = f"{error} over {repeats:.3g} repeats\nPoints: first repeat"
    levels = _levels(cv.classes.tolist() if isinstance(cv, ClassCVResult) else None, index)
    predicted = np.reshape(predicted, observed.shape)[:, index]
    rows = Table("the result", observed)
    return Predictions(name, rows, observed[:, index], predicted, title, error, levels)


def _levels(classes: list[Any] | None, index: int) -> list[str] | None:
    if classes is None:
        return None
    return [str(name) for name in (classes if len(classes) == 2 else ["others", classes[index]])]


def _error_limit(shown: Predictions) -> float:
    """From the median, so that outliers do not hide each other."""
    return _OUTLYING * SD_PER_MAD * float(np.nanmedian(abs(shown.observed - shown.predicted)))


def _name_outliers(ax: Axes, xy: Float[np.ndarray, "n 2"], shown: Predictions) -> None:
    excess = abs(shown.observed - shown.predicted) / (_error_limit(shown) or np.inf)
    index = shown.rows.index
    # A result keeps no index, and a bare position could be taken for one of its labels.
    prefix = "row " if index is None else ""
    names = [prefix + name for name in row_names(index, len(xy))]
    name_points(ax, xy, worst_rows(excess), names)
