"""The hardware, the versions, and how fast the hardware can go."""

import os
import platform
import timeit
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil

from .cases import Work

PEERS = {"scikit-learn": "sklearn", "ikpls": "ikpls", "process-improve": "process_improve"}


def version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def installed(library: str) -> bool:
    package = library.split()[0].lower()
    return find_spec(PEERS.get(package, package)) is not None


def describe() -> str:
    """Run this in a worker: it starts JAX."""
    import jax

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor() or platform.machine()
    memory = psutil.virtual_memory().total / 2**30
    packages = [f"{name} {version(name) or 'absent'}" for name in ("jax", "numpy", *PEERS)]
    return (
        f"Hardware: {processor}, {n_cores()} cores, {memory:.0f} GiB. "
        f"JAX device: {jax.devices()[0].device_kind}.\n\n"
        f"Versions: Python {platform.python_version()}, {', '.join(packages)}."
    )


def n_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def measure_rates(library: str, size: int) -> Work:
    """Float64 multiply-adds a second in a matrix product, and elements a second read."""
    xp, wait = np, np.asarray
    if library == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
        xp, wait = jax.numpy, jax.block_until_ready

    def best(left: np.ndarray, right: np.ndarray) -> float:
        return min(timeit.repeat(lambda: wait(left @ right), number=1, repeat=5))

    square, tall = xp.ones((size, size)), xp.ones((16 * size, size))
    return Work(size**3 / best(square, square + 1), tall.size / best(tall, square[0]))


def describe_rates(rates: Work) -> str:
    return (
        f"Measured float64 product rate: {2 * rates.multiply_adds / 1e9:,.0f} GFLOP/s. "
        f"Bandwidth: {8 * rates.elements / 1e9:,.0f} GB/s."
    )
