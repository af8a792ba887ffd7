"""Read whatever array the caller has as a numeric array, with its names."""

from __future__ import annotations

import re
import reprlib
import sys
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Real
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.core
import jax.numpy as jnp
import narwhals.stable.v2 as nw
import numpy as np
from jaxtyping import Bool, Float, Shaped
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from .._backend.arrays import AnyArray

_TENSOR_LIBRARIES = ("torch", "cupy")
_DLPACK_HOST_MEMORY = (1, 3)  # Ordinary and pinned.
_DECIMAL_COMMA = re.compile(r"[+-]?[\d.]*,\d+([eE][+-]?\d+)?")


class Names(NamedTuple):
    """Column names, where the data had them."""

    x: tuple[str, ...] | None = None
    y: tuple[str, ...] | None = None


class Table(NamedTuple):
    """An argument as a NumPy or JAX array."""

    name: str
    values: AnyArray
    columns: tuple[str, ...] | None = None
    index: Any = None
    """A pandas index, if the argument had one."""
    export: Callable[[AnyArray], Any] | None = None
    """Turns a result into the caller's kind of tensor."""
    is_row: bool = False
    """Whether its vector is known to be one row, with a value for each of `columns`."""

    def cell(self, position: Sequence[int]) -> str:
        """Where a value is, in words."""
        row = f"row {position[0]}"
        if self.index is not None and (label := str(self.index[position[0]])) != str(position[0]):
            row += f" (index {label})"
        return row if len(position) == 1 else f"{row}, column {self.column(position[1])}"

    def column(self, number: int) -> str:
        return repr(self.columns[number]) if self.columns else str(number)


def read_table(
    name: str, data: Any, wanted: tuple[str, ...] | None = None, optional: Collection[str] = ()
) -> Table:
    """Convert `data`. From a data frame, or a row of one, take the `wanted` columns in that order.

    Those that are `optional` may be absent, and are then zero.
    """
    return _with_real_values(_read(name, data, wanted, optional))


def is_labelled(data: Any) -> bool:
    """Whether it is a data frame or a series."""
    if type(data) is np.ndarray:
        return False
    return is_pandas_dataframe(data) or is_pandas_series(data) or as_narwhals("", data) is not data


def index_of(data: Any) -> Any:
    """The row labels of a pandas object or a table, or of a dict of them, and otherwise None."""
    if isinstance(data, Mapping):
        return next((index for index in map(index_of, data.values()) if index is not None), None)
    has_index = isinstance(data, Table) or is_pandas_dataframe(data) or is_pandas_series(data)
    return data.index if has_index else None


def column_names(data: Any) -> tuple[str, ...] | None:
    """The names of a data frame's columns, as text."""
    if is_pandas_dataframe(data):
        return tuple(map(str, data.columns.tolist()))
    return tuple(map(str, data.columns)) if hasattr(data, "columns") else None


def as_rows(table: Table, width: int, columns: tuple[str, ...] | None) -> tuple[Table, bool]:
    """A vector as one row, or as a column where rows have one value. Also says if it was a row."""
    values = table.values
    if values.ndim != 1:
        return table, False
    if width == 1 and not table.is_row:
        return table._replace(values=values[:, None]), False
    return Table(table.name, values[None], columns, export=table.export), True


def labels_to_match(series: Table, columns: Sequence[str] | None) -> list[str] | None:
    """A series's index as column names, unless it only counts positions that are not the names."""
    return None if not columns or series.index is None else _as_names(series.index, columns)


def _as_names(
    index: Any, columns: Sequence[str], optional: Collection[str] = ()
) -> list[str] | None:
    given = index.tolist()
    labels, counts = list(map(str, given)), given == list(range(len(given)))
    are_the_names = set(columns).difference(optional) <= set(labels) <= set(columns)
    return None if counts and not are_the_names else labels


def positions_of(name: str, wanted: Sequence[str], present: Sequence[str]) -> list[int]:
    """Where each wanted column is among those present."""
    _require_distinct(name, present)
    position = {column: number for number, column in enumerate(present)}
    if absent := [column for column in wanted if column not in position]:
        raise ValueError(
            f"{name} has no column {absent[0]!r} ({len(absent)} of {len(wanted)} are absent). "
            f"Its columns start with {list(present[:5])}. {_why_absent(absent[0], present)}".strip()
        )
    return [position[column] for column in wanted]


