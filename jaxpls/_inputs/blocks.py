"""X in named blocks of columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, is_traced, known_or_ones, namespace
from ..steps._columns import column_numbers
from .checks import require_same_rows
from .tables import Table, as_rows, column_names, read_table


class Blocks(NamedTuple):
    names: tuple[str, ...]
    columns: tuple[tuple[int, ...], ...]
    """Each block's columns in raw X."""
    features: tuple[tuple[int, ...], ...]
    """And in X after the steps."""

    def side_by_side(self, widths: list[int]) -> Self:
        return self._replace(features=_runs(widths))

    def keeping(self, features: list[int]) -> Self:
        """Once X is cut down to these columns."""
        place = {feature: number for number, feature in enumerate(features)}
        kept = (tuple(place[j] for j in each if j in place) for each in self.features)
        return self._replace(features=tuple(kept))

    def in_order(self, option: str, values: Mapping[Any, Any], default: Any = None) -> list[Any]:
        """The entry of each block, from an option that is a dict."""
        values = {str(name): value for name, value in values.items()}
        if unknown := [name for name in values if name not in self.names]:
            raise ValueError(f"{option} has {unknown[0]!r}, but the blocks are {list(self.names)}.")
        if default is None and (absent := [name for name in self.names if name not in values]):
            raise ValueError(f"{option} has nothing for the block {absent[0]!r}.")
        return [values.get(name, default) for name in self.names]


def read_x(X: Any, blocks: Any = None) -> tuple[Table, Blocks | None]:
    """One table or a dict of them, with the option `blocks`."""
    if not is_dict_of_tables(X):
        x = read_table("X", X)
        return x, None if blocks is None else _read_blocks(blocks, x)
    if blocks is not None:
        raise ValueError("X is a dict of tables, which are its blocks. Leave blocks= out.")
    tables = [_as_block(read_table(f"X[{name!r}]", part)) for name, part in X.items()]
    names, runs = tuple(map(str, X)), _runs([table.values.shape[1] for table in tables])
    columns = [column for table in tables for column in table.columns or ()]
    if len(columns) <= runs[-1][-1] or len(set(columns)) < len(columns):
        each = (table.columns or range(table.values.shape[1]) for table in tables)
        columns = [f"{name}:{c}" for name, own in zip(names, each, strict=True) for c in own]
    is_named = any(table.columns for table in tables)
    return _joined(tables, tuple(columns) if is_named else None), Blocks(names, runs, runs)


def read_new_blocks(
    X: Mapping[Any, Any], blocks: Blocks, names: tuple[str, ...] | None, unread: set[str]
) -> Table:
    """New rows in a dict of tables, with their columns where the model has them."""
    tables, parts = [], blocks.in_order("X", X)
    for block, numbers, part in zip(blocks.names, blocks.columns, parts, strict=True):
        wanted = names and tuple(names[j] for j in numbers)
        # The block's name was put in front of its columns', unless they came with it.
        prefix = "" if set(wanted or ()) & set(column_names(part) or ()) else f"{block}:"
        wanted = wanted and tuple(name.removeprefix(prefix) for name in wanted)
        optional = {names[j].removeprefix(prefix) for j in numbers if names and names[j] in unread}
        table = read_table(f"X[{block!r}]", part, wanted, optional)
        tables.append(as_rows(table, len(numbers), wanted)[0])
        if tables[-1].values.shape[1:] != (len(numbers),):
            raise ValueError(
                f"{table.name} has shape {table.values.shape}, but the model takes rows of "
                f"{len(numbers)} values."
            )
    joined = _joined(tables, names)
    return joined._replace(values=joined.values[:, np.argsort(np.concatenate(blocks.columns))])


def is_dict_of_tables(X: Any) -> bool:
    """A dict of single columns is more likely meant as a data frame."""
    if type(X) is np.ndarray or not isinstance(X, Mapping):
        return False
    return any(len(getattr(part, "shape", None) or np.shape(part)) > 1 for part in X.values())


def with_block_weights(
    feature_weight: Float[AnyArray, " p"] | None, blocks: Blocks, given: Any, dtype: np.dtype
) -> Float[AnyArray, " p"]:
    """By default a block is divided by the root of the number of its columns in use."""
    order = np.argsort(np.concatenate(blocks.features))
    block_of = np.repeat(np.arange(len(blocks.names)), list(map(len, blocks.features)))[order]
    weight = np.ones(len(order), dtype) if feature_weight is None else feature_weight
    if given is None:
        in_use = np.bincount(block_of, known_or_ones(weight) > 0).clip(min=1)
        return weight * (in_use**-0.5).astype(dtype)[block_of]
    if not isinstance(given, Mapping):
        raise TypeError(f"block_weight must be a dict with a number for each block, not {given!r}.")
    each = blocks.in_order("block_weight", given)
    factors = (namespace(*each) if is_traced(each) else np).asarray(each, dtype)
    if factors.ndim > 1 or not (is_traced(each) or np.all((factors >= 0) & (factors < np.inf))):
        raise ValueError(f"Each block_weight must be one number, 0 or more, not {given}.")
    return weight * factors[block_of]


def _read_blocks(blocks: Any, x: Table) -> Blocks:
    if not isinstance(blocks, Mapping) or not blocks:
        raise TypeError(f"blocks must be a dict of names and their columns, not {blocks!r}.")
    p = x.values.shape[-1]
    columns = tuple(column_numbers(f"The block {k!r}", v, x.columns, p) for k, v in blocks.items())
    times = np.bincount(np.concatenate(columns), minlength=p)
    if len(wrong := np.flatnonzero(times != 1)):
        raise ValueError(
            f"Every column must be in one block, but {x.column(int(wrong[0]))} is in "
            f"{times[wrong[0]]}."
        )
    return Blocks(tuple(map(str, blocks)), columns, columns)


def _as_block(table: Table) -> Table:
    values = table.values[:, None] if table.values.ndim == 1 else table.values
    if values.ndim != 2 or not values.shape[1]:
        raise ValueError(f"{table.name} must have rows and columns, not shape {values.shape}.")
    return table._replace(values=values)


def _joined(tables: list[Table], columns: tuple[str, ...] | None) -> Table:
    first = next((table for table in tables if table.index is not None), tables[0])
    for table in tables:
        require_same_rows(first, table)
    values = [table.values for table in tables]
    return Table("X", namespace(*values).concatenate(values, 1), columns, first.index, first.export)


def _runs(widths: list[int]) -> tuple[tuple[int, ...], ...]:
    ends = np.cumsum(widths).tolist()
    return tuple(tuple(range(end - width, end)) for end, width in zip(ends, widths, strict=True))
