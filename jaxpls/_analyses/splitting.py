"""Split rows into a training set and a test set."""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxtyping import Int

from .._backend.arrays import is_traced
from .._inputs.blocks import read_x
from .._inputs.checks import read_count, require_finite, require_same_rows
from .._inputs.problem import as_matrix
from .._inputs.schemes import read_labels
from .._inputs.tables import Table, read_table
from .._resampling.spread import spread_rows

_MISSING_ADVICE = "Distances need complete rows: drop or fill in the others."


def kennard_stone(
    X: Any, n_train: int, *, Y: Any = None, groups: Any = None
) -> tuple[Int[np.ndarray, " train"], Int[np.ndarray, " test"]]:
    """Choose training rows that cover the data, and leave the others for testing.

    It starts from the two rows that are farthest apart, and keeps adding the row that is farthest
    from all those chosen. Distances are Euclidean, in X as it is given, so scale it first if its
    columns have different units. Memory is linear in the rows.

    Args:
        X: The features, n x p.
        n_train: How many rows to train on, from 2 to n - 1.
        Y: The targets, for SPXY: distances in X and in Y are added, each over its largest.
        groups: A label for each row. A chosen row brings its whole group, so the last group may
            take the count past `n_train`.

    Returns:
        The numbers of the training rows in the order of choice, and of the test rows in their own.
    """
    x = _read_block("X", X)
    blocks, n = [x] if Y is None else [x, _read_block("Y", Y)], len(x.values)
    require_same_rows(x, blocks[-1])
    n_train = read_count("n_train", n_train, 2, n - 1, f"to leave one of {n} rows for testing")
    units = np.arange(n) if groups is None else read_labels("groups", groups, x)[1]
    train = spread_rows([np.asarray(block.values) for block in blocks], n_train, units)
    if len(train) == n:
        raise ValueError(
            f"With whole groups, n_train={n_train} takes all {n} rows and leaves none for testing. "
            "Lower it, or use smaller groups."
        )
    return train, np.setdiff1d(np.arange(n), train, assume_unique=True)


def _read_block(name: str, data: Any) -> Table:
    table = read_x(data)[0] if name == "X" else read_table(name, data)
    if is_traced(table.values):
        raise TypeError(f"kennard_stone returns concrete row numbers, so {name} cannot be traced.")
    table = as_matrix(table._replace(values=np.asarray(table.values)))
    require_finite(table, _MISSING_ADVICE)
    return table
