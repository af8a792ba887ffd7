"""Where arrays lie, and how much room there is."""

from typing import Any

import jax
import numpy as np
import psutil

from .arrays import is_traced

_ASSUMED_DEVICE_BYTES = 2**32  # For a device that does not report its memory.


def device_of(*arrays: object) -> Any:
    """The device that holds the first concrete JAX array, or else JAX's default one."""
    for array in arrays:
        if isinstance(array, jax.Array) and not is_traced(array):
            return min(array.devices(), key=lambda device: device.id)
    chosen = jax.default_device.value
    if chosen is None or isinstance(chosen, str):
        return jax.local_devices(backend=chosen)[0]
    return chosen


def is_on_cpu(array: object) -> bool:
    """Whether NumPy can read `array` now, where it lies."""
    if type(array) is np.ndarray or not isinstance(array, jax.Array):
        return True
    return not is_traced(array) and [device.platform for device in array.devices()] == ["cpu"]


def has_float64(device: Any) -> bool:
    return device.platform.lower() not in ("tpu", "metal", "mps")


def free_bytes(device: Any) -> int:
    """A power of two, so that small changes in what is free lead to the same programs."""
    statistics = device.memory_stats() or {}
    free = statistics.get("bytes_limit", _ASSUMED_DEVICE_BYTES) - statistics.get("bytes_in_use", 0)
    return 2 ** int(np.log2(max(free, 2**20)))


def host_bytes() -> float:
    return psutil.virtual_memory().total
