"""Run the steps on a table, and name the step and the row if one fails."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from .._backend.arrays import AnyArray, concatenate, is_traced
from .._backend.devices import keep_freed_memory
from .._backend.module import changed
from .._engine.learning import Learning
from ..steps import Keep, Step
from ..steps._chain import Chain, EachBlock, apply, learn
from ..steps._similarities import Similarities
from .blocks import Blocks
from .checks import all_finite, require_finite
from .tables import Table

_NO_STEPS = Chain((), 0, ())


class Pretreated(NamedTuple):
    raw: Table
    table: Table
    chain: Chain
    """As all rows taught it."""
    learning: Learning | None
    weight: Float[AnyArray, " n"]

    def then(self, step: Step) -> Pretreated:
        """With one more step."""
        table, share = self.table, self.weight / self.weight.sum()
        step = learn(step.for_columns(table.columns, self.width), table.values, share)
        return self.after(step, apply(step, table.values))

    def after(self, step: Step, values: Float[AnyArray, "n k"]) -> Pretreated:
        """With one more step, which has been learnt, and has given `values`."""
        table, p = self.table, self.width
        result = _checked(step, table, values)
        sources = _sources_after(step, self.chain.sources, p, result.values.shape[1])
        learning = self.learning or (Learning((), table.values) if step.learns else None)
        learning = learning and learning._replace(steps=(*learning.steps, step))
        chain = changed(self.chain, steps=(*self.chain.steps, step), sources=sources)
        columns = feature_names(chain, self.raw.columns) if self.raw.columns else None
        return self._replace(table=result._replace(columns=columns), chain=chain, learning=learning)

    def subset(
        self, raw: Table, rows: Int[np.ndarray, " m"], weight: Float[AnyArray, " m"]
    ) -> "Pretreated":
        """For some of the rows, which are `raw`."""
        if self.learning:
            return pretreat(raw, self.chain.steps, weight)
        table = Table(raw.name, self.table.values[rows], self.table.columns)
        return self._replace(raw=raw, table=table, weight=weight)

    @property
    def width(self) -> int:
        return self.table.values.shape[1]


def pretreat(x: Table, steps: tuple[Step, ...], weight: Float[AnyArray, " n"]) -> Pretreated:
    """Learn the steps from all rows, and apply them in the type of `weight`."""
    p, table = x.values.shape[1], x._replace(values=x.values.astype(weight.dtype, copy=False))
    keep_freed_memory()
    chain = changed(_NO_STEPS, n_inputs=p, sources=tuple(range(p)))
    return reduce(Pretreated.then, steps, Pretreated(x, table, chain, None, weight))


def read_steps(
    steps: Any, x: Table, blocks: Blocks | None, weight: Float[AnyArray, " n"]
) -> tuple[Pretreated | None, Blocks | None]:
    """Blocks are pretreated apart: by a list each, or all by the same."""
    if blocks is None:
        listed = as_steps(steps)
        return pretreat(x, listed, weight) if listed else None, None
    is_dict, n_blocks = isinstance(steps, Mapping), len(blocks.names)
    lists = list(
        map(as_steps, blocks.in_order("steps", steps, ()) if is_dict else [steps] * n_blocks)
    )
    if not any(lists):
        return None, blocks
    each = zip(blocks.columns, lists, strict=True)
    parts = [pretreat(_columns_of(x, columns), listed, weight) for columns, listed in each]
    step = EachBlock(tuple(part.chain for part in parts), blocks.columns)
    values = concatenate([part.table.values for part in parts], -1)
    return pretreat(x, (), weight).after(step, values), blocks.side_by_side(
        [part.width for part in parts]
    )


def as_steps(steps: Any) -> tuple[Step, ...]:
    if isinstance(steps, Mapping):
        raise TypeError("steps is a dict, which needs blocks=, or X as a dict of tables.")
    listed = tuple(steps) if isinstance(steps, list | tuple) else () if steps is None else (steps,)
    if wrong := [step for step in listed if not isinstance(step, Step)]:
        raise TypeError(
            f"steps takes instances such as jaxpls.steps.SNV(), not {wrong[0]!r}. Put other "
            "transformers in front, or subclass jaxpls.steps.Step."
        )
    return listed


def run_steps(steps: tuple[Step, ...], table: Table) -> AnyArray:
    """Steps that are already learnt, on new rows."""
    for step in steps:
        if isinstance(step, EachBlock):
            each = zip(step.chains, step.columns, strict=True)
            parts = [run_steps(inner.steps, _columns_of(table, columns)) for inner, columns in each]
            table = Table(table.name, concatenate(parts, -1), None, table.index)
        else:
            table = _checked(step, table, apply(step, table.values))
    return table.values


def feature_names(chain: Chain, raw: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if chain.sources is None:
        return None
    return tuple(raw[j] if raw else f"x{j}" for j in chain.sources)


def unread_columns(chain: Chain | None, raw: tuple[str, ...] | None) -> set[str]:
    """Those that a first `Keep` drops, and that new rows can do without."""
    if chain is None or raw is None or not chain.steps:
        return set()
    if isinstance(first := chain.steps[0], EachBlock):
        each = zip(first.chains, first.columns, strict=True)
        return set().union(*(unread_columns(c, tuple(raw[j] for j in own)) for c, own in each))
    return set(raw) - {raw[j] for j in first.columns} if isinstance(first, Keep) else set()


def _sources_after(
    step: Step, sources: tuple[int, ...] | None, before: int, after: int
) -> tuple[int, ...] | None:
    if isinstance(step, Keep):
        return sources and tuple(sources[j] for j in step.columns)
    if isinstance(step, EachBlock) and all(chain.sources for chain in step.chains):
        each = zip(step.chains, step.columns, strict=True)
        return tuple(columns[j] for chain, columns in each for j in chain.sources or ())
    return None if before != after or isinstance(step, EachBlock | Similarities) else sources


def _columns_of(table: Table, columns: tuple[int, ...]) -> Table:
    names = table.columns and tuple(table.columns[j] for j in columns)
    return table._replace(values=table.values[..., np.array(columns)], columns=names)


def _checked(step: Step, given: Table, values: AnyArray) -> Table:
    """The table that `step` made of `given`. It may keep holes, but not make any."""
    name = "Kernel" if isinstance(step, Similarities) else type(step).__name__
    if values.ndim < 2 or values.shape[-2] != given.values.shape[-2]:
        raise ValueError(f"{name} must return a row for each row, not shape {values.shape}.")
    if isinstance(step, Keep):
        columns = given.columns and tuple(given.columns[j] for j in step.columns)
        return given._replace(values=values, columns=columns)
    keeps_columns = values.shape[-1] == given.values.shape[-1]
    result = given._replace(values=values, columns=given.columns if keeps_columns else None)
    if is_traced(values) or values.ndim > 2 or all_finite(values):
        return result
    is_bad = ~np.isfinite(np.asarray(values))
    if isinstance(step, EachBlock):  # Its own steps have been checked.
        return result
    if step.takes_holes and keeps_columns:
        is_bad &= ~np.isnan(np.asarray(given.values))
    elif not all_finite(given.values):
        advice = f"{name} needs whole rows. Fill the holes, or drop their columns first with Keep."
        require_finite(given, advice, may_lack_columns=True)
    if len(cells := np.argwhere(is_bad)):
        where = result.cell(cells[0].tolist()[: 1 + step.takes_holes])
        raise ValueError(
            f"{name} cannot take {given.name} at {where} ({len(set(cells[:, 0]))} such rows): "
            f"{step.fails_when}."
        )
    return result
