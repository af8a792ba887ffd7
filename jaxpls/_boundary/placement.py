"""Where, and in which precision, a call computes."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from enum import Enum, auto
from typing import Any

import jax
import jax.core
import jax.numpy as jnp
import numpy as np

from .checks import is_traced
from .tables import Table


class Mode(Enum):
    HOST = auto()
    """NumPy, lists, data frames and CPU tensors: their own precision, NumPy results."""
    TENSOR = auto()
    """PyTorch and CuPy on a GPU: their own precision and device, NumPy models."""
    JAX = auto()
    """JAX arrays: JAX's current precision, their device, JAX results."""
    TRACED = auto()
    """Inside the caller's `jit`, `vmap` or `grad`."""

    @property
    def follows_jax(self) -> bool:
        return self in (Mode.JAX, Mode.TRACED)

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Compute now, even inside a caller's trace, without touching JAX's global settings."""
        if self is Mode.TRACED:
            yield
            return
        with jax.core.eval_context(), nullcontext() if self is Mode.JAX else jax.enable_x64(True):
            yield


def mode_of(tables: tuple[Table, ...], *other_arguments: Any) -> Mode:
    if is_traced([table.values for table in tables], other_arguments):
        return Mode.TRACED
    on_device = [table for table in tables if isinstance(table.values, jax.Array)]
    if not on_device:
        return Mode.HOST
    return Mode.TENSOR if any(table.export for table in on_device) else Mode.JAX


def float_type(mode: Mode, x: Table, y: Table) -> np.dtype:
    """The wider of the inputs' float types. Integers in X count as float64; in Y, as X's type."""

    def is_narrow(table: Table, if_not_float: bool) -> bool:
        dtype = table.values.dtype
        return dtype.itemsize <= 4 if jnp.issubdtype(dtype, jnp.floating) else if_not_float

    dtype = np.dtype(np.float32 if is_narrow(x, False) and is_narrow(y, True) else np.float64)
    return jax.dtypes.canonicalize_dtype(dtype) if mode.follows_jax else dtype


def device_of(*tables: Table) -> Any:
    """The device that holds the data, or else the one that JAX would put it on."""
    for table in tables:
        if isinstance(table.values, jax.Array) and not is_traced(table.values):
            return min(table.values.devices(), key=lambda device: device.id)
    chosen = jax.default_device.value
    return (
        jax.local_devices(backend=chosen)[0]
        if chosen is None or isinstance(chosen, str)
        else chosen
    )
