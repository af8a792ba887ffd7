"""A choice of columns."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, namespace
from .._backend.module import changed
from ._chain import EachBlock
from ._columns import ColumnNames, NamedPositions, as_choice, column_numbers
from ._step import Step


class Keep(Step):
    """Keep some columns, given by name, by number, as one or more slices, or as a mask."""

    columns: Any = eqx.field(static=True, converter=as_choice)

    is_linear: ClassVar[bool] = True
    takes_holes: ClassVar[bool] = True

    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n k"]:
        numbers = column_numbers("Keep", self.columns, None, rows.shape[-1])
        return namespace(rows).take(rows, np.array(numbers), axis=-1)

    def for_columns(self, names: ColumnNames, count: int) -> Self:
        return changed(self, columns=column_numbers("Keep", self.columns, names, count))


def with_kept_names(steps: tuple[Step, ...], names: ColumnNames) -> tuple[Step, ...]:
    """Steps that are bound to columns with these names, each told the names that it picks."""
    named = []
    for step in steps:
        if names and isinstance(step, Keep) and max(step.columns) < len(names):
            names = tuple(names[j] for j in step.columns)
            step = changed(step, columns=NamedPositions.of(step.columns, names))
        if names and isinstance(step, EachBlock):
            each = [NamedPositions.of(own, tuple(names[j] for j in own)) for own in step.columns]
            step, names = changed(step, columns=tuple(each)), None
        named.append(step)
    return tuple(named)
