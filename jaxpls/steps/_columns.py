"""The ways in which a user can choose columns, for `Keep` and for blocks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
from jaxtyping import Int
from narwhals.dependencies import is_pandas_series

ColumnNames: TypeAlias = tuple[str, ...] | None


@dataclass(frozen=True)
class Labelled:
    """A pandas series, which may be in another order than the columns."""

    labels: tuple[str, ...]
    values: tuple[float, ...]

    @classmethod
    def of(cls, series: Any) -> Self:
        return cls(tuple(map(str, series.index)), tuple(series.tolist()))


class NamedPositions(tuple):
    """Positions that a model has bound. On other data with names, they go by their names."""

    names: tuple[str, ...]

    @classmethod
    def of(cls, positions: tuple[int, ...], names: tuple[str, ...]) -> Self:
        bound = cls(positions)
        bound.names = names
        return bound


def as_choice(columns: Any) -> tuple | slice | Labelled:
    """In a form that can be a static field."""
    if isinstance(columns, slice | Labelled | NamedPositions):
        return columns
    if isinstance(columns, Set):
        raise TypeError("Columns cannot be given as a set, which has no order. Pass a list.")
    if hasattr(columns, "get_loc"):  # A pandas index holds names, even if they are integers.
        return tuple(map(str, columns))
    if isinstance(columns, list) and all(isinstance(name, tuple) for name in columns):
        return tuple(map(str, columns))  # Those of a pandas MultiIndex.
    if is_pandas_series(columns) and np.array(columns.tolist()).dtype == bool:
        return Labelled.of(columns)
    return tuple(np.atleast_1d(np.asarray(columns)).tolist())


def column_numbers(owner: str, columns: Any, names: ColumnNames, count: int) -> tuple[int, ...]:
    """Integers are positions, and text and floats are names."""
    given = _as_array(owner, as_choice(columns), names, count)
    if given.ndim != 1:
        raise ValueError(f"{owner} takes a list of columns, not an array of shape {given.shape}.")
    if given.dtype == bool:
        if len(given) != count:
            raise ValueError(f"{owner} has a mask of {len(given)} values, for {count} columns.")
        given = np.flatnonzero(given)
    if not len(given):
        raise ValueError(f"{owner} has no columns.")
    if given.dtype.kind not in "iu":
        given = _by_name(owner, list(map(str, given.tolist())), names)
    if len(outside := given[(given < -count) | (given >= count)]):
        advice = " Give names as text." if names else ""
        raise ValueError(f"{owner} has column number {outside[0]}, of {count} columns.{advice}")
    numbers = tuple((given % count).tolist())
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"{owner} has column {Counter(numbers).most_common(1)[0][0]} twice.")
    return numbers


def _as_array(
    owner: str, choice: tuple | slice | Labelled, names: ColumnNames, count: int
) -> np.ndarray:
    if isinstance(choice, slice):
        return _sliced(owner, choice, names, count)
    if isinstance(choice, Labelled):
        return aligned(owner, choice, names, count)
    if isinstance(choice, NamedPositions) and names:
        return np.array(choice.names)
    if (given := np.array(choice)).dtype == object and slice in map(type, choice):
        return np.concatenate([column_numbers(owner, part, names, count) for part in choice])
    return given


def aligned(owner: str, series: Labelled, names: ColumnNames, count: int) -> np.ndarray:
    """A value for each column: by name, unless the labels only count positions."""
    labels = list(series.labels) if names else as_positions(series.labels)
    wanted, values = names or map(str, range(count)), dict(zip(labels, series.values, strict=True))
    found = [values.get(name, values.get(name.partition(":")[2])) for name in wanted]
    if None not in found:
        return np.array(found)
    if labels == list(map(str, range(len(labels)))):
        return np.array(series.values)
    cause = f"no entry for {names[found.index(None)]!r}" if names else "names, but X has none"
    raise ValueError(f"{owner} has a series with {cause}. To go by position, use its to_numpy().")


def as_positions(labels: Iterable[Any]) -> list[str]:
    """The frames of a model without names call its columns x0, x1 and so on."""
    return [str(label).removeprefix("x") for label in labels]


def _sliced(owner: str, run: slice, names: ColumnNames, count: int) -> Int[np.ndarray, " k"]:
    """A slice of names includes its end, as in pandas."""
    numbers = _numbers_of(names)
    ends = [
        int(e) if isinstance(e, Integral) else e for e in (run.start, run.stop) if e is not None
    ]
    # Names that only count the columns, from 0 or from 1, are no cause for doubt.
    if ends and all(type(e) is int and abs(numbers.get(str(e), e) - e) > 1 for e in ends):
        raise ValueError(
            f"{owner} has {run}, which could mean positions or names. Give names as text, such as "
            f'"{ends[0]}", or take positions from X.columns.'
        )

    def position(end: Any, past: int) -> Any:
        if end is None or isinstance(end, Integral):
            return end
        number = _by_name(owner, [str(end)], names)[0] + past
        return number if number >= 0 else None

    past = -1 if run.step and run.step < 0 else 1
    taken = np.arange(count)[position(run.start, 0) : position(run.stop, past) : run.step]
    if not len(taken):
        advice = " Give names as text, in the order of the columns." if names else ""
        raise ValueError(f"{owner} has {run}, which takes none of the {count} columns.{advice}")
    return taken


def _by_name(owner: str, wanted: list[str], names: ColumnNames) -> Int[np.ndarray, " k"]:
    numbers = _numbers_of(names)
    if absent := [name for name in wanted if name not in numbers]:
        cause = "is not among the columns" if names else "is a name, but the columns have none"
        raise ValueError(f"{owner} has {absent[0]!r}, which {cause}.")
    return np.array([numbers[name] for name in wanted])


def _numbers_of(names: ColumnNames) -> dict[str, int]:
    """The position for each way to write a column's name."""
    numbers = {name: number for number, name in enumerate(names or ())}
    if len({name.partition(":")[0] for name in numbers}) == 1:  # One table's "block:name".
        numbers = {name.partition(":")[2]: number for name, number in numbers.items()} | numbers
    return {name.removesuffix(".0"): number for name, number in numbers.items()} | numbers
