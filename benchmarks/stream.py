"""A stream far larger than memory: fitted, cross-validated and selected from in one pass."""

from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from . import tables
from .cases import Call, Contender
from .data import Shape
from .race import Track

N_BATCHES, N_FOLDS = 2, 5
_COLUMNS = "Case", "Size", "Time", "Rate", "Peak", "Difference"
_NOTE = (
    "The stream cycles through two batches, so that making it costs no time, and its model is that "
    "of those rows. Difference is from their fit in memory. Peak is the whole process."
)


def stream_suite(track: Track) -> None:
    """Streams of 3 GB and 30 GB: time linear in the rows, and constant memory."""
    shape = track.sized(20_000, 500, 10, 20)
    cycle_bytes = 8 * shape.n * shape.p
    lengths = (2, 20) if track.tiny else [round(gb * 1e9 / cycle_bytes) for gb in (3, 30)]
    tables.print_heading("Streams", _NOTE, _COLUMNS)
    (in_memory,) = track.time_ours(shape, Contender("jaxpls", "", partial(_in_memory, shape)))
    for n_cycles in lengths:
        label = f"fit and CV {shape._replace(n=n_cycles * shape.n)}, {N_FOLDS} folds"
        if track.wants(label):
            contender = Contender("jaxpls", "", partial(_streamed, shape, n_cycles))
            (timing,) = track.time_ours(shape, contender, once=True)
            size = n_cycles * cycle_bytes
            cells = [label, tables.memory(size), tables.duration(timing.seconds)]
            cells += [f"{tables.memory(size / timing.seconds)}/s", tables.memory(timing.peak_bytes)]
            tables.print_row([*cells, tables.disagreement(timing, in_memory)])


def _in_memory(shape: Shape, X: np.ndarray, Y: np.ndarray) -> Call:
    import jaxpls

    return lambda: jaxpls.fit(X, Y, shape.components).coef


def _streamed(shape: Shape, n_cycles: int, X: np.ndarray, Y: np.ndarray) -> Call:
    import jaxpls

    cycle = list(jaxpls.row_batches(X, Y, batch_rows=shape.n // N_BATCHES))

    def run(n_cycles: int) -> Any:
        folds = jaxpls.fold_moments(chain.from_iterable(repeat(cycle, n_cycles)), N_FOLDS)
        jaxpls.cross_validate_moments(folds, shape.components)
        return jaxpls.fit_moments(jaxpls.Moments.merge(*folds), shape.components).coef

    run(1)  # Compiles.
    return partial(run, n_cycles)
