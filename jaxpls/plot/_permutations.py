"""What a model achieves with Y shuffled."""

import numpy as np
from matplotlib.axes import Axes

from .._results.permutation_result import PermutationTest
from .._results.statistics import STATISTICS
from ._drawing import GUIDE, axes, label, legend
from ._inputs import component_index, require, require_single


def permutation_null(test: PermutationTest, component: int = 1, *, ax: Axes | None = None) -> Axes:
    """The statistic with Y shuffled, and the observed one. Singular values take a `component`."""
    test = require(test, PermutationTest, "permutation_test")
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


def permutation_r2_q2(test: PermutationTest, *, ax: Axes | None = None) -> Axes:
    """R2 and Q2 against how much each shuffled Y resembles the true one, which is at 1.

    Each line runs from the true model through the shuffled ones. Its intercept is what a model
    achieves on a Y that has nothing to do with X.
    """
    test = require(test, PermutationTest, "permutation_test")
    if test.correlation is None:
        raise ValueError(f'This plot needs a test of statistic="q2", not {test.statistic!r}.')
    require_single(test, test.null.ndim > 1)
    ax, likeness, handles, names = axes(ax), np.abs(np.asarray(test.correlation)), [], []
    series = {"R²": (test.null_r2, test.observed_r2, "o"), "Q²": (test.null, test.observed, "s")}
    for number, (name, (null, observed, marker)) in enumerate(series.items()):
        null, observed, colour = np.asarray(null), np.asarray(observed).item(), f"C{number}"
        ax.scatter(likeness, null, 14, colour, marker=marker, alpha=0.5, linewidths=0)
        handles.append(ax.scatter(1, observed, 50, colour, marker=marker))
        gap = 1 - likeness
        intercept = observed + gap @ (null - observed) / (gap @ gap or 1)
        ax.plot([0, 1], [intercept, observed], color=colour, linewidth=1, linestyle="--")
        names.append(f"{name} {observed:.2f}, intercept {intercept:.2f}")
    ax.axhline(0, **GUIDE)
    title = f"p = {float(test.p_value):.3g} for Q², {len(likeness)} permutations"
    legend(ax, handles, names, loc="lower right", title=title)
    return label(ax, "Absolute correlation with the true Y", "R² and Q²")


def _bin_edges(values: np.ndarray) -> np.ndarray:
    """Error rates come in steps, so each bin gets a whole number of those."""
    low, high, gaps = values.min(), values.max(), np.diff(np.unique(values.round(12)))
    step = gaps.min() if len(gaps) else max(abs(low), 1) / 50
    width = step * max(np.ceil((high - low) / step / min(40, 2 * len(values) ** 0.5)), 1)
    return low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
