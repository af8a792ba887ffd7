"""Put data on the device: shifted, and padded to a few sizes so that programs are reused."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree, Shaped

from .._operators.buffers import Shifted, aligned_empty
from .._operators.dataset import Dataset, Fold, Stored, store, typical_row
from .._operators.threads import in_threads, shares
from .._operators.training_set import Route
from ..kernels._arithmetic import AnyArray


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
    buffer = _room_for(values, n_rows, dtype)
    buffer[: len(values)] = values
    return buffer


def stage_for(
    route: Route,
    arrays: tuple[AnyArray, ...],
    folds: Fold,
    n_rows: int,
    dtype: np.dtype,
    device: Any,
) -> tuple[Dataset, PyTree]:
    """`arrays` = (X, Y, weights) as `route` wants them, and the work that its folds share."""
    x, y, weight = arrays
    padded = pad_rows(np.asarray(weight), n_rows, dtype) if n_rows > len(weight) else weight
    on_host = all(isinstance(array, np.ndarray) for array in arrays) and device.platform == "cpu"
    if on_host and route.shares_work and not (folds.held.size or folds.removed.size):
        # One fit reads each row once, for its sums, so the data needs no copy.
        blocks = [_in_place(values, route.wants_shift, dtype) for values in (x, y)]
        shared = route.share(Dataset(*blocks, weight), folds)
        blocks = [block._replace(values=block.shift[None]) for block in blocks]
        return Dataset(*blocks, padded), shared
    data = Dataset(*(stage(b, route.wants_shift, n_rows, dtype, device) for b in (x, y)), padded)
    if not route.shares_work:
        return data, None
    if on_host:
        return data, route.share(data._replace(weight=weight), folds)
    return data, _share_on_device(route, data, folds)


def stage(
    values: Shaped[AnyArray, "n p"], shifted: bool, n_rows: int, dtype: np.dtype, device: Any
) -> Stored:
    if isinstance(values, np.ndarray) and device.platform == "cpu":
        return _stage_on_cpu(values, shifted, n_rows, dtype)
    return _stage_on_device(values, shifted, n_rows, dtype)


def _in_place(values: Shaped[np.ndarray, "n p"], shifted: bool, dtype: np.dtype) -> Stored:
    n, p = values.shape
    shift = typical_row(values[[0, n // 2, n - 1]].astype(dtype)) if shifted else np.zeros(p, dtype)
    return Stored(Shifted(values, shift), shift, np.ones(p, dtype))


def _stage_on_cpu(
    values: Shaped[np.ndarray, "n p"], shifted: bool, n_rows: int, dtype: np.dtype
) -> Stored:
    """Convert, shift and align in NumPy's one pass, which is faster than XLA's transfer alone."""
    source, shift, unit = _in_place(values, shifted, dtype)
    buffer = _room_for(values, n_rows, dtype)
    in_threads(lambda rows: source.read(rows, buffer[rows]), shares(len(values), values.size))
    return Stored(buffer, shift, unit)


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


@jax.jit(static_argnums=0)
def _share_on_device(route: Route, data: Dataset, folds: Fold) -> PyTree:
    return route.share(data, folds)


def _room_for(values: np.ndarray, n_rows: int, dtype: np.dtype) -> np.ndarray:
    """Room for `values`, followed by rows of zeros."""
    buffer = aligned_empty((n_rows, *values.shape[1:]), dtype)
    buffer[len(values) :] = 0
    return buffer
