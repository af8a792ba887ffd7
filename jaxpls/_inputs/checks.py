"""Checks on arguments. Values are checked when they are concrete; traced ones give NaN later."""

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


def require_finite(table: Table, missing_advice: str = "") -> None:
    if is_traced(table.values) or table.values.dtype.kind in "iub":
        return
    if all_finite(table.values):
        return
    values = np.asarray(table.values)
    infinite = np.argwhere(np.isinf(values))
    positions = infinite if len(infinite) else np.argwhere(np.isnan(values))
    what, advice = ("an infinite", "") if len(infinite) else ("a missing", missing_advice)
    where = table.cell(positions[0].tolist())
    message = f"{table.name} has {what} value at {where} ({len(positions)} in all).\n{advice}"
    raise ValueError(message.strip())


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
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:.0f} GB, and this machine has "
            f"{available / 1e9:.0f} GB. {advice}"
        )
