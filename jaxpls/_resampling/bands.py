"""Folds in bands of like width, so that one wide fold does not have all the others padded."""

from __future__ import annotations

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from .._routes.resample import Resample, Rows, stack_of

# Each band is another run of the engine, so folds are split only where padding costs far more.
_MOST_PADDING, _FREE_CELLS = 8, 2**18
_WIDTH_RATIO = 4


class Runs(NamedTuple):
    """Sets of rows, end to end."""

    rows: Int[np.ndarray, " _"]
    lengths: Int[np.ndarray, " sets"]

    def padded(self, chosen: Int[np.ndarray, " m"] | None = None) -> Rows:
        """All the sets, or those `chosen` in rising order, padded with zeros."""
        rows, lengths = self
        if chosen is not None:
            rows = rows[np.isin(np.arange(len(lengths)), chosen).repeat(lengths)]
            lengths = lengths[chosen]
        is_real = np.arange(lengths.max()) < lengths[:, None]
        numbers = np.zeros(is_real.shape, np.int32)
        numbers[is_real] = rows
        return Rows(numbers, is_real)


class Bands(NamedTuple):
    """Stacks of folds that the engine runs one after another. Nearly always there is one."""

    stacks: tuple[Resample, ...]
    order: Int[np.ndarray, " folds"] | slice = slice(None)
    """Puts the folds of all the stacks, end to end, back in their own order."""

    @property
    def n_folds(self) -> int:
        return sum(len(stack.number) for stack in self.stacks)

    @property
    def n_padded_cells(self) -> int:
        """The size of one stack of all the folds."""
        sets = (rows for stack in self.stacks for rows in (stack.held, stack.left_out))
        return self.n_folds * max(rows.is_real.shape[-1] for rows in sets)

    def fold(self, number: int) -> Resample:
        place = np.arange(self.n_folds)[self.order][number]
        starts = np.cumsum([0, *(len(stack.number) for stack in self.stacks)])
        band = np.searchsorted(starts, place, side="right") - 1
        return jax.tree.map(lambda part: part[place - starts[band]], self.stacks[band])

    def runs(self, sets: list[Rows]) -> tuple[Runs, Int[np.ndarray, " _"]]:
        """Given rows for each stack: those of each fold in turn, and the order that sorted them."""
        lengths = np.concatenate([rows.is_real.sum(axis=-1) for rows in sets])
        numbers = np.concatenate([rows.numbers[rows.is_real] for rows in sets])
        fold = np.arange(len(lengths))[self.order].argsort()
        order = fold.repeat(lengths).argsort(kind="stable")
        return Runs(numbers[order], lengths[self.order]), order

    def as_one_stack(self) -> Resample:
        if len(self.stacks) == 1:
            return self.stacks[0]
        held = self.runs([stack.held for stack in self.stacks])[0]
        left_out = self.runs([stack.left_out for stack in self.stacks])[0]
        return one_stack(held, left_out)


def as_bands(folds: Resample | Bands) -> Bands:
    return folds if isinstance(folds, Bands) else Bands((folds,))


def one_stack(held: Runs, left_out: Runs, chosen: Int[np.ndarray, " m"] | None = None) -> Resample:
    rows = held.padded(chosen)
    others = rows if left_out is held else left_out.padded(chosen)
    return stack_of(len(rows.is_real), held=rows, left_out=others)


def in_bands(held: Runs, left_out: Runs) -> Bands:
    width = np.maximum(held.lengths, left_out.lengths)
    if len(width) * int(width.max()) <= max(_MOST_PADDING * int(width.sum()), _FREE_CELLS):
        return Bands((one_stack(held, left_out),))
    band = np.ceil(np.log2(width) / np.log2(_WIDTH_RATIO))
    members = [np.flatnonzero(band == each) for each in np.unique(band)]
    stacks = tuple(one_stack(held, left_out, chosen) for chosen in members)
    return Bands(stacks, np.concatenate(members).argsort())
