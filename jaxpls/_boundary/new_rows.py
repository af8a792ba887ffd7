"""Hand new rows to a fitted model, and the result back in the caller's kind of array."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..kernels._arithmetic import AnyArray, namespace
from .checks import is_traced, require_finite
from .holes import may_have_holes, require_no_empty
from .placement import Mode, mode_of
from .tables import Table, positions_of, read_table

_MISSING_ADVICE = 'Pass missing="skip" to use the observed cells.'


def apply_to_rows(
    compute: Callable[[AnyArray], AnyArray],
    name: str,
    data: Any,
    width: int,
    columns: tuple[str, ...] | None,
    model_leaf: AnyArray,
    row_axis: int = -2,
    allow_holes: bool = False,
) -> Any:
    """Run `compute` on `data` as an n x `width` matrix. A lone row loses `row_axis` again."""
    table = read_table(name, data, columns)
    mode = mode_of((table,))
    with (mode if mode is Mode.TENSOR else Mode.TRACED).computing():
        table, is_lone_row = _as_rows(table, width, columns)
        if allow_holes and may_have_holes(table):
            require_no_empty(table, 0)
        rows = table.values
        if mode is Mode.HOST and isinstance(model_leaf, np.ndarray):
            wide = rows.dtype.kind == "f" and rows.dtype.itemsize > 4
            rows = rows.astype(np.float64 if wide else model_leaf.dtype, copy=False)
        else:
            rows = jnp.asarray(rows.view() if mode is Mode.HOST else rows)
            rows = rows if rows.dtype.kind == "f" else rows.astype(float)
        with np.errstate(invalid="ignore"):
            result = compute(rows)
        # Any NaN or infinity in a row reaches its result, which is far smaller to search.
        if is_traced(result):
            result = jnp.where(jnp.isinf(result), jnp.nan, result)
        if not allow_holes and not _is_known_finite(result):
            require_finite(table, _MISSING_ADVICE)
        if is_lone_row:
            result = result.squeeze(row_axis)
        if table.export:
            return table.export(result)
    return np.array(result) if mode is Mode.HOST and _is_concrete_jax(result) else result


def _is_known_finite(result: AnyArray) -> bool:
    if is_traced(result) or not result.size:
        return False
    with jax.core.eval_context():
        return bool(namespace(result).isfinite(result).all())


def _is_concrete_jax(array: AnyArray) -> bool:
    return isinstance(array, jax.Array) and not is_traced(array)


def _as_rows(table: Table, width: int, columns: tuple[str, ...] | None) -> tuple[Table, bool]:
    values = table.values
    if values.ndim == 1 and width == 1:
        return table._replace(values=values[:, None]), False
    is_lone_row = values.ndim == 1
    if is_lone_row:
        if columns and table.index is not None and list(table.index) != list(range(width)):
            present = [str(label) for label in table.index]
            values = values[np.array(positions_of(table.name, columns, present))]
        table = Table(table.name, values[None], columns, export=table.export)
    if table.values.ndim != 2 or table.values.shape[1] != width:
        raise ValueError(
            f"{table.name} has shape {values.shape}, but the model takes rows of {width} values."
        )
    return table, is_lone_row
