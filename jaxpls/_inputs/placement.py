"""Where, and in which precision, a call computes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import Enum, auto
from typing import Any

import jax
import jax.core
import numpy as np

from .._backend.arrays import is_traced, namespace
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

    def computing(self) -> AbstractContextManager:
        """Compute now, even inside a caller's trace, without touching JAX's global settings."""
        if self is Mode.TRACED or self is Mode.HOST:  # The engine sees to JAX, if it needs it.
            return nullcontext()
        return _computing_now(in_float64=self is Mode.TENSOR)


@contextmanager
def _computing_now(in_float64: bool) -> Iterator[None]:
    with jax.core.eval_context(), jax.enable_x64(True) if in_float64 else nullcontext():
        yield


def mode_of(tables: tuple[Table, ...], *other_arguments: Any) -> Mode:
    if is_traced(*(table.values for table in tables), *other_arguments):
        return Mode.TRACED
    on_device = [table for table in tables if namespace(table.values) is not np]
    if not on_device:
        return Mode.HOST
    return Mode.TENSOR if any(table.export for table in on_device) else Mode.JAX


def float_type(mode: Mode, x: Table, y: Table) -> np.dtype:
    """The wider of the inputs' float types. Integers in X count as float64; in Y, as X's type."""

    def is_narrow(table: Table, if_not_float: bool) -> bool:
        dtype = table.values.dtype
        return dtype.itemsize <= 4 if dtype.kind not in "iub" else if_not_float

    dtype = np.dtype(np.float32 if is_narrow(x, False) and is_narrow(y, True) else np.float64)
    return jax.dtypes.canonicalize_dtype(dtype) if mode.follows_jax else dtype
