"""Read what the plots are given."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import equinox as eqx
import numpy as np
from jaxtyping import Float

from .._backend.arrays import is_traced
from .._inputs.checks import read_count
from .._inputs.tables import Table, index_of, read_table
from .._results.estimators import fitted_part
from .._results.model import PLSModel
from ._profiles import Variables, arrange

Kind = TypeVar("Kind")
# The first that is set holds the most. An estimator's members end in an underscore.
_HOLDERS = "selection_", "classifier_", "model_", "model"


def find(source: Any, kind: type[Kind]) -> Kind | None:
    """The `kind` of thing that a result or an estimator is, or has inside."""
    return next((layer for layer in _layers(source) if isinstance(layer, kind)), None)


def member(source: Any, name: str) -> Any:
    """A field of the outermost result that has it, or None. An estimator's own are settings."""
    results = (vars(layer) for layer in _layers(source) if isinstance(layer, eqx.Module))
    return next((fields[name] for fields in results if name in fields), None)


def require(source: Any, kind: type[Kind], maker: str) -> Kind:
    if (found := find(source, kind)) is None:
        raise TypeError(f"This plot needs the result of {maker}, not {type(source).__name__}.")
    return found


def model_of(source: Any) -> PLSModel:
    if (model := find(source, PLSModel)) is None:
        raise TypeError(
            "This plot needs a model, a result with one, or a fitted estimator from "
            f"jaxpls.sklearn, not {type(source).__name__}."
        )
    require_single(model, model.x_mean.ndim > 1)
    return model


def _layers(source: Any) -> Iterator[Any]:
    while source is not None:
        yield source
        fitted_part(source)  # Refuses an estimator that is not fitted.
        members = getattr(source, "__dict__", {})
        source = next((members[name] for name in _HOLDERS if members.get(name) is not None), None)


def require_single(source: Any, is_stack: bool) -> None:
    if is_traced(source) or is_stack:
        raise ValueError(
            "Traced and stacked results cannot be plotted. "
            "Take one out of a stack with jax.tree.map(lambda a: a[i], stack)."
        )


def component_index(component: Any, n_components: int) -> int:
    return read_count("component", component, 1, n_components, "as many as were fitted") - 1


def component_indices(components: int | Sequence[int], model: PLSModel) -> list[int]:
    return [component_index(number, model.n_components) for number in np.ravel(components)]


def component_pair(components: Sequence[int], model: PLSModel) -> list[int]:
    chosen = component_indices(components, model)
    if len(set(chosen)) != 2 or len(chosen) != 2:
        raise ValueError(f"components must be two different numbers, not {components}.")
    return chosen


def component_role(model: PLSModel, index: int) -> str:
    """For OPLS, "predictive" or "orthogonal". Other methods have one kind only."""
    if model.n_predictive == model.n_components:
        return ""
    return "predictive" if index < model.n_predictive else "orthogonal"


def component_title(model: PLSModel, index: int, what: str = "Score") -> str:
    role, block = component_role(model, index), "x" if model.method.describes_x else "y"
    share = float(getattr(model, f"r2{block}_per_component")[index])
    return f"{what} {index + 1}{role and ', '}{role} ({share:.1%} of {block.upper()})"


def target_index(target: Any, names: list[str]) -> int:
    if not isinstance(target, str):
        return read_count("target", target, 0, len(names) - 1, "the last column of Y")
    if target not in names:
        raise ValueError(f"There is no target {target!r}. The targets start with {names[:5]}.")
    return names.index(target)


def variables_of(model: PLSModel, block: str = "x") -> Variables:
    if block not in ("x", "y"):
        raise ValueError(f'block must be "x" or "y", not {block!r}.')
    loadings = np.asarray(getattr(model, f"{block}_loadings"))
    names = model.feature_names if block == "x" else model.y_names
    return arrange(names, loadings[:, :1].sum(axis=1))


def on_host(values: Any) -> np.ndarray:
    """Any kind of result as NumPy, wherever its device is."""
    return np.asarray(read_table("values", values).values)


def rows_of(X: Any, result: Any, width: int) -> Table:
    """What a model gave for the rows of X, as a matrix with X's index."""
    values: Float[np.ndarray, "n width"] = on_host(result).reshape(-1, width)
    indexes = map(index_of, X.values() if isinstance(X, Mapping) else [X])  # X may be blocks.
    index = next((index for index in indexes if index is not None), None)
    # The index of a lone row names its columns.
    return Table(
        "X", values, index=index if index is not None and len(index) == len(values) else None
    )


def row_names(index: Any, n_rows: int) -> list[str]:
    """A data frame's own labels, or else the row numbers."""
    return [
        str(label)
        for label in (range(n_rows) if index is None else index.to_flat_index().astype(str))
    ]
