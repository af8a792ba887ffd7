"""Rows of unit size."""

from __future__ import annotations

from typing import ClassVar, Literal

import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, namespace
from .._backend.module import setting
from ._step import Step

_ORDERS = {"l1": 1, "l2": 2, "max": np.inf, 1: 1, 2: 2, np.inf: np.inf}


class Normalize(Step):
    """Divide each row by its sum of absolute values, its length, or its largest absolute value."""

    norm: Literal["l1", "l2", "max"] | float = setting(default="l2")

    fails_when: ClassVar[str] = "it is all zeros"

    def __check_init__(self) -> None:
        if self.norm not in _ORDERS:
            raise ValueError(f'Normalize\'s norm must be "l1", "l2" or "max", not {self.norm!r}.')

    def __call__(self, rows: Float[AnyArray, "... n p"]) -> Float[AnyArray, "... n p"]:
        return rows / namespace(rows).linalg.norm(rows, _ORDERS[self.norm], -1, keepdims=True)
