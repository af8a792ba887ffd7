"""Plots that help to choose a component count."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._results.class_cv_result import ClassCVResult
from .._results.cv_result import CVResult
from .._results.nested_result import NestedCVResult
from ._drawing import LIMIT, axes, count_ticks, label, legend, shortened
from ._held_out import cv_of, is_search
from ._inputs import member, model_of, target_index


def r2(model: Any, *, ax: Axes | None = None) -> Axes:
    """Cumulative R2 of X and of Y by component count, and a selection's held-out `r2x`.

    For OPLS a count is a whole model: the predictive components, and orthogonal ones for the rest.
    """
    fitted, cv, ax = model_of(model), cv_of(model), axes(ax)
    lines, names = [], []
    for block, colour in [("X", "C0"), ("Y", "C1")][0 if fitted.method.describes_x else 1 :]:
        lines += ax.plot(np.asarray(getattr(fitted, f"r2{block.lower()}")), "-o", color=colour)
        names.append(block)
    if cv and cv.r2x is not None:
        lines += ax.plot(np.asarray(cv.r2x), "--", color="C0")
        names.append("X, held out")
    legend(ax, lines, names)
    ax.set_ylim(-0.03, 1.03)
    count_ticks(ax)
    is_split = fitted.n_predictive < fitted.n_components
    title = "Components, predictive and orthogonal" if is_split else "Components"
    return label(ax, title, "Cumulative R²")


def cv_curve(result: Any, target: int | str | None = None, *, ax: Axes | None = None) -> Axes:
    """Held-out error by component count, one standard error either side, and a selection's choice.

    It is RMSECV for one target, or the one named. Otherwise it is the loss that selection uses.
    """
    if (cv := cv_of(result)) is None:
        raise TypeError(
            "This plot needs the result of cross_validate or select_n_components, "
            f"not {type(result).__name__}."
        )
    name, curve, error = _error_curve(cv, target)
    ax, counts, curve, error = axes(ax), np.arange(len(curve)), np.asarray(curve), np.asarray(error)
    (line,) = ax.plot(counts, curve, marker="o", markersize=6 if len(curve) < 20 else 3)
    colour = line.get_color()
    band = ax.fill_between(counts, curve - error, curve + error, color=colour, alpha=0.2, lw=0)
    handles: list[Any] = [band]
    names = ["±1 standard error"]
    if not isinstance(result, CVResult | NestedCVResult):
        chosen = int(member(result, "n_components"))
        handles.append(ax.axvline(chosen, **LIMIT))
        names.append(f"Rule {member(result, 'rule')!r} chose {chosen}")
    legend(ax, handles, names)
    count_ticks(ax)
    return label(ax, "Components", f"{name}, inner folds" if is_search(result) else name)


def _error_curve(cv: CVResult, target: int | str | None) -> tuple[str, Any, Any]:
    if target is None:
        if isinstance(cv, ClassCVResult):
            return "Balanced error", cv.loss, cv.loss_standard_error
        if cv.held_out.paired_scores is not None:
            return "Sum of score correlations", cv.loss[0] - cv.loss, cv.loss_standard_error
        if len(cv.y_names) > 1:
            return "1 - Q², all targets", cv.loss, cv.loss_standard_error
    index = target_index(target or 0, cv.y_names)
    is_named = cv.names.y or len(cv.y_names) > 1
    name = f"RMSECV of {shortened(cv.y_names[index], 20)}" if is_named else "RMSECV"
    return name, cv.rmsecv[:, index], cv.standard_error[:, index]
