"""The ways that data can reach a library."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from ..cases import Call

NUMPY, JAX_ARRAYS, JIT, ESTIMATOR = "NumPy", "JAX arrays", "jit", "estimator"
FRAMES = "pandas", "polars"


def through(interface: str, job: Callable[[Any, Any], Any], X: np.ndarray, Y: np.ndarray) -> Call:
    """`job(X, Y)`, with the data already in the form that such a user has it in."""
    if interface in (NUMPY, ESTIMATOR):
        return lambda: np.asarray(job(X, Y))
    if interface in FRAMES:
        frames = [import_module(interface).DataFrame(block) for block in (X, Y)]
        return lambda: job(*frames)
    import jax

    arrays = on_device(X, Y)
    job = jax.jit(job) if interface == JIT else job
    return lambda: jax.block_until_ready(job(*arrays))


def on_device(*arrays: np.ndarray) -> tuple:
    """JAX arrays, with JAX set to the precision of the first."""
    import jax

    jax.config.update("jax_enable_x64", arrays[0].dtype == np.float64)
    return jax.block_until_ready(jax.device_put(arrays))


def preload(interface: str) -> Any:
    """Import before the clock starts."""
    return import_module("jaxpls.sklearn" if interface == ESTIMATOR else "jaxpls")


def labelled(text: str, interface: str) -> str:
    return text if interface == NUMPY else f"{text}, {interface}"
