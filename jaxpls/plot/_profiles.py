"""One value for each variable: lines if they have an order, and otherwise named bars."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import ColorType
from numpy.lib.stride_tricks import sliding_window_view

from ._drawing import (
    AS_TYPED,
    GUIDE,
    axes,
    colours,
    name_ticks,
    shortened,
    shortened_apart,
    size_in_points,
)
from ._naming import read_top

_MOST_BARS = 30
_MOST_PEAKS = 40
_DEFAULT_TOP = 20
_LONGEST_BELOW = 14  # Letters. Longer names go beside bars that lie down.
_LEAST_PITCH, _GOOD_PITCH = 8.0, 11.5  # Points from one name to the next.
_SMOOTH = 0.8  # Unrelated neighbours correlate by 1 / sqrt(p), which is 0.18 at most.
_NUMBERED = re.compile(r"(.*?)((?:^-)?\d+(?:\.\d+)?)(\D*|\s*cm\^?-1)")


class Variables(NamedTuple):
    names: Sequence[str]
    positions: Float[np.ndarray, " p"] | None = None
    """Their wavelengths or the like, if they have an order."""
    unit: str = ""

    def strongest(
        self, strength: Float[np.ndarray, " p"], top: int | None
    ) -> Int[np.ndarray, " k"]:
        """The variables most worth naming. Of a spectrum, those are the peaks."""
        if top is None:
            are_few = len(self.names) <= _MOST_BARS and max(map(len, self.names)) <= _LONGEST_BELOW
            top = 16 if are_few else 8
        ranked = np.argsort(-strength, stable=True)
        if self.positions is not None:
            reach = max(len(strength) // _MOST_PEAKS, 1)
            nearby = sliding_window_view(np.pad(strength, reach), 2 * reach + 1)
            ranked = ranked[(nearby.argmax(axis=1) == reach)[ranked]]
        return ranked[: read_top(top)]


def arrange(names: Sequence[str], profile: Float[np.ndarray, " p"]) -> Variables:
    """Find out whether many variables have an order.

    They do if their names are measurements, such as 900 or "900 nm". Names such as x17 or gene17
    may only count them, so there the `profile` must also be smooth.
    """
    parts = [_NUMBERED.fullmatch(name) for name in names]
    if len(names) <= _MOST_BARS or len({part and part.group(1, 3) for part in parts}) > 1:
        return Variables(names)
    if parts[0] is None:
        return Variables(names)
    numbers = np.array([part[2] for part in parts if part], float)
    steps, (prefix, suffix) = np.diff(numbers), parts[0].group(1, 3)
    if not ((steps > 0).all() or (steps < 0).all()):
        return Variables(names)
    only_count = numbers[0] in (0, 1) and (steps == 1).all()
    if (prefix or only_count) and not _is_smooth(profile):
        return Variables(names)
    return Variables(names, numbers, "Column" if only_count else (suffix or prefix).strip(" _"))


def _is_smooth(profile: Float[np.ndarray, " p"]) -> bool:
    centred = profile - profile.mean()
    return bool(centred[1:] @ centred[:-1] > _SMOOTH * (centred @ centred))


class Profile(NamedTuple):
    """Axes that are laid out for some of the variables."""

    ax: Axes
    shown: Int[np.ndarray, " k"]
    places: Float[np.ndarray, " k"]
    is_line: bool = False
    lies_down: bool = False
    note: str = ""

    def series(
        self,
        values: Float[np.ndarray, "k p"],
        bounds: Float[np.ndarray, "2 k p"] | None = None,
    ) -> list[Any]:
        """Draw some series side by side, and return a handle for each."""
        ax, handles, width = self.ax, [], 0.8 / max(len(values), 1)
        for number, colour in enumerate(colours(len(values))):
            ends = None if bounds is None else bounds[:, number]
            if self.is_line:
                handles.append(self.line(values[number], colour))
                if ends is not None:
                    self.layer(ends[0], ends[1], colour).set_alpha(0.25)
                continue
            centres = self.places + (number - (len(values) - 1) / 2) * width
            bars, whiskers = (ax.barh, ax.hlines) if self.lies_down else (ax.bar, ax.vlines)
            handles.append(bars(centres, values[number, self.shown], width, color=colour))
            if ends is not None:
                whiskers(centres, *ends[:, self.shown], color="0.15", linewidth=1.2)
        self.mark(0, **GUIDE)
        return handles

    def line(self, values: Float[np.ndarray, " p"], colour: ColorType) -> Any:
        return self.ax.plot(*self._with_gaps(values), color=colour, linewidth=1)[0]

    def layer(self, low: np.ndarray, high: np.ndarray, colour: ColorType) -> Any:
        if self.is_line:
            places, low, high = self._with_gaps(low, high)
            return self.ax.fill_between(places, low, high, color=colour, linewidth=0)
        bars = self.ax.barh if self.lies_down else self.ax.bar
        return bars(self.places, (high - low)[self.shown], 0.8, low[self.shown], color=colour)

    def mark(self, value: float, **style: Any) -> None:
        (self.ax.axvline if self.lies_down else self.ax.axhline)(value, **style)

    def titled(self, title: str, limits: tuple[float, float] | None = None) -> Axes:
        axis = self.ax.xaxis if self.lies_down else self.ax.yaxis
        axis.set_label_text(title + self.note, **AS_TYPED)
        if self.lies_down:  # Small numbers would run into each other.
            self.ax.locator_params("x", nbins=4)
        if limits:
            (self.ax.set_xlim if self.lies_down else self.ax.set_ylim)(limits)
        return self.ax

    def _with_gaps(self, *curves: np.ndarray) -> list[np.ndarray]:
        """The places and the curves, broken where a range of wavelengths is left out."""
        steps = np.abs(np.diff(self.places))
        gaps = np.flatnonzero(steps > 5 * np.median(steps)) + 1
        return [np.insert(np.asarray(a, float), gaps, np.nan) for a in (self.places, *curves)]


def lay_out(
    ax: Axes | None, variables: Variables, strength: Float[np.ndarray, " p"], top: int | None = None
) -> Profile:
    """All variables in their own order if they can be read that way, or else the strongest."""
    names, p = variables.names, len(variables.names)
    if top is not None and not (top := min(read_top(top), p)):
        raise ValueError("top must be at least 1, not 0.")
    is_own, ax = ax is None, axes(ax)
    width, height = size_in_points(ax)
    shown = np.arange(p)
    if top is None and variables.positions is not None:
        ax.set_xlabel(shortened(variables.unit), **AS_TYPED)
        ax.locator_params("x", nbins=6)
        return Profile(ax, shown, variables.positions, is_line=True)
    is_short = max(map(len, names)) <= _LONGEST_BELOW
    if top is None and is_short and p <= min(_MOST_BARS, width / _LEAST_PITCH):
        if p < 3:  # Keeps a lone bar from filling the axes.
            ax.set_xlim(-1, p)
        name_ticks(ax, shown, names)
        return Profile(ax, shown, shown.astype(float))
    if top is None and p > min(_MOST_BARS, height / _LEAST_PITCH):
        top = max(min(_DEFAULT_TOP, int(height / _GOOD_PITCH)), 1)
    if top is not None:
        shown = np.argsort(-strength, stable=True)[:top]
    if is_own and isinstance(ax.figure, Figure) and len(shown) * _GOOD_PITCH > height:
        ax.figure.set_figheight(ax.figure.get_figheight() * len(shown) * _GOOD_PITCH / height)
    _name_rows(ax, [names[number] for number in shown.tolist()])
    note = f"\nTop {len(shown)} of {p:,}" if len(shown) < p else ""
    return Profile(ax, shown, np.arange(len(shown), dtype=float), lies_down=True, note=note)


def _name_rows(ax: Axes, names: list[str]) -> None:
    width, height = size_in_points(ax)
    size = min(9, 0.75 * height / len(names))
    letters = max(int(min(0.85 * width, 220) / (0.52 * size)), 12)
    texts = shortened_apart(names, letters)
    ax.set_yticks(range(len(names)), texts, size=size, **AS_TYPED)
    ax.set_ylim(max(len(names), 3) - 0.4, -0.6)
