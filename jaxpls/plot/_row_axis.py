"""The rows along the horizontal axis, on a data frame's own index."""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib import dates
from matplotlib.axes import Axes

from ._drawing import count_ticks, label, name_ticks, shortened, shortened_apart
from ._inputs import row_names

_MOST_TICKS = 8


def row_axis(ax: Axes, index: Any, n_rows: int) -> Float[np.ndarray, " n"]:
    """Label the axis, and return where each row goes. Times and numbers in order are places."""
    places = np.arange(n_rows, dtype=float)
    title = None if index is None else index.name
    label(ax, "Row" if title is None else shortened(str(title)), None)
    if index is None:
        count_ticks(ax)
    elif index.inferred_type in ("datetime64", "datetime", "date") and not index.hasnans:
        zone = getattr(index, "tz", None)
        locator = dates.AutoDateLocator(zone, minticks=3, maxticks=6)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))
        label(ax, "Time" if title is None else None, None)
        return np.asarray(dates.date2num(list(index)), float)
    elif index.inferred_type in ("integer", "floating") and index.is_monotonic_increasing:
        if index.inferred_type == "integer":
            count_ticks(ax)
        return np.asarray(index, float)
    else:
        step = -(-n_rows // _MOST_TICKS)
        names = row_names(index, n_rows)[::step]
        name_ticks(ax, places[::step], shortened_apart(names, 16))
    return places
