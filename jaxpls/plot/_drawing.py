"""What the plots share. Users' text is always drawn as typed, never as mathematics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

MOST_BARS = 30
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "zorder": 0.5}
LIMIT: dict[str, Any] = {"color": "C3", "linewidth": 1, "linestyle": "--"}


def axes(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def label(ax: Axes, x: str | None, y: str, title: str | None = None) -> Axes:
    if x is not None:
        ax.set_xlabel(x, **AS_TYPED)
    ax.set_ylabel(y, **AS_TYPED)
    if title is not None:
        ax.set_title(title, **AS_TYPED)
    return ax


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], **style: Any) -> None:
    # The names go in afterwards, as matplotlib would drop one that starts with an underscore.
    box = ax.legend(handles, ["-"] * len(names), fontsize="small", **style)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **AS_TYPED)


def component_legend(ax: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Beside the axes, as bars and spectra leave no free corner."""
    legend(
        ax, handles, names, title="Comp.", loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )


def count_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def variable_axis(ax: Axes, names: Sequence[str]) -> Float[np.ndarray, " p"]:
    """Label the horizontal axis with variables, and return where each one goes."""
    positions = np.arange(len(names), dtype=float)
    if len(names) > MOST_BARS:
        if (numbers := _ordered_numbers(names)) is not None:
            return numbers
        if list(names) == [f"{names[0][:1]}{number}" for number in range(len(names))]:
            ax.set_xlabel("Column")
            return positions
    if len(names) < 3:  # Keeps a lone bar from filling the axes.
        ax.set_xlim(-1, len(names))
    step = 1 if len(names) <= MOST_BARS else -(-len(names) // 12)
    shown = list(names[::step])
    slant: dict[str, Any] = {}
    if len(shown) * (max(map(len, shown)) + 1) > 40:
        slant = {"rotation": 90 if len(shown) > 15 else 45, "rotation_mode": "anchor"}
        slant |= {"ha": "right", "va": "center" if len(shown) > 15 else "top"}
    ax.set_xticks(positions[::step], shown, **slant, **AS_TYPED)
    return positions


def profiles(
    ax: Axes,
    names: Sequence[str],
    series: Float[np.ndarray, "k p"],
    bounds: tuple[Float[np.ndarray, "k p"], Float[np.ndarray, "k p"]] | None = None,
) -> list[Any]:
    """One value a variable: bars for a few, lines for spectra. Returns a handle for each series."""
    positions, handles, width = variable_axis(ax, names), [], 0.8 / max(len(series), 1)
    for number, values in enumerate(series):
        colour, ends = f"C{number}", [side[number] for side in bounds or ()]
        if len(names) > MOST_BARS:
            handles += ax.plot(positions, values, color=colour, linewidth=1)
            if ends:
                ax.fill_between(positions, *ends, color=colour, alpha=0.25, linewidth=0)
        else:
            centres = positions + (number - (len(series) - 1) / 2) * width
            handles.append(ax.bar(centres, values, width, color=colour))
            if ends:
                ax.vlines(centres, *ends, color="0.15", linewidth=1.2)
    ax.axhline(0, **GUIDE)
    return handles


def points(ax: Axes, x: np.ndarray, y: np.ndarray, color: Any) -> None:
    """A scatter plot. `color` gives each row a class, shown in a legend, or a number."""
    style: dict[str, Any] = {"s": 22 if len(x) <= 500 else 5, "alpha": 0.8, "linewidths": 0}
    if color is None:
        ax.scatter(x, y, **style)
        return
    values = np.asarray(color).ravel()
    if len(values) != len(x):
        raise ValueError(f"color has {len(values)} values, but there are {len(x)} rows.")
    classes = np.unique(values.astype(str) if values.dtype == object else values)
    if values.dtype.kind in "fiu" and len(classes) > 10:
        bar = ax.figure.colorbar(ax.scatter(x, y, c=values, **style), ax=ax)
        bar.set_label(str(getattr(color, "name", None) or ""), **AS_TYPED)
        return
    members = [values.astype(classes.dtype) == name for name in classes]
    handles = [ax.scatter(x[rows], y[rows], **style) for rows in members]
    legend(ax, handles, [str(name) for name in classes])


def _ordered_numbers(names: Sequence[str]) -> Float[np.ndarray, " p"] | None:
    """The names as positions, if they are wavelengths or the like."""
    try:
        numbers = np.array(names, float)
    except ValueError:
        return None
    steps = np.diff(numbers)
    return numbers if (steps > 0).all() or (steps < 0).all() else None
