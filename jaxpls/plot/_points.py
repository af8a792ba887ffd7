"""Scatter plots whose points are coloured by a class or by a number."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from .._inputs.checks import require_same_rows
from .._inputs.schemes import label_column, read_labels
from .._inputs.tables import Table
from .._results.classifier import Classifier
from ._drawing import AS_TYPED, colours, legend, shortened
from ._inputs import find

MOST_CLASSES = 40
"""More have no legend, which would fill the figure."""
_MARKERS = "os^DvP<X>*h"


class Group(NamedTuple):
    """The rows of one class, or of none."""

    name: str
    members: Bool[np.ndarray, " n"]
    style: dict[str, Any]


class Colouring(NamedTuple):
    classes: list[Group]
    numbers: Float[np.ndarray, " n"] | None = None
    is_missing: Bool[np.ndarray, " n"] | None = None
    title: str = ""
    in_legend: bool = True
    """False where the figure has one key for all its panels."""


def read_color(color: Any, rows: Table, source: Any = None) -> Colouring:
    """Classes keep their colours when some are absent, if a classifier or categorical has all."""
    if color is None:
        return Colouring([])
    if isinstance(color, Colouring):
        return color
    values, index, is_missing = label_column(color)
    if values.shape != (len(rows.values),):
        raise ValueError(f"color has {values.size} values, but there are {len(rows.values)} rows.")
    require_same_rows(rows, Table("color", values, index=index))
    present = np.array(values[~is_missing].tolist()) if values.dtype == object else None
    known = present if present is not None and present.dtype.kind in "fiu" else values[~is_missing]
    distinct, known_codes = read_labels("color", known, Table("color", known))
    codes = np.full(len(values), -1)
    codes[~is_missing] = known_codes
    title = shortened(str(getattr(color, "name", None) or ""))
    is_categorical = str(getattr(color, "dtype", "")) == "category"
    if _are_quantities(distinct) and not is_categorical:
        return Colouring([], np.where(is_missing, np.nan, distinct[codes]), is_missing, title)
    names = [str(name) for name in distinct]
    if classifier := find(source, Classifier):
        every = classifier.classes_.names
    else:
        every = [str(name) for name in sorted(color.dtype.categories)] if is_categorical else names
    if set(names) <= set(every) and len(every) <= MOST_CLASSES:
        names, codes = every, np.array([*map(every.index, names), -1])[codes]
    return by_class(names, codes)._replace(title=title)


def by_class(names: list[str], codes: np.ndarray) -> Colouring:
    """A code of -1 is a row without a class."""
    if len(names) > MOST_CLASSES:
        return Colouring([], np.where(codes < 0, np.nan, codes), codes < 0, "Class number")
    styles = zip(names, colours(len(names)), strict=True)
    classes = [Group(name, codes == k, _look(k, colour)) for k, (name, colour) in enumerate(styles)]
    return Colouring([group for group in classes if group.members.any()], is_missing=codes < 0)


def points(
    ax: Axes,
    xy: Float[np.ndarray, "n 2"],
    colouring: Colouring | None = None,
    guides: dict[str, Any] | None = None,
) -> None:
    """Draw every row. The legend names the classes, and then the `guides`, such as limits."""
    classes, numbers, is_missing, title, in_legend = colouring or Colouring([])
    style: dict[str, Any] = {
        "s": np.clip(12000 / max(len(xy), 1), 5, 24),
        "alpha": 0.8,
        "linewidths": 0,
    }
    style["rasterized"] = len(xy) > 5000  # Keeps a PDF small.
    entries = [(g.name, ax.scatter(*xy[g.members].T, **style, **g.style)) for g in classes]
    entries = entries if in_legend else []
    if is_missing is None:
        ax.scatter(*xy.T, color="C0", **style)
    elif is_missing.any():
        hollow = style | {"facecolors": "none", "edgecolors": "0.4", "linewidths": 0.8}
        entries.append(("missing", ax.scatter(*xy[is_missing].T, **hollow)))
    if numbers is not None:
        known = ~np.isnan(numbers)
        bar = ax.figure.colorbar(ax.scatter(*xy[known].T, c=numbers[known], **style), ax=ax)
        bar.set_label(title, **AS_TYPED)
    entries += (guides or {}).items()
    names, handles = [name for name, _ in entries], [handle for _, handle in entries]
    legend(ax, handles, names, title=title if classes else None)


def _look(number: int, colour: ColorType) -> dict[str, Any]:
    """Shapes differ as well as colours, for print in grey and for readers who confuse colours."""
    return {"color": colour, "marker": _MARKERS[number % len(_MARKERS)]}


def _are_quantities(distinct: np.ndarray) -> bool:
    if distinct.dtype.kind not in "fiu":
        return False
    return len(distinct) > (10 if (distinct != distinct.round()).any() else 20)
