"""The main plots on one page."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .._pls.local import Local
from .._pls.opls import OPLS
from .._results.classifier import Classifier
from .._results.monitor import Monitor
from .._results.search_result import FeatureSelection, Tuning
from ._classes import confusion, roc
from ._components import cv_curve, r2
from ._drawing import AS_TYPED, MOST_INSIDE, legend, shortened_apart
from ._held_out import cv_of, held_out_of
from ._inputs import find, model_of, rows_of, target_index, variables_of
from ._loadings import loading_scatter, s_plot
from ._monitoring import control_chart, t2_vs_spe
from ._points import Colouring, by_class
from ._predictions import observed_vs_predicted, read_predictions, residuals
from ._scores import scores, xy_scores
from ._search import selected_features, tuning
from ._targets import class_codes, class_names
from ._variables import block_importance, coefficients, loadings, r2_per_column, vip, weights

Panel = Callable[..., Any]
_PANEL_INCHES = 5.5, 3.9  # Three by three fill an A3 page.
_LETTERS_PER_INCH = 11  # In the key to the classes.


def report(
    source: Any, X: Any, Y: Any, target: int | str = 0, *, figure: Figure | None = None
) -> Figure:
    """A page of the plots that suit the model, on `figure` or a new one, which is returned.

    A selection adds its curve and held-out results, a monitor its charts, a classifier its ROC
    curves and confusion, OPLS its S-plot, and `bootstrap` or `jackknife` their intervals.
    """
    model = model_of(source)
    target_index(target, model.y_names)
    if not model.n_components:
        raise ValueError("The model has 0 components, so it predicts the mean: nothing to report.")
    colouring = Colouring([])
    if classes := class_names(source, Y):
        rows = rows_of(X, model.predict(X), len(model.y_names))
        colouring = by_class([str(name) for name in classes], class_codes(classes, Y, rows))
        colouring = colouring._replace(in_legend=len(colouring.classes) < MOST_INSIDE)
    panels = _of_rows(source, X, Y, target, colouring)
    if model.is_linear:
        # The variables have the last column to themselves, so long names widen one margin only.
        left, right = panels + _of_components(source, X, Y, colouring), _variables(source, target)
        panels = [panel for row in range(3) for panel in (*left[2 * row : 2 * row + 2], right[row])]
    elif find(source, Tuning):
        panels.append(partial(tuning, source))

    columns = 2 if len(panels) == 4 else 3
    shape = -(-len(panels) // columns), columns
    if figure is None:
        width, height = np.multiply(_PANEL_INCHES, shape[::-1])
        figure = pyplot.figure(figsize=(width, height), layout="constrained")
    for number, panel in enumerate(panels, 1):
        panel(ax=figure.add_subplot(*shape, number))
    if not colouring.in_legend:
        _key(figure, colouring)
    figure.suptitle(_heading(source), **AS_TYPED)
    return figure


def _of_rows(source: Any, X: Any, Y: Any, target: int | str, colouring: Colouring) -> list[Panel]:
    """The panels that need no linear model, the most useful first."""
    model, has_held_out = model_of(source), held_out_of(source) is not None
    # A local model's own R2 is that of the global model that finds the neighbours.
    panels: list[Panel] = [] if isinstance(model.method, Local) else [partial(r2, source)]
    if cv_of(source):
        panels.append(partial(cv_curve, source))
    panels.append(partial(scores, source, X, color=colouring, class_ellipses=True))
    if find(source, Monitor):
        panels.append(partial(t2_vs_spe, source, X))
        panels += [partial(control_chart, source, X, name) for name in ("t2", "spe")]
    if isinstance(model.method, OPLS):
        panels.append(partial(s_plot, source))
    if find(source, Classifier):
        if has_held_out or len(colouring.classes) != 1:
            panels += [partial(_roc, source, *(() if has_held_out else (X, Y)))]
        panels += [partial(confusion, source)]
    elif not model.method.symmetric or model.n_effective < 2:
        shown = read_predictions(source, *((None, None) if has_held_out else (X, Y)), target)
        if has_held_out and _are_training_targets(source, X, Y, target, shown.observed):
            shown = shown._replace(rows=rows_of(X, shown.observed, 1))
        panels += [partial(observed_vs_predicted, shown), partial(residuals, shown)]
    return panels


def _of_components(source: Any, X: Any, Y: Any, colouring: Colouring) -> list[Panel]:
    """Enough to fill the page."""
    model, panels = model_of(source), []
    if variables_of(model).positions is not None:
        panels.append(partial(r2_per_column, source))
    elif model.n_effective > 1:
        panels.append(partial(loading_scatter, source, correlation=True))
    for component in range(1, min(model.n_predictive, 3) + 1):
        panels.append(partial(xy_scores, source, X, Y, component, color=colouring))
    return [*panels, partial(r2_per_column, source, "y"), partial(loadings, source, block="y")]


def _are_training_targets(
    source: Any, X: Any, Y: Any, target: int | str, observed: np.ndarray
) -> bool:
    """If so, the held-out rows can go by X's labels."""
    return np.array_equal(read_predictions(source, X, Y, target).observed, observed, equal_nan=True)


def _variables(source: Any, target: int | str) -> list[Panel]:
    model = model_of(source)
    first = partial(loadings, source, range(1, min(model.n_components, 2) + 1))
    if find(source, Tuning):
        first = partial(tuning, source)
    elif find(source, FeatureSelection):
        first = partial(selected_features, source)
    elif model.block_names:
        first = partial(block_importance, source)
    if model.method.symmetric:
        return [first, partial(weights, source), partial(vip, source)]
    return [first, partial(coefficients, source, target, scaled=True), partial(vip, source)]


def _roc(source: Any, *rows: Any, ax: Axes) -> None:
    roc(source, *rows, ax=ax)
    if (box := ax.get_legend()) and len(box.get_texts()) > MOST_INSIDE:
        box.remove()  # The key names the colours, and the panel gives the mean area.


def _key(figure: Figure, colouring: Colouring) -> None:
    names = shortened_apart([group.name for group in colouring.classes], 30)
    handles = [Line2D([], [], linestyle="", **group.style) for group in colouring.classes]
    letters = figure.bbox.width / figure.dpi * _LETTERS_PER_INCH
    per_line = int(np.clip(letters / (max(map(len, names)) + 8), 1, len(names)))
    legend(figure, handles, names, loc="outside lower center", ncols=per_line, frameon=False)


def _heading(source: Any) -> str:
    model = model_of(source)
    heading = (find(source, Classifier) or model)._report().heading
    n_orthogonal = model.n_components - model.n_predictive
    split = f": {model.n_predictive} predictive, {n_orthogonal} orthogonal" if n_orthogonal else ""
    return heading + split
