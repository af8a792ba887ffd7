"""How time and memory grow with the job, and how much memory one job takes."""

from collections.abc import Callable

from . import tables
from .cases import Case
from .data import Shape
from .race import Track
from .tasks import cv, fit

_NAMES = {"n": "rows", "p": "columns", "q": "targets", "components": "components"}
_COLUMNS = "Case", "Ten times the", "Time", "Grows", "Floor grows", "Extra memory", "In copies of X"
_NOTE = (
    "Each row is the larger job. Extra memory is the most that a warm call adds to the process, "
    "which misses small arrays that reuse freed memory."
)


def growth_suite(track: Track) -> None:
    """Ten times the rows, columns, targets, components or folds."""
    tall, wide = track.sized(20_000, 100, 2, 8), track.sized(100, 10_000, 1, 8)

    def folds(count: int | str) -> Callable[[Shape], Case]:
        return lambda shape: cv.case(cv.Job(shape, count))

    steps = [
        (job(shape), name, job(shape._replace(**{field: 10 * getattr(shape, field)})))
        for job, shape, fields in [
            (fit.case, tall, "n p q components"),
            (fit.case, wide, "n p components"),
            (folds(10), tall, "n p q components"),
            (folds(10), wide, "n p components"),
            (folds("loo"), tall, "n"),
            (folds("loo"), tall._replace(dtype="float32"), "n"),
        ]
        for field, name in _NAMES.items()
        if field in fields.split() and not (track.tiny and field == "components")
    ]
    steps += [(folds(4)(shape), "folds", folds(40)(shape)) for shape in (tall, wide)]

    tables.print_heading("Growth", _NOTE, _COLUMNS)
    smaller = {}
    for before, name, after in steps:
        if not track.wants(after.label):
            continue
        if before.label not in smaller:
            (smaller[before.label],) = track.time_ours(before.shape, before.ours)
        (timing,) = track.time_ours(after.shape, after.ours)
        floors = [case.floor(track.cpu_rates) for case in (after, before)]
        tables.print_row(
            [
                after.label,
                name,
                tables.duration(timing.seconds),
                tables.times(timing.seconds / smaller[before.label].seconds),
                tables.times(floors[0] / floors[1]),
                tables.memory(timing.extra_bytes),
                f"{timing.extra_bytes / after.shape.x_bytes:.1f}",
            ]
        )
