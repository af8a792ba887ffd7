"""Find text that overlaps or is cut off, and panels that are squeezed."""

from itertools import combinations

import numpy as np
from matplotlib.text import Text
from matplotlib.transforms import Affine2D


def faults(figure):
    drawn = _drawn_texts(figure)
    found = [f"{a} overlaps {b}" for (a, p), (b, q) in combinations(drawn, 2) if _meet(p, q)]
    page = figure.bbox.padded(1)
    found += [f"{text} is cut off" for text, box in drawn if page.count_contains(box) < 4]
    panels = [ax for ax in figure.axes if ax.get_label() != "<colorbar>"]
    cell = figure.bbox.width * figure.bbox.height / len(panels)
    shares = [ax.bbox.width * ax.bbox.height / cell for ax in panels]
    return found + [f"a panel fills {share:.0%} of its place" for share in shares if share < 0.35]


def _drawn_texts(figure):
    """Each text that a drawing shows, with its four corners."""
    drawn, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn[text] = repr(text.get_text()), _corners(text, renderer)

    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    Text.draw = record
    try:
        figure.draw_without_rendering()
    finally:
        Text.draw = draw
    return list(drawn.values())


def _corners(text, renderer):
    angle = text.get_rotation()
    if angle % 90 == 0:
        return Text.get_window_extent(text, renderer).padded(-0.5).corners()
    text.set_rotation(0)
    flat = Text.get_window_extent(text, renderer).padded(-0.5).corners()
    text.set_rotation(angle)
    anchor = text.get_transform().transform(text.get_unitless_position())
    return Affine2D().rotate_deg_around(*anchor, angle).transform(flat)


def _meet(first, second):
    """Two rectangles are apart if they are along one of their sides."""
    sides = np.vstack([box[1:3] - box[0] for box in (first, second)]).T
    a, b = first @ sides, second @ sides
    return not ((a.max(axis=0) < b.min(axis=0)) | (b.max(axis=0) < a.min(axis=0))).any()
