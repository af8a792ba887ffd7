"""What a search over options or over variables found."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import FuncFormatter, NullFormatter

from .._results.search_result import FeatureSelection, Tuning
from ._drawing import AS_TYPED, axes, count_ticks, label, legend, shortened, size_in_points
from ._inputs import model_of, on_host, require
from ._naming import read_top
from ._profiles import arrange, lay_out

_MOST_LINES = 3
_LINE_PITCH = 9.5  # Points, for text of size 8.
_CHOSEN = "C1"


def tuning(result: Any, *, top: int | None = None, ax: Axes | None = None) -> Axes:
    """The inner loss of the best candidates at each count. The choice has a star.

    A dot marks each candidate's lowest loss, whose value ends its row. By default as many
    candidates are shown as fit.
    """
    search = require(result, Tuning, "tune")
    loss, ax = np.asarray(search.compared_loss), axes(ax)
    width, height = size_in_points(ax)
    ranking = np.argsort(loss.min(axis=1), stable=True)
    most = int(height / _LINE_PITCH / 1.5) if top is None else read_top(top)
    shown = [search.index, *ranking[ranking != search.index].tolist()][: max(most, 1)]
    names = _candidate_names(search, shown, letters=max(int(width / 8), 20))
    lines = max(name.count("\n") + 1 for name in names)
    if top is None:
        shown = shown[: max(int(height / _LINE_PITCH / (lines + 0.5)), 1)]

    table, rows = loss[shown], np.arange(len(shown))
    # Good candidates differ by little, next to the loss of predicting the mean.
    norm = LogNorm() if table.min() > 0 and table.max() > 10 * table.min() else None
    image = ax.imshow(table, cmap="viridis_r", norm=norm, aspect="auto", interpolation="nearest")
    bar = ax.figure.colorbar(image, ax=ax, format=FuncFormatter(lambda value, _: f"{value:.3g}"))
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    bar.set_label("Inner loss, which is optimistic")
    ax.scatter(table.argmin(axis=1), rows, 12, "black")
    ax.scatter(search.n_components, 0, 160, "white", marker="*", edgecolors="black")
    size = min(8, 0.75 * height / len(shown) / lines)
    for row, lowest in enumerate(table.min(axis=1)):
        place: dict[str, Any] = {
            "transform": ax.get_yaxis_transform(),
            "ha": "right",
            "va": "center",
        }
        ax.text(0.99, row, f"{lowest:#.3g}", size=size, **place)
    ax.set_xlim(-0.5, 1.25 * table.shape[1] - 0.5)  # Room for those values.
    ax.set_yticks(rows, names[: len(shown)], size=size, **AS_TYPED)
    count_ticks(ax)
    ax.set_xticks([count for count in ax.get_xticks() if 0 <= count < table.shape[1]])
    note = f"\nBest {len(shown)} of {len(loss):,} candidates" if len(shown) < len(loss) else ""
    return label(ax, f"Components{note}", None)


def selected_features(
    result: Any, X: Any = None, *, top: int | None = None, ax: Axes | None = None
) -> Axes:
    """The chosen wavelengths over the mean spectrum, and how often the outer folds chose each.

    The spectrum is that after the steps: the mean of X, or by default what the model subtracts.
    Variables without an order are bars of that frequency.
    """
    search, model = require(result, FeatureSelection, "select_features"), model_of(result)
    mask = np.asarray(search.mask)
    rows = model.x_mean if X is None else model.preprocess(X)
    mean = np.nanmean(np.atleast_2d(on_host(rows)), axis=0)
    frequency = np.asarray(mask if search.frequency is None else search.frequency, float)
    title = "Chosen" if search.frequency is None else "Share of outer folds that chose it"
    profile = lay_out(ax, arrange(search.x_names, mean), frequency + 1e-6 * mask, top)
    ax, none = profile.ax, np.zeros(len(mask))
    names = [f"Chosen: {mask.sum():,} of {len(mask):,}"]
    if not profile.is_line:
        handles = [profile.layer(none, frequency * mask, _CHOSEN)]
        handles.append(profile.layer(none, frequency * ~mask, "0.7"))
        legend(ax, handles, ["Chosen", "Left out"], beside=True)
        return profile.titled(title, (0, 1))

    places = profile.places
    edges = np.concatenate([places[:1], (places[1:] + places[:-1]) / 2, places[-1:]])
    runs = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    # An edge keeps a single wavelength visible.
    spans = [ax.axvspan(*edges[run], color=_CHOSEN, alpha=0.25, linewidth=0.5) for run in runs]
    handles = [*spans[:1], profile.line(mean, "C0")]
    names.append("Mean")
    if search.frequency is not None:
        twin = ax.twinx()
        handles += twin.step(places, frequency, where="mid", color="0.35", linewidth=0.8)
        names.append("Frequency")
        twin.set(ylim=(0, 1.2), yticks=np.linspace(0, 1, 6), ylabel=title)
    low, high = mean.min(), mean.max()
    legend(ax, handles, names, loc="upper center", ncols=3)
    return profile.titled("Mean of X", (low - (high - low) / 20, high + (high - low) / 5))


def _candidate_names(search: Tuning, numbers: list[int], letters: int) -> list[str]:
    """The options that differ between candidates, wrapped."""
    varying = [name for name, values in search.grid.values.items() if len(values) > 1]
    options = {name: search._described(name, numbers) for name in varying or search.grid.values}
    texts = (
        ", ".join(f"{n}={cells[k]}" for n, cells in options.items()) for k in range(len(numbers))
    )
    most = (letters - 8) * _MOST_LINES
    return ["\n".join(textwrap.wrap(shortened(text, most), letters)) for text in texts]
