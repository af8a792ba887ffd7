"""Plots that help to choose a component count, and to judge the result."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._results.class_cv_result import ClassCVResult
from .._results.cv_result import CVResult, Selection
from .._results.permutation_result import PermutationTest
from .._results.statistics import STATISTICS
from ._drawing import LIMIT, axes, count_ticks, label, legend
from ._inputs import component_index, model_of, require_kind, require_single, target_index


def r2(model: Any, *, ax: Axes | None = None) -> Axes:
    """Cumulative R2 of X and of Y by component count, and a selection's held-out `r2x`."""
    fitted, ax = model_of(model), axes(ax)
    lines = [ax.plot(np.asarray(curve), marker="o")[0] for curve in (fitted.r2x, fitted.r2y)]
    if isinstance(model, Selection) and model.cv.r2x is not None:
        lines += ax.plot(np.asarray(model.cv.r2x), color=lines[0].get_color(), linestyle="--")
    legend(ax, lines, ["X", "Y", "X, held out"][: len(lines)], loc="lower right")
    ax.set_ylim(-0.03, 1.03)
    count_ticks(ax)
    return label(ax, "Components", "Cumulative R²")


def cv_curve(
    result: CVResult | Selection, target: int | str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Held-out error by component count, one standard error either side, and a selection's choice.

    It is RMSECV for one target, or the one named. Otherwise it is the loss that selection uses.
    """
    cv = result.cv if isinstance(result, Selection) else result
    require_kind(cv, CVResult, "cross_validate or select_n_components")
    require_single(cv, cv.y.ndim > 2)
    name, curve, error = _error_curve(cv, target)
    ax, counts, curve, error = axes(ax), np.arange(len(curve)), np.asarray(curve), np.asarray(error)
    (line,) = ax.plot(counts, curve, marker="o")
    colour = line.get_color()
    band = ax.fill_between(counts, curve - error, curve + error, color=colour, alpha=0.2, lw=0)
    handles: list[Any] = [band]
    names = ["±1 standard error"]
    if isinstance(result, Selection):
        handles.append(ax.axvline(int(result.n_components), **LIMIT))
        names.append(f"Rule {result.rule!r} chose {int(result.n_components)}")
    legend(ax, handles, names)
    count_ticks(ax)
    return label(ax, "Components", name)


def permutation_null(test: PermutationTest, component: int = 1, *, ax: Axes | None = None) -> Axes:
    """The statistic with Y shuffled, and the observed one. Singular values take a `component`."""
    require_kind(test, PermutationTest, "permutation_test")
    statistic = STATISTICS[test.statistic]
    require_single(test, test.null.ndim > (1 if statistic.needs_folds else 2))
    index = component_index(component, np.size(test.observed))
    null = np.asarray(test.null).reshape(len(test.null), -1)[:, index]
    observed, p_value = np.ravel(test.observed)[index], np.ravel(test.p_value)[index]
    ax = axes(ax)
    bars = ax.hist(null, _bin_edges(null).tolist(), color="0.7")[2]
    line = ax.axvline(observed, color="C3")
    names = [f"{len(null)} permutations", f"Observed {observed:.3g}, p = {p_value:.3g}"]
    ax.margins(y=0.25)
    legend(ax, [bars, line], names, loc="upper center")
    title = statistic.title[0].upper() + statistic.title[1:].replace("2", "²")
    return label(ax, title if statistic.needs_folds else f"{title} {component}", "Permutations")


def _bin_edges(values: np.ndarray) -> np.ndarray:
    """Error rates come in steps, so each bin gets a whole number of those."""
    low, high, gaps = values.min(), values.max(), np.diff(np.unique(values.round(12)))
    step = gaps.min() if len(gaps) else max(abs(low), 1) / 50
    width = step * max(np.ceil((high - low) / step / min(40, 2 * len(values) ** 0.5)), 1)
    return low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)


def _error_curve(cv: CVResult, target: int | str | None) -> tuple[str, Any, Any]:
    if target is None:
        if isinstance(cv, ClassCVResult):
            return "Balanced error", cv.loss, cv.loss_standard_error
        if cv.held_out.paired_scores is not None:
            return "Sum of score correlations", cv.loss[0] - cv.loss, cv.loss_standard_error
        if len(cv.y_names) > 1:
            return "1 - Q², all targets", cv.loss, cv.loss_standard_error
    index = target_index(target or 0, cv.y_names)
    name = f"RMSECV of {cv.y_names[index]}" if cv.names.y or len(cv.y_names) > 1 else "RMSECV"
    return name, cv.rmsecv[:, index], cv.standard_error[:, index]
