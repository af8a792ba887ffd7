"""This tree beside an earlier commit, in one run."""

import math
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from importlib import import_module
from io import BytesIO
from pathlib import Path

from . import tables
from .cases import Case, Contender
from .race import Track
from .suites import CV_SHAPES, FIT_SHAPES
from .tasks import cv, fit
from .tasks.interfaces import JIT
from .timing import Timing, time_contender
from .workers import Worker

LAST_RELEASE = "2680fd1"
THIS_TREE = Path(__file__).resolve().parents[1]
JIT_SHAPES = [
    (100, 50, 1, 5, "float64", 5),
    (100, 50, 3, 5, "float64", 5),
    (500, 1000, 1, 10, "float64", 10),
    (500, 1000, 3, 10, "float64", 10),
    (500, 1000, 1, 10, "float32", 10),
]
_RATIOS = "A ratio above 1 means that this tree is faster."


def release_suite(track: Track) -> None:
    """Warm times, and times to compile under jit, beside the commit that --against names."""
    earlier = _unpack(track.against, track.root / "earlier")
    _compare_warm(track, earlier)
    _compare_jit(track, earlier)


def _compare_warm(track: Track, earlier: Path) -> None:
    cases = [cv.case(cv.Job(track.sized(*shape), folds)) for *shape, folds in CV_SHAPES]
    cases += [fit.case(track.sized(*shape)) for shape in FIT_SHAPES]
    if not (cases := _wanted(track, cases)):
        return
    columns = "Case", "This tree", track.against, "Ratio", "Difference"
    note = f"Default options and NumPy input. {_RATIOS}"
    tables.print_heading(f"Warm times beside {track.against}", note, columns)
    ratios = {}
    for label, now, before in _time_both(track, earlier, cases):
        ratios[label] = before.seconds / now.seconds
        cells = _side_by_side(now.seconds, before.seconds)
        tables.print_row([label, *cells, tables.disagreement(now, before)])
    tables.print_summary(ratios)


def _compare_jit(track: Track, earlier: Path) -> None:
    jobs = [cv.Job(track.sized(*shape), folds) for *shape, folds in JIT_SHAPES]
    cases = [fit.case(job.shape, JIT) for job in jobs]
    cases += [cv.case(job, JIT) for job in jobs] + [cv.gradient_case(job) for job in jobs]
    if not (cases := _wanted(track, cases)):
        return
    columns = ["Case", "Compile", f"Compile, {track.against}", "Compile ratio"]
    columns += ["Run", f"Run, {track.against}", "Run ratio", "Difference"]
    note = (
        "Compile is the first call less a warm one, so it includes tracing. The gradient is of\n"
        f"PRESS, with respect to `feature_weight`. {_RATIOS}"
    )
    tables.print_heading(f"Under jit, beside {track.against}", note, columns)
    compile_ratios, run_ratios = {}, {}
    for label, now, before in _time_both(track, earlier, cases):
        compile_now, compile_before = now.first - now.seconds, before.first - before.seconds
        compile_ratios[label] = compile_before / compile_now
        run_ratios[label] = before.seconds / now.seconds
        cells = _side_by_side(compile_now, compile_before)
        cells += _side_by_side(now.seconds, before.seconds)
        tables.print_row([label, *cells, tables.disagreement(now, before)])
    tables.print_summary(compile_ratios, "To compile: ")
    tables.print_summary(run_ratios, "To run: ")


def _wanted(track: Track, cases: list[Case]) -> list[Case]:
    return list({case.label: case for case in cases if track.wants(case.label)}.values())


def _side_by_side(now: float, before: float) -> list[str]:
    return [tables.duration(now), tables.duration(before), tables.times(before / now)]


def _time_both(
    track: Track, earlier: Path, cases: list[Case]
) -> Iterator[tuple[str, Timing, Timing]]:
    """The label, then this tree's and the earlier one's best times. They take turns."""
    for case in cases:
        folder, runs = track.data(case.shape), {THIS_TREE: [], earlier: []}
        try:
            for tree in [*runs] * (1 if track.quick or track.tiny else 3):
                with Worker() as worker:
                    runs[tree].append(worker.call(_time_in, tree, case.ours, folder, track.budget))
        except RuntimeError as error:
            track.report_failure(f"{case.label}, in {tree}", error)
            continue
        yield case.label, _best(runs[THIS_TREE]), _best(runs[earlier])


def _best(timings: list[Timing]) -> Timing:
    return timings[0]._replace(
        first=min(timing.first for timing in timings),
        seconds=min(timing.seconds for timing in timings),
    )


def _time_in(tree: Path, contender: Contender, folder: Path, budget: float) -> Timing:
    """Runs in a fresh worker. An installed jaxpls must not stand in for the one in `tree`."""
    sys.path.insert(0, str(tree))
    found = Path(import_module("jaxpls").__file__).resolve().parents[1]
    if found != tree.resolve():
        raise ImportError(f"jaxpls was imported from {found}, not from {tree}.")
    return time_contender(contender, folder, math.inf, budget)


def _unpack(commit: str, folder: Path) -> Path:
    command = ["git", "archive", "--end-of-options", commit, "jaxpls"]
    archive = subprocess.run(command, cwd=THIS_TREE, capture_output=True)
    if archive.returncode:
        sys.exit(f"Cannot read jaxpls at {commit!r}. git says: {archive.stderr.decode().strip()}")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)  # From Python 3.11.4.
        files.extractall(folder)
    return folder
