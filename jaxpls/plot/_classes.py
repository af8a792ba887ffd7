"""How well a classifier tells its classes apart."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._backend.arrays import safe_divide
from .._inputs.checks import read_count
from .._results.class_cv_result import ClassCVResult
from .._results.classifier import Classifier
from .._results.roc import RocCurve, roc_curve
from ._drawing import (
    AS_TYPED,
    GUIDE,
    MOST_INSIDE,
    axes,
    caption,
    colours,
    label,
    legend,
    name_ticks,
    shortened_apart,
    size_in_points,
)
from ._held_out import HeldOut, cv_of, held_out_of, is_search
from ._inputs import find, model_of, require, rows_of
from ._points import MOST_CLASSES
from ._targets import class_codes

_LONGEST_SLANTED = 10  # Letters. Classes with longer names go by their numbers.
_MAKERS = "select_classifier, or of cross_validate_classifier with n_components"


def roc(
    source: Any,
    X: Any = None,
    labels: Any = None,
    *,
    n_components: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The ROC curve of each class against the rest, with its area. Two classes have one curve.

    With X and labels it shows a classifier on those rows. Without them it shows held-out rows,
    at the count that a selection chose or at `n_components`.
    """
    if (X is None) != (labels is None):
        raise TypeError("Pass both X and labels, or neither.")
    if X is None:
        cv, count, title = _held_out(source, n_components)
        classes, curves = cv.classes.tolist(), cv.roc(count)
    else:
        classifier, title = require(source, Classifier, "fit_classifier"), "Given"
        classes = classifier.classes.tolist()
        curves = _curves(classifier, X, labels, n_components)
    if not curves:
        raise ValueError("An ROC curve needs rows of at least 2 classes.")
    styles = dict(zip(classes, colours(len(classes)), strict=True))
    curves = {classes[1]: curves[classes[1]]} if len(classes) == 2 else curves

    ax = axes(ax)
    ax.axline((0, 0), slope=1, **GUIDE)
    lines = [ax.plot(*curve[:2], color=styles[name])[0] for name, curve in curves.items()]
    names = shortened_apart([str(name) for name in curves], 24)
    names = [f"{name}, AUC {c.auc:.3f}" for name, c in zip(names, curves.values(), strict=True)]
    if len(curves) <= MOST_CLASSES:
        legend(ax, lines, names, loc="lower right")
    if len(curves) > MOST_INSIDE:
        mean = np.mean([curve.auc for curve in curves.values()])
        caption(ax, f"Mean AUC {mean:.3f}")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return label(ax, f"False positive rate, {title.lower()} rows", "True positive rate")


def confusion(source: Any, *, n_components: int | None = None, ax: Axes | None = None) -> Axes:
    """Held-out rows of each class, by the class that they were given. Shade is the row's share."""
    classifier = find(source, Classifier)
    if classifier and n_components is None and held_out_of(source) is None:
        model_of(classifier)  # Refuses a stack.
        names, counts, title = classifier.classes_.names, classifier.confusion, "Held-out"
    else:
        cv, count, title = _held_out(source, n_components)
        names, counts = cv.classes_.names, cv.confusion[count]
    ax, counts, k = axes(ax), np.asarray(counts), len(names)
    shares = safe_divide(counts, counts.sum(axis=1, keepdims=True))
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    width, height = (length / k for length in size_in_points(ax))
    texts = {
        (i, j): f"{counts[i, j]:.1f}".removesuffix(".0") for i, j in np.argwhere(counts >= 0.05)
    }
    size = min(10, 0.7 * height, 1.4 * width / max(map(len, texts.values()), default=1))
    for (true, given), text in texts.items() if size >= 5 else ():
        ink = "white" if shares[true, given] > 0.55 else "black"
        ax.text(given, true, text, ha="center", va="center", color=ink, size=size)
    step = int(np.ceil(9 / min(width, height)))
    across = down = shortened_apart(names, 24)
    if max(map(len, down)) > max(width / 6, _LONGEST_SLANTED):
        across = [str(number) for number in range(1, k + 1)]
        down = [f"{name}: {number}" for name, number in zip(down, across, strict=True)]
    name_ticks(ax, range(0, k, step), across[::step])
    ax.set_yticks(range(0, k, step), down[::step], size=min(9, 0.75 * height * step), **AS_TYPED)
    return label(ax, f"{title} prediction", "True class")


def _held_out(source: Any, n_components: int | None) -> tuple[ClassCVResult, int, str]:
    found = held_out_of(source)
    if n_components is not None and (cv := cv_of(source)):
        count = read_count("n_components", n_components, 0, cv.max_components, "as many as tried")
        found = HeldOut(cv, count, "Inner-fold" if is_search(source) else "Held-out")
    if found is None or not isinstance(found.cv, ClassCVResult):
        raise TypeError(
            f"Held-out classes need the result of {_MAKERS}, not {type(source).__name__}."
        )
    return found.cv, found.n_components, found.title


def _curves(
    classifier: Classifier, X: Any, labels: Any, n_components: int | None
) -> dict[Any, RocCurve]:
    classes = classifier.classes.tolist()
    model_of(classifier)  # Refuses a stack.
    rows = rows_of(X, classifier.class_scores(X, n_components=n_components), len(classes))
    codes, scores = class_codes(classes, labels, rows), np.asarray(rows.values)
    return {
        name: roc_curve(scores[:, k], 1.0 * (codes == k), 1.0 * (codes != k))
        for k, name in enumerate(classes)
        if 0 < np.sum(codes == k) < len(codes)
    }