def _why_absent(column: str, present: Sequence[str]) -> str:
    def loosely(name: str) -> str:
        return name.strip().casefold().removesuffix(".0")

    if alike := [other for other in present if loosely(other) == loosely(column)]:
        return f"Names must match exactly: rename {alike[0]!r} if it is that column."
    return _separator_advice(present)


def _separator_advice(columns: Sequence[str]) -> str:
    """A file read with the wrong separator has its whole header as one name."""
    marks = [mark for mark in ";\t" if len(columns) == 1 and mark in columns[0]]
    return f"If the file's separator is {marks[0]!r}, read it with that." if marks else ""


def _read(name: str, data: Any, wanted: tuple[str, ...] | None, optional: Collection[str]) -> Table:
    if type(data) is np.ndarray or isinstance(data, jax.Array):
        return Table(name, data)
    if isinstance(data, Table):
        return data
    if is_pandas_series(data):
        return _read_pandas_series(name, data, wanted, optional)
    if is_pandas_dataframe(data) and (table := _read_plain_pandas(name, data, wanted)):
        return table
    if isinstance(data, np.ma.MaskedArray):
        unmasked = read_table(name, np.asarray(data.data)).values
        return Table(name, np.where(np.ma.getmaskarray(data), np.nan, unmasked))
    if hasattr(type(data), "todense"):
        raise _sparse_error(name)
    if library := _tensor_library(data):
        return _read_tensor(name, data, library)
    match as_narwhals(name, data):
        case nw.DataFrame() as frame:
            return _read_frame(name, frame, wanted, optional)
        case nw.LazyFrame() as query:
            return _read_frame(name, query.collect(), wanted, optional)
        case nw.Series() as series:
            return _read_series(name, series)
    return Table(name, _read_sequence(name, data))


def _read_sequence(name: str, data: Any) -> AnyArray:
    try:
        values = np.asarray(data)
    except jax.errors.TracerArrayConversionError:
        return jnp.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length.") from error
    if values.ndim == 0 and values.dtype.kind in "OSU":
        raise TypeError(f"{name} must be an array or a data frame, not {reprlib.repr(data)}.")
    # One cell of text has turned the others into text too, and only that one is to blame.
    return np.asarray(data, object) if values.dtype.kind in "SU" else values


# PyTorch and CuPy.


def _tensor_library(data: Any) -> ModuleType | None:
    packages = (kind.__module__.partition(".")[0] for kind in type(data).__mro__)
    return next((sys.modules[name] for name in packages if name in _TENSOR_LIBRARIES), None)


def _read_tensor(name: str, tensor: Any, library: Any) -> Table:
    if library.__name__ == "torch":
        tensor = _exportable_from_torch(name, tensor, library)
    if tensor.__dlpack_device__()[0] in _DLPACK_HOST_MEMORY:
        return Table(name, np.from_dlpack(tensor), export=lambda a: library.asarray(np.array(a)))
    with jax.core.eval_context(), jax.enable_x64(True):
        # XLA reads only compact buffers that start at an aligned address. A slice of rows may
        # not, so it is copied, and `concatenate` is the copy that both libraries spell alike.
        fresh = library.concatenate([tensor.ravel()])
        values = jnp.from_dlpack(fresh).reshape(tuple(tensor.shape))
    return Table(name, values, export=library.from_dlpack)


def _exportable_from_torch(name: str, tensor: Any, torch: Any) -> Any:
    if tensor.requires_grad:
        raise ValueError(
            f"{name} requires grad, and PyTorch cannot differentiate through jaxpls. "
            f"Pass {name}.detach(), or use JAX arrays and jax.grad."
        )
    if tensor.layout != torch.strided:
        raise _sparse_error(name)
    return tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor


def _sparse_error(name: str) -> TypeError:
    return TypeError(f"{name} is sparse, and centring would fill it in. Pass a dense array.")


# Data frames.


def as_narwhals(name: str, data: Any) -> Any:
    """`data` wrapped if it is a data frame or a series, and otherwise as it is."""
    # For anything else narwhals searches the disk for plugins, which takes as long as many fits.
    if isinstance(data, np.ndarray | jax.Array | list | tuple | range):
        return data
    try:
        return nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        _require_distinct(name, [str(column) for column in data.columns])
        raise


