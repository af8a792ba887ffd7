"""Threads for the CPU, where NumPy, and XLA in most of a batch's steps, use only one core."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

# Each holds a batch in memory, and the matrix products spread over the other cores anyway.
N_THREADS = min(os.cpu_count() or 1, 4)


def overlapped(function: Callable[[Any], PyTree], items: Sequence) -> Generator[PyTree, None, None]:
    """`map(function, items)`, with a few results under way ahead of time.

    JAX runs the programs of one thread one after another, even when it returns early.
    """
    x64, device = jax.enable_x64.value, jax.default_device.value

    def run(item: Any) -> PyTree:
        with jax.enable_x64(x64), jax.default_device(device):  # Both are set for each thread.
            return jax.block_until_ready(function(item))

    with ThreadPoolExecutor(N_THREADS) as threads:
        under_way = deque(threads.submit(run, item) for item in items[:N_THREADS])
        for item in items[N_THREADS:]:
            under_way.append(threads.submit(run, item))
            yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()


def on_row_chunks(function: Callable[[slice], Any], array: np.ndarray) -> list:
    """Call `function` on slices that cover the rows of `array`, in threads if it is large."""
    n = len(array)
    if array.size < 2**21:
        return [function(slice(0, n))]
    step = max(2**19 * n // array.size, 1)
    with ThreadPoolExecutor(N_THREADS) as threads:
        return list(threads.map(function, (slice(i, min(i + step, n)) for i in range(0, n, step))))
