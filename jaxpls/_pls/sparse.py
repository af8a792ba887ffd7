"""Sparse PLS."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, Int, PyTree

from .. import kernels
from .._backend.arrays import AnyArray, Flag, namespace, stop_gradient, vecmat
from .._backend.fixed_point import fixed_point
from .._backend.linalg import kth_largest
from .._backend.loops import Index
from .._routes.training_set import TrainingSet, leading_pair
from .method import Direction, Method, State, known_value


def _as_counts(counts: Any) -> Any:
    if isinstance(counts, Mapping):
        return {str(name): _as_counts(each) for name, each in counts.items()}
    return None if counts is None else namespace(*jax.tree.leaves(counts)).array(counts)


class Sparse(Method):
    """Lê Cao's sparse PLS, as mixOmics's `spls` in regression mode: soft-thresholded weights.

    `keep_x` and `keep_y` say how many weights stay non-zero: one count for all components, or one
    for each. They may be traced. `keep_y=None` keeps every target. With blocks, `keep_x` may be a
    dict with such counts for each, and each block is then thresholded on its own.
    """

    keep_x: Int[AnyArray, "*components"] = eqx.field(converter=_as_counts)
    keep_y: Int[AnyArray, "*components"] | None = eqx.field(default=None, converter=_as_counts)
    blocks: tuple[tuple[int, ...], ...] | None = eqx.field(
        static=True, default=None, kw_only=True, repr=False
    )
    """The columns of each block. A fit sets it, and gives `keep_x` a last axis for them."""

    runs_on_numpy: ClassVar[bool] = True
    reads_vectors: ClassVar[bool] = False
    iterates: ClassVar[bool] = True

    def for_data(self, y: AnyArray, blocks: dict[str, tuple[int, ...]] | None) -> Self:
        if not isinstance(counts := self.keep_x, dict):
            if not self.blocks:
                return self
            if len(blocks or ()) != len(self.blocks) or blocks is None:
                raise ValueError(f"This Sparse has a keep_x for each of {len(self.blocks)} blocks.")
            return replace(self, blocks=tuple(blocks.values()))
        if counts.keys() != (blocks or {}).keys() or blocks is None:
            raise ValueError(f"keep_x has {list(counts)}, but the blocks are {list(blocks or ())}.")
        if any(each is None for each in counts.values()):
            raise ValueError("keep_x needs a count for each block. Its width keeps all of a block.")
        if len({each.shape for each in counts.values()} - {()}) > 1:
            raise ValueError("keep_x must list as many components for each block.")
        xp = namespace(*counts.values())
        stacked = xp.stack(xp.broadcast_arrays(*(counts[name] for name in blocks)), axis=-1)
        return replace(self, keep_x=stacked, blocks=tuple(blocks.values()))

    def most_components(self, n: int, p: int, q: int) -> int:
        keep_x = self.keep_x[..., 0] if self.blocks else self.keep_x
        listed = [len(c) for c in (keep_x, self.keep_y) if c is not None and c.ndim == 1]
        return min([n, p, *listed])

    def objection(self, n: int, p: int, q: int, n_components: int) -> str | None:
        for name, counts in ("keep_x", self.keep_x), ("keep_y", self.keep_y):
            if counts is None and name == "keep_y":
                continue
            if (
                counts is None
                or counts.ndim > 1 + (name == "keep_x" and bool(self.blocks))
                or counts.dtype.kind not in "iu"
            ):
                return f"{name} must be an integer, or one for each component, not {counts}."
            if (known := known_value(counts)) is not None and np.any(known < 1):
                return f"{name} must be at least 1, not {known}."
        return None

    def is_defined(self, training: TrainingSet) -> Flag:
        return (self.keep_x >= 1).all() & (self.keep_y is None or (self.keep_y >= 1).all())

    def choose(self, training: TrainingSet, state: State, index: Index) -> tuple[Direction, PyTree]:
        xp, cross = namespace(state.remainder.cross), state.remainder.cross
        cross = kernels.normalize(cross.reshape(*cross.shape[:-2], -1)).reshape(cross.shape)

        def step(guesses: Float[AnyArray, "... q_and_cuts"]) -> tuple[AnyArray, AnyArray]:
            """One round of NIPALS on the Y weights, followed by where each side was last cut."""
            x, x_cut = self._shrink_x(vecmat(guesses[..., :-2], cross), index, guesses[..., -2])
            y, y_cut = kernels.normalize(kernels.scores(cross, x), rescale=False), 0 * x_cut
            if self.keep_y is not None:
                y, y_cut = _shrink(y, self.keep_y, index, guesses[..., -1])
                y = kernels.normalize(y, rescale=False)
            return x, xp.concatenate([y, x_cut[..., None], y_cut[..., None]], axis=-1)

        no_cuts, converged = xp.zeros((*cross.shape[:-2], 2), cross.dtype), True
        guesses = xp.concatenate([leading_pair(cross)[1], no_cuts], axis=-1)
        if cross.shape[-2] > 1:
            guesses, converged = fixed_point(lambda guesses: step(guesses)[1], guesses)
        x = kernels.normalize(step(guesses)[0])
        return Direction(x, guesses[..., :-2], converged=converged), None

    def _shrink_x(self, vector: AnyArray, index: Index, guess: AnyArray) -> tuple[AnyArray, ...]:
        if self.blocks is None:
            return _shrink(vector, self.keep_x, index, guess)
        parts = [
            _shrink(vector[..., np.array(columns)], self.keep_x[..., number], index, guess)[0]
            for number, columns in enumerate(self.blocks)
            if columns
        ]
        order = np.argsort(np.concatenate(self.blocks))
        return namespace(*parts).concatenate(parts, axis=-1)[..., order], 0 * guess


def _shrink(
    vector: Float[AnyArray, "... k"],
    counts: Int[AnyArray, "*components"],
    index: Index,
    guess: Float[AnyArray, "..."],
) -> tuple[Float[AnyArray, "... k"], Float[AnyArray, "..."]]:
    """Soft-threshold so that the largest entries stay, ties included.

    Also returns a size between those kept and those dropped, as the next call's `guess`.
    """
    xp = namespace(vector)
    count, size = xp.asarray(counts)[index] if counts.ndim else xp.asarray(counts), abs(vector)
    smallest_kept = kth_largest(stop_gradient(size), count, stop_gradient(guess))
    is_dropped = size < smallest_kept[..., None]
    threshold = xp.where(is_dropped, size, 0).max(axis=-1)
    shrunk = xp.where(is_dropped, 0, vector - xp.sign(vector) * threshold[..., None])
    return shrunk, stop_gradient((smallest_kept + threshold) / 2)
