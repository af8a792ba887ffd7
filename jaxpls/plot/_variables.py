"""Plots with one value for each variable. Spectra are lines, and other variables are named bars.

Where there are too many names to read, or with `top`, the largest values are shown in order.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from jaxtyping import Float
from matplotlib import colormaps
from matplotlib.axes import Axes

from .._pls.opls import OPLS
from .._results import rows as algebra
from .._results.uncertainty import Uncertainty
from ._drawing import LIMIT, axes, colours, count_ticks, label, legend, shortened
from ._inputs import (
    component_index,
    component_indices,
    component_role,
    find,
    model_of,
    on_host,
    target_index,
    variables_of,
)
from ._profiles import lay_out

_DEFAULT_COMPONENTS = 3
_MOST_LAYERS = 6
_VIP_TITLES = {"total": "VIP", "predictive": "Predictive VIP", "orthogonal": "Orthogonal VIP"}


def r2_per_column(
    model: Any, block: Literal["x", "y"] = "x", *, top: int | None = None, ax: Axes | None = None
) -> Axes:
    """R2 of each column of X or of Y, stacked by component."""
    model = model_of(model)
    variables, last = variables_of(model, block), model.n_components
    counts = [*range(min(last, _MOST_LAYERS)), last]
    explained = np.asarray(getattr(model, f"{block}_explained"))
    levels = np.pad(explained.T.cumsum(axis=0), ((1, 0), (0, 0)))[counts]
    profile, handles, titles = lay_out(ax, variables, levels[-1], top), [], []
    for layer, colour in enumerate(colormaps["viridis"](np.linspace(0.25, 0.9, len(counts) - 1))):
        handles.append(profile.layer(levels[layer], levels[layer + 1], tuple(colour)))
        first, final = counts[layer] + 1, counts[layer + 1]
        titles.append(_component_name(model, first - 1) if first == final else f"{first}-{final}")
    legend(profile.ax, handles[::-1], titles[::-1], beside=True, title="Comp.")
    return profile.titled(f"R² of {block.upper()}", (0, 1))


def loadings(
    model: Any,
    components: int | Sequence[int] | None = None,
    block: Literal["x", "y"] = "x",
    *,
    top: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Loadings, of the first three components by default. An `Uncertainty` adds its intervals."""
    return _vectors(model, "loadings", components, block, top, ax)


