"""Plots with one value for each variable: bars for a few, lines for spectra."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from .._results.uncertainty import Uncertainty
from ._drawing import LIMIT, MOST_BARS, axes, component_legend, label, profiles, variable_axis
from ._inputs import block_names, component_index, model_of, on_host, target_index

_DEFAULT_COMPONENTS = 3
_MOST_LAYERS = 6


def r2_per_column(model: Any, block: Literal["x", "y"] = "x", *, ax: Axes | None = None) -> Axes:
    """R2 of each column of X or of Y, stacked by component."""
    model = model_of(model)
    names, last = block_names(model, block), model.n_components
    counts = [*range(min(last, _MOST_LAYERS)), last]
    levels = np.asarray(getattr(model, f"r2{block}_per_column"))[counts]
    ax, handles, titles = axes(ax), [], []
    positions = variable_axis(ax, names)
    colours = colormaps["viridis"](np.linspace(0.25, 0.9, len(counts) - 1))
    for layer, colour in enumerate(colours):
        low, high = levels[layer : layer + 2]
        if len(names) > MOST_BARS:
            handles.append(ax.fill_between(positions, low, high, color=colour, linewidth=0))
        else:
            handles.append(ax.bar(positions, high - low, bottom=low, color=colour))
        first, final = counts[layer] + 1, counts[layer + 1]
        titles.append(str(first) if first == final else f"{first}-{final}")
    if handles:
        component_legend(ax, handles[::-1], titles[::-1])
    ax.set_ylim(0, 1)
    return label(ax, None, f"R² of {block.upper()}")


def loadings(
    model: Any,
    components: int | Sequence[int] | None = None,
    block: Literal["x", "y"] = "x",
    *,
    ax: Axes | None = None,
) -> Axes:
    """Loadings, of the first three components by default. An `Uncertainty` adds its intervals."""
    return _vectors(model, "loadings", components, block, ax)


def weights(
    model: Any,
    components: int | Sequence[int] | None = None,
    block: Literal["x", "y"] = "x",
    *,
    ax: Axes | None = None,
) -> Axes:
    """Weights, of the first three components by default. An `Uncertainty` adds its intervals."""
    return _vectors(model, "weights", components, block, ax)


def coefficients(
    model: Any, target: int | str = 0, *, scaled: bool = False, ax: Axes | None = None
) -> Axes:
    """One target's coefficients, in original units or `scaled`. An `Uncertainty` adds intervals."""
    fitted = model_of(model)
    index = target_index(target, fitted.y_names)
    coef = fitted.estimates.coef
    values = np.asarray(fitted.estimates.scaled(coef) if scaled else coef)
    bounds = _bounds(model, "scaled_coef" if scaled else "coef", [index])
    ax = axes(ax)
    profiles(ax, fitted.x_names, values.T[[index]], bounds)
    kind = "Scaled coefficient" if scaled else "Coefficient"
    return label(ax, None, f"{kind} for {fitted.y_names[index]}")


def vip(model: Any, *, ax: Axes | None = None) -> Axes:
    """Variable importance, with the usual cut at 1. An `Uncertainty` adds its intervals."""
    fitted, ax = model_of(model), axes(ax)
    profiles(ax, fitted.x_names, np.asarray(fitted.vip)[None], _bounds(model, "vip", [0]))
    ax.axhline(1, **LIMIT)
    return label(ax, None, "VIP")


def contributions(
    model: Any,
    X: Any,
    to: Literal["spe", "t2", "score"] = "spe",
    component: int = 1,
    *,
    ax: Axes | None = None,
) -> Axes:
    """What each variable adds to a row's SPE, T2 or score. Several rows give their mean."""
    if to not in ("spe", "t2", "score"):
        raise ValueError(f'to must be "spe", "t2" or "score", not {to!r}.')
    model = model_of(model)
    index = component_index(component, model.n_components) if to == "score" else None
    values = on_host(getattr(model, f"{to}_contributions")(X))
    values = values if index is None else values[..., index]
    ax = axes(ax)
    profiles(ax, model.x_names, np.atleast_2d(values).mean(axis=0, keepdims=True))
    statistic = {"spe": "SPE", "t2": "T²", "score": f"score {component}"}[to]
    return label(ax, None, f"Contribution to {statistic}")


def _vectors(source: Any, kind: str, components: Any, block: str, ax: Axes | None) -> Axes:
    model = model_of(source)
    names, member = block_names(model, block), f"{block}_{kind}"
    if components is None:
        components = range(1, min(model.n_components, _DEFAULT_COMPONENTS) + 1)
    chosen = [component_index(number, model.n_components) for number in np.ravel(components)]
    ax, vectors = axes(ax), np.asarray(getattr(model, member)).T[chosen]
    if handles := profiles(ax, names, vectors, _bounds(source, member, chosen)):
        component_legend(ax, handles, [str(index + 1) for index in chosen])
    return label(ax, None, f"{block.upper()} {kind[:-1]}")


def _bounds(source: Any, member: str, columns: list[int]) -> tuple[np.ndarray, np.ndarray] | None:
    if not isinstance(source, Uncertainty):
        return None
    interval = getattr(source, member)
    lower, upper = (np.reshape(end, (len(end), -1)).T for end in (interval.lower, interval.upper))
    return np.asarray(lower)[columns], np.asarray(upper)[columns]
