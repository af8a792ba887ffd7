"""Names beside points, kept clear of each other, the legend and the edges of the axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox, IdentityTransform

from .._inputs.checks import read_count
from ._drawing import AS_TYPED, shortened_apart

_MOST_ROWS = 10
_MOST_ASKED_FOR = 200
_DIRECTIONS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1)])
_DISTANCES = np.array([3, 12, 22, 34, 48, 64])  # In points.
_BACKING = {"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.5}
_COST_OF_CROSSING, _COST_OF_HIDING = 6, 2  # In steps along those distances.


def read_top(top: int) -> int:
    return read_count("top", top, 0, _MOST_ASKED_FOR, "as more names cannot be read")


def worst_rows(excess: Float[np.ndarray, " n"]) -> np.ndarray:
    """The rows furthest over their limit, given their ratios to it."""
    return np.argsort(-excess, stable=True)[: min(np.sum(excess > 1), _MOST_ROWS)]


def name_points(
    ax: Axes, xy: Float[np.ndarray, "n 2"], chosen: Sequence[int] | np.ndarray, names: Sequence[str]
) -> None:
    """Name the `chosen` points. Where room runs out, the first ones have it."""
    texts = shortened_apart([names[number] for number in chosen], 34)
    notes = [
        ax.annotate(
            text,
            tuple(xy[number]),
            (0, 0),
            textcoords="offset points",
            size=8,
            bbox=_BACKING,
            ha="left",
            va="bottom",
            in_layout=False,
            **AS_TYPED,
        )
        for number, text in zip(chosen, texts, strict=True)
    ]
    ax.add_artist(_Placer(ax, notes, xy))


class _Placer(Artist):
    """Moves the names just before they are drawn, when the size of the axes is known."""

    def __init__(self, ax: Axes, notes: list[Annotation], xy: Float[np.ndarray, "n 2"]) -> None:
        super().__init__()
        self.set(zorder=0.9, in_layout=False)
        self.ax, self.notes, self.xy = ax, notes, xy

    def draw(self, renderer: RendererBase) -> None:
        ax, pixels = self.ax, np.asarray(renderer.points_to_pixels(1.0)).item()
        fixed = [text for text in (ax.get_legend(), *ax.texts) if text and text.get_in_layout()]
        boxes = [text.get_window_extent(renderer) for text in fixed]
        page = _Page(
            ax.bbox.padded(-2 * pixels), pixels, ax.transData.transform(self.xy), boxes, []
        )
        for note in self.notes:
            note.set_visible(True)
            anchor = ax.transData.transform(note.xy)
            box = page.claim(anchor, np.array(Text.get_window_extent(note, renderer).size))
            if box is None or not ax.bbox.contains(*anchor):
                note.set_visible(False)
            else:
                note.xyann = tuple((box.p0 - anchor) / pixels)
        for leader in page.leaders:
            line = Line2D(*np.transpose(leader.vertices), color="0.45", linewidth=0.5)
            line.set(figure=ax.figure, transform=IdentityTransform())
            line.draw(renderer)


class _Page(NamedTuple):
    """What is on the axes so far, in pixels."""

    frame: Bbox
    pixels_per_point: float
    points: Float[np.ndarray, "n 2"]
    texts: list[Bbox]
    leaders: list[Path]
    """The lines from points to their names."""

    def claim(self, anchor: Float[np.ndarray, " 2"], size: Float[np.ndarray, " 2"]) -> Bbox | None:
        """Take the free box that best trades nearness to its point against hiding things."""
        best, least = None, np.inf
        for step, distance in enumerate(_DISTANCES * self.pixels_per_point):
            for direction in _DIRECTIONS:
                corner = anchor + direction * distance + (direction - 1) * size / 2
                corner = np.minimum(np.maximum(corner, self.frame.p0), self.frame.p1 - size)
                box = Bbox([corner, corner + size])
                if (cost := step + self._cost(anchor, box)) < least:
                    best, least = box, cost
            if least <= step + 1:
                break
        if best is not None:
            self.texts.append(best.padded(self.pixels_per_point))
            self.leaders.append(_leader(anchor, best))
        return best

    def _cost(self, anchor: Float[np.ndarray, " 2"], box: Bbox) -> float:
        if box.count_overlaps(self.texts) or box.x0 < self.frame.x0 or box.contains(*anchor):
            return np.inf
        leader = _leader(anchor, box)
        crossings = sum(leader.intersects_bbox(text) for text in self.texts)
        crossings += sum(other.intersects_bbox(box) for other in self.leaders)
        hidden = box.padded(2 * self.pixels_per_point).count_contains(self.points)
        return _COST_OF_CROSSING * crossings + _COST_OF_HIDING * np.log2(1 + hidden)


def _leader(anchor: Float[np.ndarray, " 2"], box: Bbox) -> Path:
    return Path([anchor, anchor.clip(box.p0, box.p1)])