def _require_distinct(name: str, columns: Sequence[str]) -> None:
    if len(set(columns)) < len(columns):
        [(repeated, _)] = Counter(columns).most_common(1)
        raise ValueError(f"{name} has more than one column named {repeated!r}.")


def _read_series(name: str, series: nw.Series) -> Table:
    label = "" if series.name is None else str(series.name)
    if series.implementation.is_polars() and series.dtype.is_float():
        return Table(name, series.to_numpy(), (label,) if label else None)
    table = _read_frame(name, series.alias(label or name).to_frame())
    return table._replace(values=table.values[:, 0], columns=(label,) if label else None)


def _read_frame(
    name: str,
    frame: nw.DataFrame,
    wanted: tuple[str, ...] | None = None,
    optional: Collection[str] = (),
) -> Table:
    columns = tuple(map(str, frame.columns))
    _require_distinct(name, columns)
    if wanted is None or wanted == columns:
        return _read_columns(name, frame, columns)
    taken = _columns_to_take(wanted, optional, columns)
    table = _read_columns(name, frame[:, positions_of(name, taken, columns)], taken)
    return _with_zeros(table, wanted)


def _columns_to_take(
    wanted: tuple[str, ...], optional: Collection[str], present: Sequence[str]
) -> tuple[str, ...]:
    excused = set(optional).difference(present)
    return tuple(column for column in wanted if column not in excused) or wanted


def _with_zeros(table: Table, wanted: tuple[str, ...]) -> Table:
    """The table with zeros for the `wanted` columns that it lacks."""
    if table.columns == wanted:
        return table
    table = _with_real_values(table)
    values = np.zeros((len(table.values), len(wanted)), table.values.dtype)
    values[:, positions_of(table.name, table.columns or (), wanted)] = table.values
    return table._replace(values=values, columns=wanted)


def _read_columns(name: str, frame: nw.DataFrame, columns: tuple[str, ...]) -> Table:
    # A loop over the columns of a spectrum would take longer than the fit.
    index = nw.maybe_get_index(frame)
    is_numeric = _which_are_numeric(frame)
    if columns and is_numeric.all():
        return Table(name, _read_numeric_columns(frame), columns, index)

    values = np.empty(frame.shape)
    table = Table(name, values, columns, index)
    for number in np.flatnonzero(~is_numeric).tolist():
        values[:, number] = _read_column(table, number, frame[:, number])
    if is_numeric.any():
        values[:, is_numeric] = _read_numeric_columns(frame[:, np.flatnonzero(is_numeric)])
    return table


def _which_are_numeric(frame: nw.DataFrame) -> Bool[np.ndarray, " p"]:
    # Translating the type of each column of a spectrum would take longer than the fit.
    native_types = set(getattr(frame.to_native(), "dtypes", [None]))
    if {str(kind).lower() for kind in native_types} <= {"float64", "float32", "int64"}:
        return np.ones(frame.shape[1], bool)
    kinds = frame.schema.dtypes()
    return np.array(
        [kind.is_float() or kind.is_integer() or kind.is_boolean() for kind in kinds], bool
    )


def _read_numeric_columns(frame: nw.DataFrame) -> Shaped[np.ndarray, "n p"]:
    """All columns at once, in their common type, with NaN for nulls."""
    if not frame.implementation.is_pandas():
        values = frame.to_numpy()
        # To make room for a null, polars turns short integers into float32. A wide schema is slow
        # to read, so the first column is asked first.
        if values.dtype == np.float32 and not (_has_floats(frame[:, :1]) or _has_floats(frame)):
            return values.astype(np.float64)
        return values
    # Unless it is told a type, pandas turns nullable or mixed columns into Python objects.
    native = frame.to_native()
    kinds = set(native.dtypes)
    common = np.result_type(*(getattr(kind, "numpy_dtype", kind) for kind in kinds))
    if all(isinstance(kind, np.dtype) for kind in kinds):
        return native.to_numpy(common)
    return native.to_numpy(common if common.kind == "f" else np.float64, na_value=np.nan)


def _has_floats(frame: nw.DataFrame) -> bool:
    return any(kind.is_float() for kind in frame.schema.dtypes())