def weights(
    model: Any,
    components: int | Sequence[int] | None = None,
    block: Literal["x", "y"] = "x",
    *,
    top: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Weights, of the first three components by default. An `Uncertainty` adds its intervals."""
    return _vectors(model, "weights", components, block, top, ax)


def coefficients(
    model: Any,
    target: int | str = 0,
    *,
    scaled: bool = False,
    top: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One target's coefficients, in original units or `scaled`. An `Uncertainty` adds intervals."""
    fitted = model_of(model)
    index = target_index(target, fitted.y_names)
    coef = np.reshape(fitted.coef, (-1, len(fitted.y_names)))
    values = np.asarray(fitted.estimates.scaled(coef) if scaled else coef).T[[index]]
    profile = lay_out(ax, variables_of(fitted), abs(values[0]), top)
    profile.series(values, _bounds(model, "scaled_coef" if scaled else "coef", [index]))
    kind = "Scaled coefficient" if scaled else "Coefficient"
    return profile.titled(f"{kind} for {shortened(fitted.y_names[index], 22)}")


def vip(
    model: Any,
    kind: Literal["total", "predictive", "orthogonal"] | None = None,
    *,
    top: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Variable importance, with the usual cut at 1. For OPLS it is by default the predictive VIP.

    An `Uncertainty` shows the total, with its intervals.
    """
    fitted = model_of(model)
    is_opls = isinstance(fitted.method, OPLS)
    if kind is None:
        kind = "predictive" if is_opls and not find(model, Uncertainty) else "total"
    if kind not in _VIP_TITLES:
        raise ValueError(f"kind must be one of {', '.join(_VIP_TITLES)}, not {kind!r}.")
    if kind != "total" and not is_opls:
        raise ValueError(f"{_VIP_TITLES[kind]} needs a model fitted with method=OPLS().")
    values = np.asarray(fitted.vip if kind == "total" else getattr(fitted, f"vip_{kind}"))
    profile = lay_out(ax, variables_of(fitted), values, top)
    profile.series(values[None], _bounds(model, "vip", [0]) if kind == "total" else None)
    profile.mark(1, **LIMIT)
    return profile.titled(
        "VIP of the PLS model" if is_opls and kind == "total" else _VIP_TITLES[kind]
    )


def contributions(
    model: Any,
    X: Any,
    to: Literal["spe", "t2", "score"] = "spe",
    component: int = 1,
    *,
    signed: bool = False,
    top: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """What each variable adds to a row's SPE, T2 or score. Several rows give their mean.

    `signed` turns a share of SPE downwards if the variable is lower than the model expects.
    The other two always have a sign.
    """
    if to not in ("spe", "t2", "score"):
        raise ValueError(f'to must be "spe", "t2" or "score", not {to!r}.')
    fitted, is_signed = model_of(model), signed and to == "spe"
    index = component_index(component, fitted.n_components) if to == "score" else None
    values = on_host(getattr(fitted, f"{to}_contributions")(X))
    if is_signed:
        values = values * np.sign(on_host(fitted._on_x(algebra.x_residuals, X)))
    values = np.atleast_2d(values if index is None else values[..., index]).mean(axis=0)
    profile = lay_out(ax, variables_of(fitted), abs(values), top)
    profile.series(values[None])
    statistic = {"spe": "SPE", "t2": "T²", "score": f"score {component}"}[to]
    return profile.titled(
        f"{'Signed contribution' if is_signed else 'Contribution'} to {statistic}"
    )


def block_importance(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each block's share of each component's squared weights, stacked."""
    model = model_of(model)
    if not model.block_names:
        raise ValueError("This plot needs a model fitted with blocks=, or on a dict of tables.")
    shares, ax = np.asarray(model.block_importance), axes(ax)
    components, bottoms = np.arange(1, model.n_components + 1), shares.cumsum(axis=0) - shares
    layers = zip(shares, bottoms, colours(len(shares)), strict=True)
    handles = [ax.bar(components, share, 0.8, low, color=colour) for share, low, colour in layers]
    legend(ax, handles[::-1], model.block_names[::-1], beside=True)
    ax.set(xlim=(0.4, model.n_components + 0.6), ylim=(0, 1))
    count_ticks(ax)
    return label(ax, "Component", "Block importance")


def _vectors(
    source: Any, kind: str, components: Any, block: str, top: int | None, ax: Axes | None
) -> Axes:
    model = model_of(source)
    variables, member = variables_of(model, block), f"{block}_{kind}"
    if components is None:
        components = range(1, min(model.n_components, _DEFAULT_COMPONENTS) + 1)
    chosen = component_indices(components, model)
    vectors = np.asarray(getattr(model, member)).T[chosen]
    profile = lay_out(ax, variables, np.linalg.norm(vectors, axis=0), top)
    handles = profile.series(vectors, _bounds(source, member, chosen))
    names = [_component_name(model, index) for index in chosen]
    legend(profile.ax, handles, names, beside=True, title="Comp.")
    return profile.titled(f"{block.upper()} {kind[:-1]}")


def _component_name(model: Any, index: int) -> str:
    role = component_role(model, index)
    return f"{index + 1} {role[:4]}." if role else str(index + 1)


def _bounds(source: Any, member: str, columns: list[int]) -> Float[np.ndarray, "2 k p"] | None:
    if (uncertainty := find(source, Uncertainty)) is None:
        return None
    interval = getattr(uncertainty, member)
    ends = np.stack([interval.lower, interval.upper])
    return ends.reshape(2, ends.shape[1], -1).mT[:, columns]
