"""A choice of columns."""

from __future__ import annotations

from collections import Counter
from numbers import Integral
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, namespace
from .._backend.module import changed
from ._step import Step


def _as_tuple(columns: Any) -> tuple | slice:
    if isinstance(columns, slice):
        return columns
    if hasattr(columns, "get_loc"):  # A pandas index holds names, even if they are integers.
        return tuple(map(str, columns))
    return tuple(np.atleast_1d(np.asarray(columns)).tolist())


class Keep(Step):
    """Keep some columns, given by name, by number, as a slice, or as a mask."""

    columns: Any = eqx.field(static=True, converter=_as_tuple)

    is_linear: ClassVar[bool] = True
    takes_holes: ClassVar[bool] = True

    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n k"]:
        numbers = column_numbers("Keep", self.columns, None, rows.shape[-1])
        return namespace(rows).take(rows, np.array(numbers), axis=-1)

    def for_columns(self, names: tuple[str, ...] | None, count: int) -> Self:
        return changed(self, columns=column_numbers("Keep", self.columns, names, count))


def column_numbers(
    owner: str, columns: Any, names: tuple[str, ...] | None, count: int
) -> tuple[int, ...]:
    """Integers are positions, and text and floats are names."""
    is_slice = isinstance(columns, slice)
    given = _sliced(owner, columns, names, count) if is_slice else np.array(_as_tuple(columns))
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


def _sliced(owner: str, run: slice, names: tuple[str, ...] | None, count: int) -> np.ndarray:
    """A slice of names includes its end, as in pandas."""

    def position(end: Any, past: int) -> Any:
        if end is None or isinstance(end, Integral):
            return end
        number = _by_name(owner, [str(end)], names)[0] + past
        return number if number >= 0 else None

    past = -1 if run.step and run.step < 0 else 1
    numbers = np.arange(count)[position(run.start, 0) : position(run.stop, past) : run.step]
    if not len(numbers):
        advice = " Give names as text, in the order of the columns." if names else ""
        raise ValueError(f"{owner} has {run}, which takes none of the {count} columns.{advice}")
    return numbers


def _by_name(owner: str, wanted: list[str], names: tuple[str, ...] | None) -> np.ndarray:
    numbers = {name: number for number, name in enumerate(names or ())}
    if len({name.partition(":")[0] for name in numbers}) == 1:  # One table's "block:name".
        numbers = {name.partition(":")[2]: number for name, number in numbers.items()} | numbers
    if absent := [name for name in wanted if name not in numbers]:
        cause = "is not among the columns" if names else "is a name, but the columns have none"
        raise ValueError(f"{owner} has {absent[0]!r}, which {cause}.")
    return np.array([numbers[name] for name in wanted])