def _read_column(table: Table, number: int, series: nw.Series) -> Float[np.ndarray, " n"]:
    """A column of Python objects, decimals or text, with NaN for nulls."""
    cells = np.fromiter(series.to_list(), object, len(series))
    cells[series.is_null().to_numpy()] = None
    if (row := _first_non_number(cells)) is not None:
        raise _not_a_number(table, (row, number), cells[row])
    if series.dtype in (nw.Categorical, nw.Enum):
        raise TypeError(
            f"{table.name}'s column {table.column(number)} is categorical. "
            "Convert it to numbers, or to indicator columns."
        )
    return cells.astype(np.float64)


# pandas, whose series may be a row, and whose usual frames need no translation.


def _read_plain_pandas(name: str, frame: Any, wanted: tuple[str, ...] | None) -> Table | None:
    """A frame of NumPy's numbers with the wanted columns. Wrapping it costs a small fit's time."""
    columns = column_names(frame)
    if not columns or wanted not in (None, columns):
        return None
    kinds = set(frame.dtypes.to_numpy().tolist())
    if not all(map(_is_plain, kinds)):
        return None
    _require_distinct(name, columns)
    return Table(name, frame.to_numpy(np.result_type(*kinds)), columns, frame.index)


def _is_plain(kind: object) -> bool:
    return isinstance(kind, np.dtype) and kind.kind in "fiub"


def _read_pandas_series(
    name: str, series: Any, wanted: tuple[str, ...] | None, optional: Collection[str]
) -> Table:
    label = "" if series.name is None else str(series.name)
    if wanted and (present := _names_of_row(series, label, wanted, optional)):
        taken = _columns_to_take(wanted, optional, present)
        cells = (
            series.to_numpy() if _is_plain(series.dtype) else series.to_numpy(object, na_value=None)
        )
        row = Table(name, cells[None, positions_of(name, taken, present)], taken)
        return Table(
            name, _with_zeros(_with_real_values(row), wanted).values[0], wanted, is_row=True
        )
    if _is_plain(series.dtype):
        return Table(name, series.to_numpy(), (label,) if label else None, series.index)
    return _read_series(name, nw.from_native(series, series_only=True))


def _names_of_row(
    series: Any, label: str, wanted: tuple[str, ...], optional: Collection[str]
) -> list[str] | None:
    """The index as column names, if the series is a row."""
    if len(wanted) > 1:
        return _as_names(series.index, wanted, optional)
    # With one column wanted, it may be that column, and a row number may equal the column's name.
    column = next(iter(wanted))
    is_that_column = label == column and series.dtype != object
    if is_that_column or (not label and series.index.dtype.kind != "O"):
        return None
    present = _as_names(series.index, wanted)
    return present if present and column in present else None


# Cells that are not real numbers.


def _with_real_values(table: Table) -> Table:
    dtype = table.values.dtype
    if dtype.kind in "fiub" or jnp.issubdtype(dtype, jnp.floating):
        return table
    if dtype.kind == "c":
        raise TypeError(f"{table.name} is complex. PLS takes real numbers.")
    if dtype.kind not in "OSTU" or table.values.ndim == 0:
        raise TypeError(f"{table.name} must hold real numbers, not {dtype}.")
    cells = np.asarray(table.values, object)
    if (culprit := _first_non_number(cells.ravel())) is not None:
        position = tuple(map(int, np.unravel_index(culprit, cells.shape)))
        raise _not_a_number(table, position, cells[position])
    return table._replace(values=cells.astype(np.float64))


def _first_non_number(cells: Shaped[np.ndarray, " k"]) -> int | None:
    """The cell to blame. Text that could not be read as a number comes before text that could."""
    if all(issubclass(kind, Real) for kind in set(map(type, cells))):
        return None
    for number, cell in enumerate(cells):
        try:
            float(np.nan if cell is None else cell)
        except (TypeError, ValueError):
            return number
    return next((k for k, cell in enumerate(cells) if isinstance(cell, str | bytes)), None)


def _not_a_number(table: Table, position: Sequence[int], cell: Any) -> TypeError:
    kind = "text" if isinstance(cell, str | bytes) else f"a value of type {type(cell).__name__}"
    advice = _separator_advice(table.columns or ()) or (
        "If that is a decimal comma, read the file with that as its decimal mark."
        if isinstance(cell, str) and _DECIMAL_COMMA.fullmatch(cell.strip())
        else "Convert the column to numbers, or leave it out."
    )
    where = table.cell(position)
    return TypeError(f"{table.name} has {kind}, {reprlib.repr(cell)}, at {where}. {advice}")
