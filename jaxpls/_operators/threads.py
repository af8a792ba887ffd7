"""Threads for the CPU, where NumPy's passes and XLA's small steps each use only one core."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

N_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

SMALLEST_SHARE = 2**17
"""Elements: about what a core's cache holds. Less is done before another thread has woken."""


def submit(function: Callable[[Any], Any], item: Any) -> Future:
    try:
        return _pool_and_lock(os.getpid())[0].submit(function, item)
    except RuntimeError:  # Python closes every pool when the main thread ends. Others may go on.
        done = Future()
        done.set_result(function(item))
        return done


@cache
def _pool_and_lock(process: int) -> tuple[ThreadPoolExecutor, threading.RLock]:
    """One for each process, as a fork copies no threads."""
    return ThreadPoolExecutor(N_CORES, "jaxpls"), threading.RLock()


def in_threads(function: Callable[[Any], Any], items: Sequence) -> list:
    """Call `function` on all items at once. Bad values give NaN quietly, as they do in JAX."""

    def run(item: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(item)

    others = [submit(run, item) for item in items[1:]]
    try:
        return [run(items[0]), *(other.result() for other in others)]
    finally:
        if others:
            wait(others)


def shares(length: int, n_elements: int, most: int = N_CORES) -> list[slice]:
    """Cut `range(length)`, which stands for so many elements, into a share for each core."""
    return even_slices(0, length, min(n_elements // SMALLEST_SHARE, N_CORES, most, length))


def even_slices(start: int, stop: int, count: int) -> list[slice]:
    if count <= 1:
        return [slice(start, stop)]
    edges = [start + (stop - start) * part // count for part in range(count + 1)]
    return [slice(*ends) for ends in pairwise(edges)]


@contextmanager
def one_blas_thread(library: str = "numpy") -> Iterator[None]:
    """Keep BLAS from spinning on the cores that others need. `library` has the copy to be used."""
    # The limit is the whole process's, so two callers at once would restore each other's.
    with _pool_and_lock(os.getpid())[1], _blas_of(library).limit(limits=1):
        yield


@cache
def _blas_of(library: str) -> ThreadpoolController:
    import_module(f"{library}.linalg")  # Only a BLAS that has been loaded is found.
    return ThreadpoolController().select(user_api="blas")
