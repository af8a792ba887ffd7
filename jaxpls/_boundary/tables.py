"""Read whatever array the caller has as a numeric array, with its names."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import narwhals.stable.v2 as nw
import numpy as np

from ..kernels._arithmetic import AnyArray

_TENSOR_LIBRARIES = ("torch", "cupy")
_DLPACK_CPU = 1


class Table(NamedTuple):
    """An argument as a NumPy or JAX array."""

    name: str
    values: AnyArray
    columns: tuple[str, ...] | None = None
    index: Any = None
    """A pandas index, if the argument had one."""
    export: Callable[[AnyArray], Any] | None = None
    """Turns a result into the caller's kind of tensor."""

    def cell(self, position: Sequence[int]) -> str:
        """Where a value is, in words."""
        row = f"row {position[0]}"
        if self.index is not None and (label := self.index[position[0]]) != position[0]:
            row += f" (index {label})"
        if len(position) == 1:
            return row
        return f"{row}, column {self.column(position[1])}"

    def column(self, number: int) -> str:
        return repr(self.columns[number]) if self.columns else str(number)


def read_table(name: str, data: Any, wanted: tuple[str, ...] | None = None) -> Table:
    """Convert `data`. From a data frame, take the `wanted` columns in that order."""
    if type(data) is np.ndarray or isinstance(data, jax.Array):
        return _numeric(Table(name, data))
    if data is None:
        raise TypeError(f"{name} is None. Pass an array or a data frame.")
    if isinstance(data, np.ma.MaskedArray):
        values = _numeric(Table(name, np.asarray(data.data))).values
        return Table(name, np.where(np.ma.getmaskarray(data), np.nan, values))
    if hasattr(data, "tocsr") or getattr(data, "is_sparse", False) is True:
        raise TypeError(f"{name} is sparse, and centring would fill it in. Pass a dense array.")
    for kind in type(data).__mro__:
        if (library := kind.__module__.partition(".")[0]) in _TENSOR_LIBRARIES:
            return _numeric(_read_tensor(name, data, sys.modules[library]))
    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{name} has duplicate column names. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        return _read_frame(name, frame, wanted)
    if isinstance(frame, nw.Series):
        label = "" if frame.name is None else str(frame.name)
        table = _read_frame(name, frame.alias(label or name).to_frame(), None)
        return table._replace(values=table.values[:, 0], columns=(label,) if label else None)
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(data)[:1]):
        return _numeric(Table(name, jnp.asarray(data)))
    try:
        return _numeric(Table(name, np.asarray(data)))
    except ValueError as error:
        if "inhomogeneous" not in str(error):
            raise
        raise ValueError(f"The rows of {name} differ in length.") from None


def positions_of(name: str, wanted: Sequence[str], present: Sequence[str]) -> list[int]:
    """Where each wanted column is among those present."""
    position = {column: number for number, column in enumerate(present)}
    if absent := [column for column in wanted if column not in position]:
        raise ValueError(
            f"{name} has no column {absent[0]!r} ({len(absent)} of {len(wanted)} are absent). "
            f"Its columns start with {list(present[:5])}."
        )
    return [position[column] for column in wanted]


def _read_tensor(name: str, tensor: Any, library: Any) -> Table:
    if getattr(tensor, "requires_grad", False):
        raise ValueError(
            f"{name} requires grad, and PyTorch cannot differentiate through jaxpls. "
            f"Pass {name}.detach(), or use JAX arrays and jax.grad."
        )
    if "float16" in str(tensor.dtype) and library.__name__ == "torch":
        tensor = tensor.float()
    if tensor.__dlpack_device__()[0] == _DLPACK_CPU:
        return Table(name, np.from_dlpack(tensor), export=lambda a: library.asarray(np.array(a)))
    with jax.core.eval_context(), jax.enable_x64(True):
        # XLA reads only compact layouts, and flattening copies any other.
        compact = tensor.reshape(-1) if tensor.ndim else tensor
        values = jnp.from_dlpack(compact.ravel()).reshape(tuple(tensor.shape))
    return Table(name, values, export=library.from_dlpack)


def _read_frame(name: str, frame: nw.DataFrame, wanted: tuple[str, ...] | None) -> Table:
    columns = tuple(map(str, frame.columns))
    if len(set(columns)) < len(columns):
        repeated = next(column for column in columns if columns.count(column) > 1)
        raise ValueError(f"{name} has more than one column named {repeated!r}.")
    if wanted is not None and wanted != columns:
        frame, columns = frame[:, positions_of(name, wanted, columns)], wanted
    table = Table(name, np.empty(0), columns, nw.maybe_get_index(frame))
    if not columns:
        return table._replace(values=np.empty((len(frame), 0)))
    values = np.asarray(frame.to_native())
    if values.dtype.kind in "fiub" and _all_numeric(frame):
        return table._replace(values=values)
    read = [
        _read_column(table, number, series) for number, series in enumerate(frame.iter_columns())
    ]
    return table._replace(values=np.stack(read).T)


def _all_numeric(frame: nw.DataFrame) -> bool:
    return all(kind.is_numeric() or kind == nw.Boolean for kind in frame.schema.dtypes())


def _read_column(table: Table, number: int, series: nw.Series) -> np.ndarray:
    """One column as floats, with NaN for nulls."""
    is_null = series.is_null().to_numpy()
    values = np.full(len(series), np.nan, np.float32 if series.dtype == nw.Float32 else np.float64)
    present = series.drop_nulls()
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        values[~is_null] = present.to_numpy()
        return values
    cells = np.fromiter(present.to_list(), object, len(present))
    if (culprit := _first_non_number(cells)) is not None:
        position = (int(np.flatnonzero(~is_null)[culprit]), number)
        raise _not_a_number(table, position, cells[culprit])
    if series.dtype == nw.Categorical:
        raise TypeError(
            f"{table.name}'s column {table.column(number)} is categorical. "
            "Convert it to numbers, or to indicator columns."
        )
    values[~is_null] = cells
    return values


def _numeric(table: Table) -> Table:
    values = table.values
    if values.dtype.kind in "fiub" or jnp.issubdtype(values.dtype, jnp.floating):
        return table
    if values.dtype.kind == "c":
        raise TypeError(f"{table.name} is complex. PLS takes real numbers.")
    if values.dtype.kind not in "OUST" or values.ndim == 0:
        raise TypeError(f"{table.name} must hold real numbers, not {values.dtype}.")
    cells = np.asarray(values, object)
    if (culprit := _first_non_number(cells.ravel())) is not None:
        position = tuple(map(int, np.unravel_index(culprit, cells.shape)))
        raise _not_a_number(table, position, cells[position])
    return table._replace(values=cells.astype(np.float64))


def _first_non_number(cells: np.ndarray) -> int | None:
    """The cell to blame. Text that could not be read as a number comes before text that could."""
    numeric_text = None
    for number, cell in enumerate(cells):
        try:
            float(np.nan if cell is None else cell)
        except (TypeError, ValueError):
            return number
        if numeric_text is None and isinstance(cell, str | bytes):
            numeric_text = number
    return numeric_text


def _not_a_number(table: Table, position: Sequence[int], cell: Any) -> TypeError:
    kind = "text" if isinstance(cell, str | bytes) else f"a {type(cell).__name__}"
    has_comma = isinstance(cell, str) and cell.replace(",", "").strip("+- ").isdigit()
    advice = (
        "If that is a decimal comma, read the file with that as its decimal mark."
        if has_comma and "," in cell
        else "Convert the column to numbers, or leave it out."
    )
    return TypeError(f"{table.name} has {kind}, {cell!r}, at {table.cell(position)}. {advice}")
