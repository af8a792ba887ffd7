"""The main plots on one page."""

from functools import partial
from typing import Any

from matplotlib import pyplot
from matplotlib.figure import Figure

from .._results.cv_result import Selection
from .._results.monitor import Monitor
from ._components import cv_curve, r2
from ._drawing import AS_TYPED
from ._inputs import model_of, target_index
from ._rows import observed_vs_predicted, scores, t2_vs_spe, xy_scores
from ._variables import coefficients, loadings, r2_per_column, vip

_A4_LANDSCAPE = 11.7, 8.3


def report(
    source: Any, X: Any, Y: Any, target: int | str = 0, *, figure: Figure | None = None
) -> Figure:
    """A page of nine plots, on `figure` or a new one, which is returned.

    A selection adds its curve and held-out predictions, a monitor its limits, and the result of
    `bootstrap` or `jackknife` its intervals.
    """
    model = model_of(source)
    target_index(target, model.y_names)
    if not model.n_components:
        raise ValueError("The model has 0 components, so it predicts the mean: nothing to report.")
    if isinstance(source, Selection):
        special, rows = partial(cv_curve, source), (None, None)
    elif isinstance(source, Monitor):
        special, rows = partial(t2_vs_spe, source, X), (X, Y)
    else:
        special, rows = partial(r2_per_column, model, "y"), (X, Y)
    panels = [
        partial(r2, model),
        special,
        partial(observed_vs_predicted, source, *rows, target),
        partial(scores, model, X),
        partial(xy_scores, model, X, Y),
        partial(r2_per_column, model),
        partial(loadings, source),
        partial(coefficients, source, target, scaled=True),
        partial(vip, source),
    ]
    if figure is None:
        figure = pyplot.figure(figsize=_A4_LANDSCAPE, layout="constrained")
    for panel, ax in zip(panels, figure.subplots(3, 3).flat, strict=True):
        panel(ax=ax)
    figure.suptitle(model._report().heading, **AS_TYPED)
    return figure
