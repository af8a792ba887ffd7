"""Time one contender. This runs inside a worker process."""

import _thread
import io
import math
import re
import resource
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from .cases import IKPLS_JAX, Call, Contender
from .data import read_data

COMPILE_ALLOWANCE = {"cpu": 3.0, "gpu": 15.0}
COMPARED_ROWS = 20_000


class Timing(NamedTuple):
    contender: Contender
    seconds: float
    """The best warm time, without compilation. Infinite if it was stopped."""
    as_called: float = math.nan
    """The same, with any compilation that it repeats on every call."""
    first: float = math.nan
    peak_bytes: float = math.nan
    answer: np.ndarray | None = None
    stopped_after: float = math.nan
    extra_bytes: float = math.nan
    n_programs: int = 0
    """How many its first call compiled. Only `time_first_call` counts them."""


def time_contender(contender: Contender, folder: Path, limit: float, budget: float) -> Timing:
    """Repeat the call for `budget` seconds. Give up if the first takes more than `limit`."""
    with redirect_stdout(io.StringIO()):
        call = contender.prepare(*read_data(folder))
        recompiles = contender.library == IKPLS_JAX
        allowance = COMPILE_ALLOWANCE[sys.modules["jax"].default_backend()] if recompiles else 0
        try:
            with _time_limit(limit * contender.share + allowance):
                answer, first, warm = _run(call, recompiles)
        except KeyboardInterrupt:
            return Timing(contender, math.inf, stopped_after=limit)
        runs = [(first, warm)]
        # NumPy's first call counts as warm. JAX's does only if it is long, or has lost anyway.
        could_win = recompiles and warm < min(limit * contender.share + allowance / 5, 5)
        spent = 0 if contender.library == "jaxpls" or could_win else first
        # One run of a long job is at the mercy of page faults, so all that could win get four.
        least_runs = 4 if budget and warm < min(limit * contender.share, 5) else 1
        while spent < budget or len(runs) < least_runs:
            runs.append(_run(call, recompiles)[1:])
            spent += runs[-1][0]
    as_called, seconds = np.min(runs, axis=0) / contender.share
    timing = Timing(contender, seconds, as_called, first, peak_bytes(), answer[:COMPARED_ROWS])
    if contender.library == "jaxpls" and budget and sys.platform == "linux":
        return timing._replace(extra_bytes=_extra_bytes(call))
    return timing


def time_first_call(contender: Contender, folder: Path, n_warm: int) -> Timing:
    """For a fresh process. The best of `n_warm` further calls is the warm time."""
    with redirect_stdout(io.StringIO()):
        call = contender.prepare(*read_data(folder))
        with counting_programs() as programs:
            answer, first, _ = _run(call, recompiles=False)
        warm = min((_run(call, recompiles=False)[1] for _ in range(n_warm)), default=math.nan)
    first, warm = first / contender.share, warm / contender.share
    return Timing(contender, warm, first=first, answer=answer, n_programs=len(programs))


@contextmanager
def counting_programs() -> Iterator[list[float]]:
    """A list that gains an entry for each program that JAX compiles."""
    programs = []
    if "jax" not in sys.modules:
        yield programs
        return
    from jax import monitoring

    def listen(event: str, seconds: float, **_: object) -> None:
        if event.endswith("backend_compile_duration"):
            programs.append(seconds)

    monitoring.register_event_duration_secs_listener(listen)
    try:
        yield programs
    finally:
        monitoring.unregister_event_duration_listener(listen)


def _extra_bytes(call: Call) -> float:
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present.
    before = psutil.Process().memory_info().rss
    call()
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return max(1024 * int(peak) - before, 0)


def peak_bytes() -> float:
    """The most that this process has held: on its accelerator if it used one, else in memory."""
    if (jax := sys.modules.get("jax")) and (stats := jax.local_devices()[0].memory_stats()):
        return stats["peak_bytes_in_use"]
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _run(call: Call, recompiles: bool) -> tuple[np.ndarray, float, float]:
    with _compile_spans(recompiles) as spans:
        start = time.perf_counter()
        answer = call()
        seconds = time.perf_counter() - start
    compiling, reached = 0.0, 0.0
    for begin, end in sorted(spans):  # Traces nest, so spans overlap.
        compiling += max(end - max(begin, reached), 0)
        reached = max(reached, end)
    return np.atleast_1d(answer), seconds, seconds - compiling


@contextmanager
def _compile_spans(wanted: bool) -> Iterator[list[tuple[float, float]]]:
    """When JAX was tracing, lowering or compiling."""
    spans = []
    if not wanted:
        yield spans
        return
    from jax import monitoring

    def listen(event: str, begin: float, end: float, **_: object) -> None:
        if "/compile/" in event:
            spans.append((begin, end))

    monitoring.register_event_time_span_listener(listen)
    try:
        yield spans
    finally:
        monitoring.unregister_event_time_span_listener(listen)


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Raises KeyboardInterrupt, which no library swallows."""
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), _thread.interrupt_main)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
