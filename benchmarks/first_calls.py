"""Whole analyses, each run once in a fresh process, as a script or a notebook runs them."""

import math
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from . import tables
from .cases import IKPLS, SKLEARN, Case, Contender
from .data import Shape
from .machine import installed
from .race import Track
from .tasks import cv, elimination, resampling
from .timing import Timing, time_first_call
from .workers import Worker

N_WARM_CALLS = 3
QUICK_SKLEARN_SECONDS = 1.0
"""`--quick` skips scikit-learn where one run is guessed to take longer."""

_MODULES = {"jaxpls": "jaxpls", IKPLS: "ikpls.numpy", SKLEARN: "sklearn.cross_decomposition"}
_COLUMNS = (
    *("Case", "jaxpls, first call", "Warm", "Programs compiled"),
    *("ikpls", "Ratio", "scikit-learn", "Difference"),
)
_NOTE = """\
Each time but Warm is a first call: the median of {n_processes} fresh processes, without imports or
the loading of data. ikpls runs its fastest NumPy variant, as one job. The peers are spared
selection's final fit and the bootstrap's intervals. Selection is 10 repeats of 5 folds. An
elimination step cross-validates with 5 folds, fits, and drops the 5% of columns with the least VIP.
The pectin and tablet spectra come with process-improve. The tablets have no assay, so their targets
are wavelengths left out of X. Other data is simulated. Difference is from ikpls's answer."""


def first_suite(track: Track) -> None:
    """Whole analyses of small data, each run once in a fresh process."""
    cases = [case for case in _cases(track) if track.wants(case.label)]
    if not installed("process-improve"):
        cases = [case for case in cases if not case.shape.source]
    if not cases:
        return
    n_processes = 1 if track.tiny else 3 if track.quick else 7
    note = _NOTE.format(n_processes=n_processes)
    if track.quick:
        note += "\nscikit-learn is timed in one process, and not at all where it would take long."
    tables.print_heading("First calls", note, _COLUMNS)
    ratios = {}
    for case in cases:
        peers = _fastest_ikpls(track, case) + _affordable_sklearn(track, case)
        try:
            timings = _median_first_calls(track, case.shape, [case.ours, *peers], n_processes)
        except RuntimeError as error:
            track.report_failure(case.label, error)
            continue
        ours, ikpls, sklearn = map(timings.get, ("jaxpls", IKPLS, SKLEARN))
        ratio = difference = tables.ABSENT
        if ikpls:
            ratios[case.label] = ikpls.first / ours.first
            ratio, difference = tables.times(ratios[case.label]), tables.disagreement(ours, ikpls)
        cells = [case.label, _first_call(ours), tables.duration(ours.seconds), str(ours.n_programs)]
        tables.print_row([*cells, _first_call(ikpls), ratio, _first_call(sklearn), difference])
    tables.print_summary(ratios)


def _cases(track: Track) -> Iterator[Case]:
    def pectin(components: int) -> Shape:
        return track.sized(37, 148, 1, components, "float64", "pectin")

    def tablets(n: int, p: int, q: int, components: int) -> Shape:
        return track.sized(n, p, q, components, "float64", "tablets")

    def beside(case: Case, peer: Contender) -> Case:
        return case._replace(peers=[*case.peers, peer])

    for shape in pectin(20), tablets(200, 600, 3, 20), track.sized(200, 3000, 1, 20):
        yield beside(resampling.selection_case(shape), resampling.sklearn_selection(shape))

    for shape in pectin(10), tablets(160, 300, 5, 10), track.sized(60, 3000, 1, 10):
        yield cv.case(cv.Job(shape, "loo"))

    # The peers' loops are timed on a part, long enough that their start adds little once scaled up.
    count, looped = (10, 10) if track.tiny else (999, 40)
    for shape in tablets(100, 600, 1, 10), track.sized(40, 150, 3, 5):
        case = resampling.permutation_case(shape, count, looped=looped)
        yield beside(case, resampling.sklearn_permutations(shape, count, looped))

    count, looped = (10, 10) if track.tiny else (1000, 200)
    for shape in pectin(5), track.sized(100, 1000, 3, 10):
        case = resampling.bootstrap_case(shape, count, looped=looped)
        yield beside(case, resampling.sklearn_bootstrap(shape, count, looped))

    for shape in tablets(160, 300, 3, 10), track.sized(100, 1000, 1, 10):
        yield elimination.case(shape, 3 if track.tiny else 25)


def _fastest_ikpls(track: Track, case: Case) -> list[Contender]:
    """Chosen by warm times in one process, which saves starting several for each variant."""
    ikpls = [peer for peer in case.peers if peer.library == IKPLS]
    timings = track.race(case.shape, [peer for peer in ikpls if not peer.variant.endswith("jobs")])
    return [timing.contender for timing in timings[:1] if math.isfinite(timing.seconds)]


def _affordable_sklearn(track: Track, case: Case) -> list[Contender]:
    limit = QUICK_SKLEARN_SECONDS if track.quick else math.inf
    peers = [peer for peer in case.peers if peer.library == SKLEARN and installed(SKLEARN)]
    return [peer for peer in peers if peer.guess * peer.share < limit]


def _median_first_calls(
    track: Track, shape: Shape, contenders: list[Contender], n_processes: int
) -> dict[str, Timing]:
    """By library. They take turns, so that a slow spell of the machine falls on all alike."""
    folder, runs = track.data(shape), {contender.library: [] for contender in contenders}
    for turn in range(n_processes):
        due = [c for c in contenders if not (track.quick and turn and c.library == SKLEARN)]
        for timing in _time_afresh(due, folder):
            runs[timing.contender.library].append(timing)
    return {library: _median(timings) for library, timings in runs.items()}


def _time_afresh(contenders: list[Contender], folder: Path) -> Iterator[Timing]:
    """A new process for each. They import side by side, and are then timed one at a time.

    They are spawned, since a fork would copy pages and restart BLAS's threads on the clock.
    """
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker()) for _ in contenders]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda worker, c: worker.call(_import, c.library), workers, contenders))
        for worker, contender in zip(workers, contenders, strict=True):
            n_warm = N_WARM_CALLS if contender.library == "jaxpls" else 0
            yield worker.call(time_first_call, contender, folder, n_warm)
            worker.stop()


def _import(library: str) -> None:
    import_module(_MODULES[library])


def _median(timings: list[Timing]) -> Timing:
    return timings[0]._replace(
        first=statistics.median(timing.first for timing in timings),
        seconds=statistics.median(timing.seconds for timing in timings),
        n_programs=max(timing.n_programs for timing in timings),
    )


def _first_call(timing: Timing | None) -> str:
    if timing is None:
        return tables.ABSENT
    return ("~" if timing.contender.share < 1 else "") + tables.duration(timing.first)
