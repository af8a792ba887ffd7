"""Where arrays lie, and how much room there is."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
import psutil

from .arrays import is_traced

_ASSUMED_DEVICE_BYTES = 2**32  # For a device that does not report its memory.
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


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
    """The machine's memory, or the limit of the container or job that this process is in."""
    limits = _group_limits("memory", ["memory.max"], ["memory.limit_in_bytes"])
    return min([psutil.virtual_memory().total, *(n_bytes for [n_bytes] in limits)])


@cache
def keep_freed_memory() -> None:
    """Free one large block that was never touched.

    Until it has seen that, glibc hands each large temporary back to the system, and the next one
    pays a page fault for every 4 kB.
    """
    np.empty(2**25 - 2**16, np.uint8)


def host_cores() -> int:
    """The cores that this process may run on, or fewer if its container has time for fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = _group_limits("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in limits)])


def _group_limits(controller: str, in_v2: list[str], in_v1: list[str]) -> Iterator[list[int]]:
    """The numbers in these files of Linux's control groups: this process's, and those above it."""
    for line in _text_of(_OWN_GROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        group, root = Path(path.lstrip("/")), _GROUPS / controller if controllers else _GROUPS
        for folder in group, *group.parents:
            files = (root / folder / name for name in (in_v1 if controllers else in_v2))
            words = " ".join(map(_text_of, files)).split()
            if words and all(map(str.isdigit, words)):  # No limit is "max" or -1.
                yield list(map(int, words))


def _text_of(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
