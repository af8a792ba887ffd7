"""Read what the plots are given."""

from typing import Any

import numpy as np

from .._backend.arrays import is_traced
from .._inputs.checks import read_count
from .._inputs.tables import read_table
from .._results.model import PLSModel


def model_of(source: Any) -> PLSModel:
    model = source
    while not isinstance(model, PLSModel):
        if not hasattr(model, "model"):
            raise TypeError(
                f"This plot needs a model, or a result with one, not {type(source).__name__}."
            )
        model = model.model
    require_single(model, model.x_mean.ndim > 1)
    return model


def require_kind(source: Any, kind: type, maker: str) -> None:
    if not isinstance(source, kind):
        raise TypeError(f"This plot needs the result of {maker}, not {type(source).__name__}.")


def require_single(source: Any, is_stack: bool) -> None:
    if is_traced(source) or is_stack:
        raise ValueError(
            "Traced and stacked results cannot be plotted. "
            "Take one out of a stack with jax.tree.map(lambda a: a[i], stack)."
        )


def component_index(component: Any, n_components: int) -> int:
    return read_count("component", component, 1, n_components, "as many as were fitted") - 1


def target_index(target: Any, names: list[str]) -> int:
    if not isinstance(target, str):
        return read_count("target", target, 0, len(names) - 1, "the last column of Y")
    if target not in names:
        raise ValueError(f"There is no target {target!r}. The targets start with {names[:5]}.")
    return names.index(target)


def block_names(model: PLSModel, block: str) -> list[str]:
    if block not in ("x", "y"):
        raise ValueError(f'block must be "x" or "y", not {block!r}.')
    return model.x_names if block == "x" else model.y_names


def on_host(values: Any) -> np.ndarray:
    """Any kind of result as NumPy, wherever its device is."""
    return np.asarray(read_table("values", values).values)


def row_labels(X: Any, n_rows: int) -> list[str]:
    """A data frame's index, or else the row numbers."""
    index = getattr(X, "index", None)
    has_index = index is not None and not callable(index) and len(index) == n_rows
    return [str(label) for label in (index if has_index else range(n_rows))]  # pyright: ignore
