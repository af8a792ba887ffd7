"""Give a route its data, shifted by a typical row, and the work that its folds share."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree, Shaped

from .._operators.buffers import Shifted
from .._operators.dataset import Dataset, Fold, Stored, store, typical_row
from .._operators.threads import in_threads, shares
from .._operators.training_set import Route
from ..kernels._arithmetic import AnyArray
from .padding import pad_rows, room_for


def stage_on_host(
    route: Route, arrays: tuple[AnyArray, ...], folds: Fold, n_rows: int, dtype: np.dtype
) -> tuple[Dataset, PyTree]:
    """For `arrays` = (X, Y, weights) that NumPy and XLA can both read."""
    dtype = np.dtype(np.float64) if route.needs_float64 else dtype
    x, y = (_in_place(np.asarray(block), route.wants_shift, dtype) for block in arrays[:2])
    weight = pad_rows(np.asarray(arrays[2]), n_rows, dtype)
    # One fit from sums of products reads each row once, so it needs no copy of the data.
    keeps_rows = not route.shares_work or folds.held.size or folds.removed.size
    if keeps_rows:
        x, y = _copied(x, n_rows), _copied(y, n_rows)
    shared = route.share(Dataset(x, y, weight[: len(arrays[2])]), folds)
    if not keeps_rows:  # The program wants an array here, but reads no row of it.
        x, y = (block._replace(values=block.shift[None]) for block in (x, y))
    return Dataset(x, y, weight), shared


def _in_place(values: Shaped[np.ndarray, "n p"], shifted: bool, dtype: np.dtype) -> Stored:
    n, p = values.shape
    shift = typical_row(values[[0, n // 2, n - 1]].astype(dtype)) if shifted else np.zeros(p, dtype)
    return Stored(Shifted(values, shift), shift, np.ones(p, dtype))


def _copied(block: Stored, n_rows: int) -> Stored:
    """Convert, shift and align in NumPy's one pass, which is faster than XLA's transfer alone."""
    source, original = block.values, block.values.original
    buffer = room_for(original, n_rows, block.shift.dtype)
    in_threads(lambda rows: source.read(rows, buffer[rows]), shares(len(original), original.size))
    return Stored(buffer, block.shift, block.unit)


def stage_on_device(
    route: Route, arrays: tuple[AnyArray, ...], folds: Fold, n_rows: int, dtype: np.dtype
) -> tuple[Dataset, PyTree]:
    def ready(values: AnyArray) -> AnyArray:
        if not isinstance(values, np.ndarray):
            return values
        # JAX remembers an ndarray that a jit once rounded to float32. A view is a new object.
        padded = pad_rows(values, n_rows, dtype) if n_rows > len(values) else values
        return np.asarray(padded, dtype).view()

    x, y = (_store(ready(block), route.wants_shift, dtype) for block in arrays[:2])
    weight = np.asarray(arrays[2]) if n_rows > len(arrays[2]) else arrays[2]
    data = Dataset(x, y, ready(weight))
    return data, _share(route, data, folds) if route.shares_work else None


@jax.jit(static_argnums=(1, 2))
def _store(values: Float[Array, "n p"], shifted: bool, dtype: np.dtype) -> Stored:
    return store(jnp.asarray(values, dtype), shifted)


@jax.jit(static_argnums=0)
def _share(route: Route, data: Dataset, folds: Fold) -> PyTree:
    return route.share(data, folds)
