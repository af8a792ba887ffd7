"""Host arrays that XLA can read where they lie, and rows that are shifted only when read."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

_ALIGNMENT = 64  # XLA uses a CPU buffer at this boundary as it is, and copies any other.


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    n_bytes = math.prod(shape) * dtype.itemsize
    if n_bytes <= 2**15:  # Copying it takes no longer than aligning it.
        return np.empty(shape, dtype)
    memory = np.empty(n_bytes + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _ALIGNMENT)


@dataclass(frozen=True)
class Shifted:
    """Stands for `original - shift`, in the type of `shift`, without being as large."""

    original: Shaped[np.ndarray, "n p"]
    shift: Float[Any, " p"]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.original.shape

    def read(self, rows: Any, out: Float[np.ndarray, "m p"]) -> Float[np.ndarray, "m p"]:
        return np.subtract(self.original[rows], self.shift, out, dtype=out.dtype, casting="unsafe")
