"""Hand new rows to a fitted model, and the result back in the caller's kind of array."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from .._backend.arrays import AnyArray, is_concrete_jax, is_traced
from .._backend.devices import is_on_cpu
from .checks import all_finite, require_finite
from .holes import may_have_holes, require_no_empty
from .placement import Mode, mode_of
from .tables import Table, as_rows

_MISSING_ADVICE = 'Pass missing="skip" to use the observed cells.'


def apply_to_rows(
    compute: Callable[[PyTree, AnyArray], AnyArray],
    model: PyTree,
    table: Table,
    width: int,
    columns: tuple[str, ...] | None,
    row_axis: int = -2,
    allow_holes: bool = False,
) -> Any:
    """Run `compute` on `table` as an n x `width` matrix. A lone row loses `row_axis` again."""
    given, mode = table.values, mode_of((table,))
    # NumPy reads JAX's CPU arrays in place, and has nothing to compile for a new row count.
    in_numpy = all(map(is_on_cpu, (given, model.x.mean, model.x.side.rotations)))
    if in_numpy:
        table = table._replace(values=np.asarray(given))
        if any(isinstance(leaf, jax.Array) for leaf in (model.x.mean, model.x.side.rotations)):
            model = jax.tree.map(np.asarray, model)
    with mode.computing() if mode is Mode.TENSOR else nullcontext():
        table, is_lone_row = _as_rows(table, width, columns)
        if allow_holes and may_have_holes(table):
            require_no_empty(table, 0)
        with np.errstate(invalid="ignore"):
            result = compute(model, _as_floats(table.values, model, in_numpy))
        if is_traced(result):
            result = jnp.where(jnp.isinf(result), jnp.nan, result)
        # Through any component, a NaN or infinity reaches the result, which is faster to search.
        if not allow_holes and not (model.x.side.score_sd.size and _is_known_finite(result)):
            require_finite(table, _MISSING_ADVICE, may_lack_columns=True)
        if is_lone_row:
            result = result.squeeze(row_axis)
        if table.export:
            return table.export(result)
    if mode is Mode.JAX and isinstance(result, np.ndarray | np.generic):
        return jax.device_put(result, given.sharding if given.committed else None)  # type: ignore
    return np.array(result) if mode is Mode.HOST and is_concrete_jax(result) else result


def _as_floats(rows: AnyArray, model: PyTree, in_numpy: bool) -> AnyArray:
    if in_numpy:
        is_wide = rows.dtype.kind == "f" and rows.dtype.itemsize > 4
        return rows.astype(np.float64 if is_wide else model.x.mean.dtype, copy=False)
    if isinstance(rows, np.ndarray):  # A view, as JAX remembers an array that it once rounded.
        rows = jnp.asarray(rows.astype(rows.dtype.newbyteorder("="), copy=False).view())
    return rows if rows.dtype.kind == "f" else rows.astype(float)


def _is_known_finite(result: AnyArray) -> bool:
    return not is_traced(result) and result.size > 0 and all_finite(result)


def _as_rows(table: Table, width: int, columns: tuple[str, ...] | None) -> tuple[Table, bool]:
    rows, is_lone_row = as_rows(table, width, columns)
    if rows.values.ndim != 2 or rows.values.shape[1] != width:
        raise ValueError(
            f"{table.name} has shape {table.values.shape}, but the model takes rows of {width} "
            "values."
        )
    return rows, is_lone_row
