"""What piles up in a process that compiles for hundreds of shapes."""

import time
from pathlib import Path

from . import tables
from .data import read_data
from .race import Track
from .timing import counting_programs, peak_bytes
from .workers import Worker

N_COUNTS, N_REPORTS = 400, 4
MAPS = Path("/proc/self/maps")

_COLUMNS = "Column counts", "Programs compiled", "Time", "Most memory maps", "Peak"
_NOTE = """\
One process fits {shape} with `backend="jax"`, and one column fewer each time.
Each row covers all the fits so far. Linux allows a process 65,530 memory maps by default."""


def programs_suite(track: Track) -> None:
    """Memory maps and peak memory after compiled fits of 400 different column counts."""
    shape = track.sized(100, 500, 1, 5)
    stride = 1 if track.tiny else N_COUNTS // N_REPORTS
    folder, n_programs, seconds, most_maps = track.data(shape), 0, 0.0, 0
    tables.print_heading("Many programs", _NOTE.format(shape=shape), _COLUMNS)
    with Worker() as worker:
        for done in range(stride, stride * N_REPORTS + 1, stride):
            widths = range(shape.p - done + stride, shape.p - done, -1)
            try:
                compiled, spent, n_maps = worker.call(_fit_each, folder, widths, shape.components)
            except RuntimeError as error:
                track.report_failure(f"{done} column counts", error)
                return
            n_programs, seconds = n_programs + compiled, seconds + spent
            most_maps = max(most_maps, n_maps)
            maps = f"{most_maps:,}" if MAPS.exists() else tables.ABSENT
            peak = tables.memory(worker.call(peak_bytes))
            tables.print_row([str(done), str(n_programs), tables.duration(seconds), maps, peak])


def _fit_each(folder: Path, widths: range, n_components: int) -> tuple[int, float, int]:
    """The programs compiled, the seconds spent fitting, and the most memory maps after any fit."""
    import jaxpls

    (X, Y), seconds, most_maps = read_data(folder), 0.0, 0
    with counting_programs() as programs:
        for width in widths:
            start = time.perf_counter()
            jaxpls.fit(X[:, :width], Y, n_components, backend="jax")
            seconds += time.perf_counter() - start
            if MAPS.exists():
                most_maps = max(most_maps, MAPS.read_bytes().count(b"\n"))
    return len(programs), seconds, most_maps
