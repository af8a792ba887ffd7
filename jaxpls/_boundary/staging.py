"""Put data on the device: shifted, and padded to a few sizes so that programs are reused."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped

from .._operators.dataset import Fold, Stored, store, typical_row
from .._resampling.overlap import on_row_chunks
from ..kernels._arithmetic import AnyArray

_ALIGNMENT = 64  # XLA uses a CPU buffer at this boundary as it is, and copies any other.


def round_up(size: int, significant_bits: int) -> int:
    step = 1 << max(size.bit_length() - significant_bits, 0)
    return -(-size // step) * step


def padded_rows(n: int, p: int) -> int:
    """Small problems cost little to pad and relatively much to compile, so they pad more."""
    return max(32, round_up(n, 1 if n * p <= 2**14 else 3 if n * p <= 2**20 else 5))


def padded_rows_off_cpu(n: int, p: int) -> int:
    """Padding is a copy on the host, which for large data would cost more than a compile saves."""
    return padded_rows(n, p) if n * p <= 2**20 else n


def padded_components(count: int) -> int:
    return next((size for size in (5, 10, 15, 20) if count <= size), round_up(count, 3))


def padded_folds(folds: Fold, n: int, n_padded: int) -> Fold:
    """Widen the index arrays to what they would be if the padding rows were dealt out too."""

    def widen(part: Any) -> np.ndarray:
        width = part.shape[1]
        if width <= 1:
            return part
        wide = np.zeros((len(part), _padded_width(width, n, n_padded)), part.dtype)
        wide[:, :width] = part
        return wide

    return Fold(folds.number, *map(widen, folds[1:]))


def _padded_width(width: int, n: int, n_padded: int) -> int:
    shares = max(round(n / width), 1)
    even_share = -(-n_padded // shares)
    return even_share if width <= even_share else round_up(width, 3)


def pad_rows(values: Shaped[np.ndarray, "n *p"], n_rows: int, dtype: np.dtype) -> np.ndarray:
    buffer = _aligned_buffer(values, n_rows, dtype)
    buffer[: len(values)] = values
    return buffer


def stage(
    values: Shaped[AnyArray, "n p"], shifted: bool, n_rows: int, dtype: np.dtype, device: Any
) -> Stored:
    if isinstance(values, np.ndarray) and device.platform == "cpu":
        return _stage_on_cpu(values, shifted, n_rows, dtype)
    return _stage_on_device(values, shifted, n_rows, dtype)


def _stage_on_cpu(
    values: Shaped[np.ndarray, "n p"], shifted: bool, n_rows: int, dtype: np.dtype
) -> Stored:
    """Convert, shift and align in NumPy's one pass, which is faster than XLA's transfer alone."""
    n, p = values.shape
    sample = values[[0, n // 2, n - 1]].astype(dtype)
    shift = typical_row(sample) if shifted else np.zeros(p, dtype)
    buffer = _aligned_buffer(values, n_rows, dtype)
    on_row_chunks(
        lambda rows: np.subtract(
            values[rows], shift, out=buffer[rows], dtype=dtype, casting="unsafe"
        ),
        values,
    )
    return Stored(buffer, shift, np.ones(p, dtype))


def _stage_on_device(
    values: Shaped[AnyArray, "n p"], shifted: bool, n_rows: int, dtype: np.dtype
) -> Stored:
    if isinstance(values, np.ndarray):
        if n_rows > len(values):
            values = pad_rows(values, n_rows, dtype)
        # JAX remembers an ndarray that a jit once rounded to float32. A view is a new object.
        values = np.asarray(values, dtype).view()
    return _store(values, shifted, dtype)


@jax.jit(static_argnums=(1, 2))
def _store(values: Float[Array, "n p"], shifted: bool, dtype: np.dtype) -> Stored:
    return store(jnp.asarray(values, dtype), shifted)


def _aligned_buffer(like: np.ndarray, n_rows: int, dtype: np.dtype) -> np.ndarray:
    """Room for `like`, followed by rows of zeros."""
    n_bytes = n_rows * like[0].size * dtype.itemsize
    memory = np.empty(n_bytes + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    buffer = memory[start : start + n_bytes].view(dtype).reshape(n_rows, *like.shape[1:])
    buffer[len(like) :] = 0
    return buffer
