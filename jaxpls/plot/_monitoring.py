"""Rows against their limits. The worst of those over a limit are named."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from .._inputs.tables import Table
from .._results.monitor import Monitor
from .._results.outliers import Outliers
from ._drawing import LIMIT, axes, label, legend, percent
from ._inputs import require, require_single, row_names, rows_of
from ._naming import name_points, worst_rows
from ._points import by_class, points, read_color
from ._row_axis import row_axis

_TITLES = {"t2": "Hotelling's T²", "spe": "SPE"}
_CAUSES = ["Within limits", "T²", "SPE", "T², SPE", "Y", "T², Y", "SPE, Y", "T², SPE, Y"]
_LOG_BEYOND = 30  # Times the limit. On a linear scale the ordinary rows would be one dot.
_MOST_MARKED = 200


def t2_vs_spe(monitor: Monitor, X: Any, *, color: Any = None, ax: Axes | None = None) -> Axes:
    """Each row's SPE against its T2, with the monitor's limits."""
    monitor, rows, limits = _check(monitor, X)
    xy, colouring = np.asarray(rows.values), read_color(color, rows)
    ax = axes(ax)
    guides = {f"{percent(monitor.confidence)} limits": _limit_lines(ax, xy, limits)}
    points(ax, xy, colouring, guides)
    name_points(ax, xy, worst_rows(_excess(xy, limits)), row_names(rows.index, len(xy)))
    return label(ax, _TITLES["t2"], _TITLES["spe"])


def control_chart(
    monitor: Monitor, X: Any, statistic: Literal["t2", "spe"] = "spe", *, ax: Axes | None = None
) -> Axes:
    """SPE or T2 from row to row, on a data frame's own index, with the monitor's limit."""
    if statistic not in _TITLES:
        raise ValueError(f'statistic must be "t2" or "spe", not {statistic!r}.')
    monitor, rows, limits = _check(monitor, X)
    column = list(_TITLES).index(statistic)
    values, limit = np.asarray(rows.values)[:, column], limits[column]
    ax = axes(ax)
    xy = np.column_stack([row_axis(ax, rows.index, len(values)), values])
    in_order = xy[np.argsort(xy[:, 0], stable=True)]
    ax.plot(*in_order.T, marker="." if len(xy) <= _MOST_MARKED else None, linewidth=0.8)
    line = ax.axhline(limit, **LIMIT)
    ax.scatter(*xy[values > limit].T, color="C3", s=18, zorder=3)
    _fit_scale(ax, "y", values, limit)
    ax.margins(y=0.15)
    legend(ax, [line], [f"{percent(monitor.confidence)} limit"])
    excess = _excess(values[:, None], limits[[column]])
    name_points(ax, xy, worst_rows(excess), row_names(rows.index, len(xy)))
    return label(ax, None, _TITLES[statistic])


def outliers(result: Outliers, *, ax: Axes | None = None) -> Axes:
    """Each training row's error in Y against its distance in X, both as multiples of their limits.

    The distance is the larger of T2 and SPE, and the error is that of the worst target.
    Classes have no limit in Y, so for them it shows SPE against T2.
    """
    result = require(result, Outliers, "find_outliers")
    distances = np.column_stack([result.t2, result.spe])
    errors = np.abs(np.asarray(result.y_residual)).reshape(len(distances), -1)
    limits = np.array([result.t2_limit, result.spe_limit], float)
    if np.isinf(result.y_limit).all():
        xy, titles = distances, list(_TITLES.values())
    else:
        of_y = _excess(np.nan_to_num(errors), np.ravel(result.y_limit))
        xy, limits = np.column_stack([_excess(distances, limits), of_y]), np.ones(2)
        titles = ["T² or SPE, over its limit", "Held-out Y residual, over its limit"]
    in_y = np.asarray(result.y_flagged).reshape(errors.shape).any(axis=1)
    causes = np.asarray(result.t2_flagged) + 2 * np.asarray(result.spe_flagged) + 4 * in_y
    ax = axes(ax)
    _limit_lines(ax, xy, limits)
    points(ax, xy, by_class(_CAUSES, causes))
    name_points(ax, xy, worst_rows(_excess(xy, limits)), row_names(result.index, len(xy)))
    return label(ax, *titles)


def _check(source: Any, X: Any) -> tuple[Monitor, Table, np.ndarray]:
    """The monitor, each row's T2 and SPE, and their limits."""
    monitor = require(source, Monitor, "calibrate")
    require_single(monitor, np.ndim(monitor.t2_limit) > 0)
    check = monitor.check(X)
    rows = rows_of(X, np.column_stack([check.t2.tolist(), check.spe.tolist()]), 2)
    return monitor, rows, np.array([monitor.t2_limit, monitor.spe_limit], float)


def _excess(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return (values / np.where(limits > 0, limits, 1)).max(axis=1)


def _limit_lines(ax: Axes, xy: np.ndarray, limits: np.ndarray) -> Any:
    ax.axvline(limits[0], **LIMIT)
    line = ax.axhline(limits[1], **LIMIT)
    for axis, values, limit in zip("xy", xy.T, limits, strict=True):
        _fit_scale(ax, axis, values, limit)
    ax.margins(0.12)
    return line


def _fit_scale(ax: Axes, axis: str, values: np.ndarray, limit: float) -> None:
    is_x = axis == "x"
    if limit > 0 and (values > _LOG_BEYOND * limit).any():
        # Linear up to the limit, so that a row at zero is still drawn.
        decade = 10 ** np.floor(np.log10(limit))
        (ax.set_xscale if is_x else ax.set_yscale)("symlog", linthresh=decade)
    ax.update_datalim([(0, 0), (limit, limit)], updatex=is_x, updatey=not is_x)
