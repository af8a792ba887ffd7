"""What the plots share. Users' text is always drawn as typed, never as mathematics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.typing import ColorType

AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "zorder": 0.5}
LIMIT: dict[str, Any] = {"color": "C3", "linewidth": 1, "linestyle": "--"}
MOST_INSIDE = 5
"""A legend with more entries would hide the data, so it goes beside the axes."""
_LEGEND_ROWS = 21


def axes(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def size_in_points(ax: Axes) -> tuple[float, float]:
    """The width and height of the axes, before the layout makes room for their labels."""
    width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    return width, height


def shortened(text: str, most: int = 40) -> str:
    """On one line, and without its middle if it is long: names tend to differ at their ends."""
    text = text.replace("\n", " ")
    tail = most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"


def shortened_apart(names: Sequence[str], most: int = 40) -> list[str]:
    """Shorten names, but never make two look the same. What they all share goes first."""
    texts = [shortened(name, most) for name in names]
    if len(set(texts)) < len(set(names)):
        start = _shared_start(names)
        end = _shared_start([name[start:][::-1] for name in names])
        cores = ["…"[:start] + name[start : len(name) - end] + "…"[:end] for name in names]
        texts = [shortened(core, most) for core in cores]
    if len(set(texts)) < len(set(names)):
        texts = [f"{text} ({number})" for number, text in enumerate(texts, 1)]
    return texts


def _shared_start(names: Sequence[str]) -> int:
    alike = [len(set(letters)) == 1 for letters in zip(*names, strict=False)]
    return [*alike, False].index(False)


def percent(share: Any) -> str:
    return f"{100 * float(share):.6g}%"


def label(ax: Axes, x: str | None, y: str | None) -> Axes:
    if x is not None:
        ax.set_xlabel(x, **AS_TYPED)
    if y is not None:
        ax.set_ylabel(y, **AS_TYPED)
    return ax


def caption(ax: Axes, text: str) -> None:
    """In the lower right corner, which diagonals and ellipses leave free."""
    ax.text(0.98, 0.02, text, ha="right", va="bottom", size="small", transform=ax.transAxes)


def legend(
    on: Axes | Figure,
    handles: Sequence[Any],
    names: Sequence[str],
    beside: bool = False,
    **style: Any,
) -> None:
    if not handles:
        return
    if isinstance(on, Axes) and (beside or len(names) > MOST_INSIDE):
        style |= {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        style |= {"ncols": -(-len(names) // _LEGEND_ROWS), "borderaxespad": 0.2}
    # The names go in afterwards, as matplotlib would drop one that starts with an underscore.
    box = on.legend(handles, ["-"] * len(names), fontsize="small", handlelength=1.5, **style)
    for text, name in zip(box.get_texts(), shortened_apart(names), strict=True):
        text.set(text=name, **AS_TYPED)
    box.get_title().set(size="small", **AS_TYPED)


def colours(count: int) -> list[ColorType]:
    """A different colour for each of `count` series."""
    if count <= 10:
        return [f"C{number}" for number in range(count)]
    if count <= 20:  # The ten dark shades, and then their light partners.
        return [colormaps["tab20"](number) for number in np.r_[0:20:2, 1:20:2][:count]]
    return [colormaps["turbo"](share) for share in np.linspace(0, 1, count)]


def cross_at_zero(ax: Axes) -> None:
    ax.axhline(0, **GUIDE)
    ax.axvline(0, **GUIDE)


def count_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(
        MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    )


def name_ticks(ax: Axes, positions: Sequence[float] | np.ndarray, names: Sequence[str]) -> None:
    """Names along the horizontal axis, turned as far as they must be to stay apart."""
    pitch = size_in_points(ax)[0] / max(len(names), 1)
    style: dict[str, Any] = {"size": min(9, 0.85 * pitch)}
    if 6 * (max(map(len, names)) + 1) > pitch:  # A letter is about 6 points wide.
        is_upright = pitch < 16
        style |= {"rotation": 90 if is_upright else 45, "rotation_mode": "anchor", "ha": "right"}
        style |= {"va": "center" if is_upright else "top"}
    ax.set_xticks(positions, names, **style, **AS_TYPED)
