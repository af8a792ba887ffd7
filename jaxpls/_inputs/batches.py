"""Read batches of rows, and cut arrays into them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from .._backend.arrays import is_traced
from .checks import read_count, require_finite, require_memory, require_same_rows
from .options import non_negative, read_vector
from .placement import Mode, float_type
from .problem import as_matrix
from .tables import Names, Table, as_rows, column_names, read_table

_PIECE_ELEMENTS = 2**21  # The most that is copied at once, unless the rows are very long.
_BYTES_PER_PRODUCT = 96.0  # A merge holds the waiting rows, three factors and their products.
_MISSING_ADVICE = "Moments need complete rows: drop or fill in the others."


class Layout(NamedTuple):
    """What the first batch fixes for all that follow."""

    p: int
    q: int
    names: Names
    y_is_vector: bool
    input_type: str
    """The coarsest float type of any batch."""


class Batch(NamedTuple):
    x: Table
    y: Table
    weight: Float[np.ndarray, " n"]
    layout: Layout

    def pieces(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """X, Y and weights of consecutive, checked rows on the host, few enough to copy."""
        size = max(_PIECE_ELEMENTS // (self.layout.p + self.layout.q), 64)
        for start in range(0, len(self.weight), size):
            rows = slice(start, start + size)
            yield _finite_rows(self.x, rows), _finite_rows(self.y, rows), self.weight[rows]


def row_batches(
    X: Any, Y: Any, sample_weight: Any = None, *, batch_rows: int = 8192
) -> Iterator[tuple[Any, ...]]:
    """Cut arrays into consecutive batches, reading nothing until a batch is used.

    Takes whatever can be sliced by rows: memory-mapped, HDF5 or Zarr arrays, and data frames.
    """
    batch_rows = read_count("batch_rows", batch_rows, 1)
    arrays = {"X": X, "Y": Y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    lengths = {name: a.shape[0] if hasattr(a, "shape") else len(a) for name, a in arrays.items()}
    for name, length in lengths.items():
        if length != lengths["X"]:
            raise ValueError(f"X has {lengths['X']} rows, but {name} has {length}.")
    return (
        tuple(array[start : start + batch_rows] for array in arrays.values())
        for start in range(0, lengths["X"], batch_rows)
    )


def read_batches(batches: Iterable[Any]) -> Iterator[Batch]:
    if hasattr(batches, "shape") or not isinstance(batches, Iterable):
        raise TypeError(
            f"batches must be an iterable of (X, Y) pairs, not a {type(batches).__name__}. "
            "jaxpls.row_batches(X, Y) makes one from arrays."
        )
    layout = None
    for number, parts in enumerate(batches):
        if not isinstance(parts, tuple | list) or len(parts) not in (2, 3):
            raise TypeError(
                f"Batch {number} must be (X, Y) or (X, Y, sample_weight). "
                "jaxpls.row_batches(X, Y) makes batches from arrays."
            )
        batch = read_batch(*parts, layout=layout, source=f" of batch {number}")
        layout = batch.layout
        yield batch
    if layout is None:
        raise ValueError("batches is empty. A generator can be used only once.")


def read_batch(
    X: Any, Y: Any, sample_weight: Any = None, *, layout: Layout | None = None, source: str = ""
) -> Batch:
    """Convert one batch, with its columns in the order of `layout`."""
    names = layout.names if layout else Names()
    x, y = read_table(f"X{source}", X, names.x), read_table(f"Y{source}", Y, names.y)
    for table, given, known in (x, X, names.x), (y, Y, names.y):
        if known and (new := set(column_names(given) or ()).difference(known)):
            raise ValueError(
                f"{table.name} has the column {min(new)!r}, which the earlier rows lack. "
                "Give all batches the same columns."
            )
    if is_traced(x.values, y.values, sample_weight):
        raise TypeError(
            "Moments are accumulated in float64 outside jit, vmap and grad, so a batch cannot be "
            "traced. Use jaxpls.fit there."
        )
    y_is_vector = y.values.ndim == 1
    with Mode.TENSOR.computing():
        if layout and _is_lone_row(x, y, layout):
            x, y = as_rows(x, layout.p, names.x)[0], Table(y.name, y.values.reshape(1, -1), names.y)
            sample_weight = None if sample_weight is None else np.ravel(sample_weight)
        x, y = as_matrix(x), as_matrix(y)
    require_same_rows(x, y)
    names, input_type = Names(x.columns, y.columns), float_type(Mode.HOST, x, y).name
    found = Layout(x.values.shape[1], y.values.shape[1], names, y_is_vector, input_type)
    if layout is None:
        width = found.p + found.q
        advice = "Use fewer columns, or jaxpls.fit, whose memory does not grow with their square."
        require_memory(_BYTES_PER_PRODUCT * width**2, f"The moments of {width} columns", advice)
    layout = common_layout(layout or found, found, source)
    return Batch(x, y, _read_weight(f"sample_weight{source}", sample_weight, x), layout)


def _is_lone_row(x: Table, y: Table, layout: Layout) -> bool:
    return x.is_row or (x.values.shape == (layout.p,) and y.values.size == layout.q)


def common_layout(earlier: Layout, later: Layout, source: str) -> Layout:
    """Columns without names are matched by position, and take the names that others give them."""
    for name, expected, width in ("X", earlier.p, later.p), ("Y", earlier.q, later.q):
        if width != expected:
            raise ValueError(
                f"{name}{source} has {width} column(s), but the earlier rows have {expected}."
            )
    names = Names(earlier.names.x or later.names.x, earlier.names.y or later.names.y)
    return earlier._replace(names=names, input_type=min(earlier.input_type, later.input_type))


def _read_weight(name: str, data: Any, x: Table) -> Float[np.ndarray, " n"]:
    """The weights as given: rescaling them would change what this batch counts for."""
    if data is None:
        return np.broadcast_to(1.0, len(x.values))
    with Mode.TENSOR.computing():
        table = read_vector(name, data, "row")
        require_same_rows(x, table)
        return np.asarray(non_negative(table), float)


def _finite_rows(table: Table, rows: slice) -> np.ndarray:
    index = range(len(table.values)) if table.index is None else table.index
    with Mode.TENSOR.computing():
        piece = table._replace(values=table.values[rows], index=index[rows])
        require_finite(piece, _MISSING_ADVICE, may_lack_columns=len(piece.values) < len(index))
    return np.asarray(piece.values)
