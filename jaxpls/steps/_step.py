"""What a step is. To add one, subclass `Step` and write `__call__`."""

from __future__ import annotations

import re
import reprlib
from abc import abstractmethod
from collections import Counter
from dataclasses import fields
from numbers import Integral
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray

_NUMBERED = re.compile(r"((?:.*:)?\D*?)(-?\d+(?:[.,]\d+)?(?:e[-+]\d+)?)(.*)")


class Step(eqx.Module):
    """A pretreatment of X that treats each row on its own.

    It is given NumPy or JAX arrays: `rows.__array_namespace__()` is the library to compute with.
    """

    # Equinox would make each bound method a pytree, at a cost that shows in small fits.
    __getattribute__ = object.__getattribute__

    is_linear: ClassVar[bool] = False
    """Whether it multiplies the rows by a fixed matrix. After MSC, folds can then share X."""
    takes_holes: ClassVar[bool] = False
    """Whether a NaN stays in its cell, and leaves the rest of its row alone."""
    fails_when: ClassVar[str] = "its result is not finite"
    """Ends the error message for a row that comes out as NaN or infinity."""

    @abstractmethod
    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n k"]:
        """The pretreated rows."""

    def learn(self, rows: Float[AnyArray, "n p"], weight: Float[AnyArray, " n"]) -> Self:
        """A copy that holds what it needs from the training rows.

        The weights sum to one. Held-out rows are there too, with a weight of zero.
        """
        return self

    def for_columns(self, names: tuple[str, ...] | None, count: int) -> Self:
        """The step for `count` columns with these names. It raises if they do not suit it."""
        return self

    def __repr__(self) -> str:
        shown = (field.name for field in fields(self) if field.repr)
        settings = ", ".join(f"{name}={reprlib.repr(getattr(self, name))}" for name in shown)
        return f"{type(self).__name__}({settings})"

    @property
    def learns(self) -> bool:
        """Whether each fold has to learn it again."""
        return type(self).learn is not Step.learn


def require_count(step: Step, name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < least:  # type: ignore
        raise ValueError(
            f"{type(step).__name__}'s {name} must be an integer, {least} or more, not {value!r}."
        )


def require_columns(step: Step, count: int, least: int) -> None:
    if count < least:
        raise ValueError(f"{step} needs {least} columns or more, but is given {count}.")


def require_order(step: Step, names: tuple[str, ...] | None) -> None:
    """If most names differ only in a number, they are wavelengths, and must rise or fall."""
    matches = [match for match in map(_NUMBERED.fullmatch, names or ()) if match]
    patterns = Counter(match.group(1, 3) for match in matches).most_common(1)
    if not names or not patterns or 2 * patterns[0][1] <= max(len(names), 2):
        return
    matches = [match for match in matches if match.group(1, 3) == patterns[0][0]]
    is_decimal = any(len(match[2].partition(",")[2]) not in (0, 3) for match in matches)
    rises = np.diff([float(match[2].replace(",", "." * is_decimal)) for match in matches]) > 0
    if len(turns := np.flatnonzero(rises != (rises.mean() > 0.5))):
        before, after = (match[0] for match in matches[turns[0] : turns[0] + 2])
        raise ValueError(
            f"{type(step).__name__} needs the wavelengths in order, but {after!r} follows "
            f"{before!r}. Sort the columns by their number."
        )
