"""Steps in a row, and side by side."""

from __future__ import annotations

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, concatenate, is_traced, namespace
from .._backend.module import changed
from .._backend.programs import call_compiled
from ._columns import column_numbers
from ._similarities import Similarities
from ._step import Step


class Chain(Step):
    """The steps of a fit, one after the other, bound to its columns."""

    steps: tuple[Step, ...]
    n_inputs: int = eqx.field(static=True)
    sources: tuple[int, ...] | None = eqx.field(static=True)
    """The raw column that each column of the result stands for. None if they are new ones."""

    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n k"]:
        for step in self.steps:
            rows = apply(step, rows)
        return rows

    def learn(self, rows: Float[AnyArray, "n p"], weight: Float[AnyArray, " n"]) -> Self:
        return changed(self, steps=learn_and_apply(self.steps, rows, weight)[0])

    @property
    def learns(self) -> bool:
        return any(step.learns for step in self.steps)


class EachBlock(Step):
    """A chain for each block of columns. The results stand side by side."""

    chains: tuple[Chain, ...]
    columns: tuple[tuple[int, ...], ...] = eqx.field(static=True)

    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n k"]:
        return concatenate([chain(part) for chain, part in self.parts(rows)], axis=-1)

    def learn(self, rows: Float[AnyArray, "n p"], weight: Float[AnyArray, " n"]) -> Self:
        return changed(self, chains=tuple(c.learn(part, weight) for c, part in self.parts(rows)))

    @property
    def learns(self) -> bool:
        return any(chain.learns for chain in self.chains)

    def for_columns(self, names: tuple[str, ...] | None, count: int) -> Self:
        if count != (bound := sum(map(len, self.columns))):
            raise ValueError(f"These steps are for blocks of {bound} columns in all, not {count}.")
        each = (column_numbers("A block", columns, names, count) for columns in self.columns)
        return changed(self, columns=tuple(each))

    def __repr__(self) -> str:
        return " | ".join(str(list(chain.steps)) for chain in self.chains)

    def parts(self, rows: Float[AnyArray, "... n p"]) -> list[tuple[Chain, AnyArray]]:
        blocks = (namespace(rows).take(rows, np.array(each), axis=-1) for each in self.columns)
        return list(zip(self.chains, blocks, strict=True))


def apply(step: Step, rows: AnyArray) -> AnyArray:
    """One program on JAX arrays. NumPy's stay NumPy's."""
    if is_traced(step, rows):
        return step(rows)
    if namespace(rows) is not np:
        return call_compiled(_call, step, rows)
    with np.errstate(all="ignore"), jax.enable_x64(True):  # A user's step may call JAX.
        return np.asarray(step(rows), rows.dtype)


def learn(step: Step, rows: AnyArray, weight: AnyArray) -> Step:
    if not step.learns:
        return step
    if is_traced(step, rows, weight):
        return step.learn(jnp.asarray(rows), jnp.asarray(weight, rows.dtype))
    if namespace(rows) is not np:
        return call_compiled(_learn, step, rows, weight.astype(rows.dtype))
    with np.errstate(all="ignore"), jax.enable_x64(True):
        return step.learn(rows, np.asarray(weight, rows.dtype))


def learn_and_apply(
    steps: tuple[Step, ...], rows: AnyArray, weight: AnyArray
) -> tuple[tuple[Step, ...], AnyArray]:
    learnt = []
    for step in steps:
        learnt.append(step := learn(step, rows, weight))
        # `step.rows` are these rows, scaled. BLAS multiplies an array by itself in half the time.
        rows = step.of_scaled(step.rows) if isinstance(step, Similarities) else apply(step, rows)
    return tuple(learnt), rows


def _call(step: Step, rows: AnyArray) -> AnyArray:
    return step(rows)


def _learn(step: Step, rows: AnyArray, weight: AnyArray) -> Step:
    return step.learn(rows, weight)
