"""Checks on arguments. Values are checked when they are concrete; traced ones give NaN later."""

from __future__ import annotations

import operator
from typing import Any

import jax.core
import numpy as np
from jaxtyping import Bool

from .._backend.arrays import AnyArray, holds_everywhere, is_traced, namespace
from .._backend.chunks import Pooled, map_chunks
from .._backend.devices import host_bytes, is_on_cpu
from .._backend.programs import call_compiled
from .tables import Table

_SEARCHED_AT_ONCE = 2**20  # Cells.


def all_finite(values: AnyArray) -> bool:
    if not is_on_cpu(values):
        with jax.core.eval_context():
            return bool(call_compiled(_is_finite, values))
    values = np.asarray(values)
    if values.size <= _SEARCHED_AT_ONCE:
        return holds_everywhere(np.isfinite(values))
    most = max(_SEARCHED_AT_ONCE * len(values) // values.size, 1)
    return not map_chunks(lambda rows, _: Pooled(None, not _is_finite(rows)), values, most).summed


def _is_finite(values: AnyArray) -> Bool[AnyArray, ""]:
    return namespace(values).isfinite(values).all()


def require_finite(table: Table, missing_advice: str = "", may_lack_columns: bool = False) -> None:
    """`missing_advice` is for scattered holes. It would not help an empty row or column."""
    if is_traced(table.values) or table.values.dtype.kind in "iub":
        return
    if all_finite(table.values):
        return
    values = np.asarray(table.values)
    if (is_infinite := np.isinf(values)).any():
        raise ValueError(_first_of(table, "an infinite", is_infinite))
    if missing_advice and values.ndim == 2:
        if not may_lack_columns:
            require_no_empty(table, 1)
        if values.shape[1] > 1:
            require_no_empty(table, 0)
        else:
            blank = "Leave out rows with no value in any column, such as a file's blank lines."
            missing_advice = f"{blank} {missing_advice}"
    raise ValueError(f"{_first_of(table, 'a missing', np.isnan(values))}\n{missing_advice}".strip())


def _first_of(table: Table, what: str, is_bad: Bool[np.ndarray, "..."]) -> str:
    where = table.cell([int(i) for i in np.unravel_index(is_bad.argmax(), is_bad.shape)])
    return f"{table.name} has {what} value at {where} ({is_bad.sum()} in all)."


def require_no_empty(table: Table, axis: int, counted: np.ndarray | bool = True) -> None:
    """Every row (axis 0) or column (axis 1) that is `counted` must have a value."""
    if is_traced(table.values):
        return
    empty = np.flatnonzero(np.isnan(np.asarray(table.values)).all(axis=1 - axis) & counted)
    if len(empty):
        where = f"column {table.column(int(empty[0]))}" if axis else table.cell([int(empty[0])])
        raise ValueError(f"{table.name} has no value in {where} ({len(empty)} such). Leave it out.")


def require_same_rows(reference: Table, other: Table) -> None:
    n, m = len(reference.values), len(other.values)
    if n != m:
        raise ValueError(f"{reference.name} has {n} rows, but {other.name} has {m}.")
    if reference.index is None or other.index is None or reference.index.equals(other.index):
        return
    row = next(i for i in range(n) if not reference.index[i : i + 1].equals(other.index[i : i + 1]))
    raise ValueError(
        f"The indexes of {reference.name} and {other.name} disagree: row {row} is "
        f"{reference.index[row]} in one and {other.index[row]} in the other. Align them, "
        f"or pass {other.name}.to_numpy() to pair the rows by position."
    )


def read_count(name: str, count: Any, low: int, high: int | None = None, reason: str = "") -> int:
    """A concrete integer from `low` to `high`. `reason` says where the upper limit comes from."""
    if is_traced(count):
        raise TypeError(
            f"{name} sets array shapes, so it cannot be traced. To sweep over component counts, "
            "fit the largest and vmap over model.predict(X, n_components=k)."
        )
    if not _is_integer(count):
        raise TypeError(f"{name} must be an integer, not {count!r}.")
    count = operator.index(count)
    if count < low:
        raise ValueError(f"{name} must be at least {low}, not {count}.")
    if high is not None and count > high:
        raise ValueError(f"{name} is {count}, but can be at most {high}, {reason}.")
    return count


def _is_integer(value: Any) -> bool:
    try:
        operator.index(value)
    except TypeError:
        return False
    return not isinstance(value, bool)


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    available = host_bytes() if n_bytes > 2**28 else np.inf
    if n_bytes > available:
        need, room = _in_gb(n_bytes), _in_gb(available)
        raise MemoryError(f"{what} would take {need}, and this machine has {room}. {advice}")


def _in_gb(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:.0f} GB" if n_bytes >= 1e10 else f"{n_bytes / 1e9:.2g} GB"
