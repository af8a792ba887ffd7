"""Threads for the CPU, where NumPy's passes and XLA's small steps each use only one core."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from .devices import host_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

N_CORES = host_cores()
# Each thread holds a batch in memory, and Python's lock keeps more than a few from helping.
N_THREADS = min(N_CORES, 4)

_is_worker = ContextVar("is_worker", default=False)


def in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> Generator[Result, None, None]:
    """`map(function, items)`, with `n_threads` calls under way. Threads start no more threads."""
    if n_threads < 2 or len(items) < 2 or _is_worker.get():
        yield from map(function, items)
        return

    def work(item: Item) -> Result:
        _is_worker.set(True)
        return function(item)

    # Each call has its own threads, so that a short one never waits behind a long one.
    # MKL and OpenMP keep a limit for each thread, so every one sets its own.
    pool = ThreadPoolExecutor(n_threads, "jaxpls", partial(_blas().limit, limits=1))
    with one_blas_thread():
        under_way: deque[Future] = deque()
        try:
            for item in items:
                try:
                    under_way.append(pool.submit(copy_context().run, work, item))
                except RuntimeError:  # Python starts no threads once the main one has ended.
                    wait(under_way)
                    under_way.append(done := Future())
                    done.set_result(function(item))
                if len(under_way) > 2 * n_threads:
                    yield under_way.popleft().result()
            while under_way:
                yield under_way.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


class _Limit:
    """OpenBLAS has one limit for the process, so the last caller to leave puts it back."""

    def __init__(self) -> None:
        self.lock, self.n_callers = threading.Lock(), 0
        self.original: Any = None


@cache
def _limit_of(process: int) -> _Limit:
    """One for each process, as a fork copies no threads."""
    return _Limit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS from spinning on the cores that our own threads need."""
    limit = _limit_of(os.getpid())
    with limit.lock:
        if not limit.n_callers:
            limit.original = _blas().limit(limits=1)
        limit.n_callers += 1
    try:
        yield
    finally:
        with limit.lock:
            limit.n_callers -= 1
            if not limit.n_callers:
                limit.original.restore_original_limits()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
