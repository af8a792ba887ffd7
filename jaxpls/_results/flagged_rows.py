"""Tables of statistics with an entry for each row, under the rows' own labels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Shaped

from .._backend.arrays import AnyArray
from .display import Report, formatted, labelled_frame

_MOST_ROWS_SHOWN = 20


def row_frame(index: Any, columns: Mapping[str, Shaped[np.ndarray, " n"]], backend: str) -> Any:
    n = len(next(iter(columns.values())))
    if index is not None and backend == "pandas":  # Keeps its type, its name and its levels.
        return labelled_frame("row", range(n), columns, backend).set_axis(index)
    if index is not None and index.dtype == object:  # A polars column has one type.
        index = list(map(str, index))
    return labelled_frame("row", range(n) if index is None else index, columns, backend)


def flagged_report(
    title: str,
    index: Any,
    statistics: Mapping[str, Float[np.ndarray, " n"]],
    flags: Mapping[str, Bool[np.ndarray, " n"]],
    limits: Mapping[str, Float[AnyArray, ""]],
) -> Report:
    """The rows that have any flag, and which limits each is over."""
    is_flagged = np.any(list(flags.values()), axis=0)
    flagged = np.flatnonzero(is_flagged)
    heading = f"{title}: {len(flagged)} of {len(is_flagged)} row(s) flagged. Limits: "
    heading += ", ".join(f"{name} {limit:#.4g}" for name, limit in limits.items())
    rows = flagged[:_MOST_ROWS_SHOWN]
    columns = [
        ("row", [str(row if index is None else index[row]) for row in rows]),
        *((name, formatted(values[rows], "#.4g")) for name, values in statistics.items()),
        ("over", [", ".join(name for name in flags if flags[name][row]) for row in rows]),
    ]
    notes = [f"And {len(flagged) - len(rows)} more."] if len(flagged) > len(rows) else []
    return Report(heading, columns if len(rows) else (), notes)
