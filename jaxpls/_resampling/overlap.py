"""Run several batches at once on a CPU, where XLA gives most of a batch's steps only one core."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import jax
from jaxtyping import Array, PyTree

# Each holds a batch in memory, and the matrix products spread over the other cores anyway.
_MOST_THREADS = 4


def one_blas_thread() -> AbstractContextManager:
    """For small decompositions, where LAPACK's threads only spin on the cores that XLA needs."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # JAX calls this copy of LAPACK, which must be loaded first.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _n_threads_for(data: Array) -> int:
    device, *others = data.devices()
    if others or device.platform != "cpu":
        return 1
    affinity = getattr(os, "sched_getaffinity", None)
    return min(len(affinity(0)) if affinity else os.cpu_count() or 1, _MOST_THREADS)


def overlapped(
    function: Callable[[Any], PyTree], items: Sequence[Any], data: Array
) -> Generator[PyTree, None, None]:
    """`map(function, items)`, with a few results under way on `data`'s device ahead of time.

    JAX runs the programs of one thread one after another, even when it returns early.
    """
    if len(items) < 2 or (n_threads := _n_threads_for(data)) < 2:
        yield from map(function, items)
        return
    x64, device = jax.enable_x64.value, jax.default_device.value

    def run(item: Any) -> PyTree:
        with jax.enable_x64(x64), jax.default_device(device):  # Both are set for each thread.
            return jax.block_until_ready(function(item))

    with ThreadPoolExecutor(n_threads) as threads:
        under_way = deque(threads.submit(run, item) for item in items[:n_threads])
        for item in items[n_threads:]:
            under_way.append(threads.submit(run, item))
            yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
