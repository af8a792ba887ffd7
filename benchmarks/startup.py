"""What a short script waits for: the import, and the first call on 30 cheeses."""

import statistics
import time
from importlib import import_module
from pathlib import Path

import numpy as np

from . import tables
from .race import Track
from .workers import Worker

CHEDDAR = Path(__file__).parents[1] / "examples" / "cheddar.csv"
_COLUMNS = "Step", "Time"
_NOTE = "The median of fresh processes. Each first call is on the cheddar data, 30 x 3."


def startup_suite(track: Track) -> None:
    """The imports and the first call."""

    def median(step: str) -> str:
        seconds = []
        for _ in range(1 if track.tiny else 5):
            with Worker() as worker:
                seconds.append(worker.call(_time_step, step))
        return tables.duration(statistics.median(seconds))

    tables.print_heading("Start-up", _NOTE, _COLUMNS)
    tables.print_row(["import jax", median("jax")])
    tables.print_row(["import jaxpls, after that", median("jaxpls")])
    for step in "fit", "select_n_components":
        tables.print_row([f"first {step}", median(step)])


def _time_step(step: str) -> float:
    times = [time.perf_counter()]
    for package in "jax", "jaxpls":
        module = import_module(package)
        times.append(time.perf_counter())
        if step == package:
            return times[-1] - times[-2]
    table = np.loadtxt(CHEDDAR, delimiter=",", skiprows=1)
    counts, start = (2,) if step == "fit" else (), time.perf_counter()
    getattr(module, step)(table[:, :3], table[:, 3], *counts)
    return time.perf_counter() - start
