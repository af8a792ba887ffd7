"""The table that most suites print: jaxpls beside the fastest peer."""

import math
from collections.abc import Iterable

from . import tables
from .cases import Case
from .race import Track
from .timing import Timing

LEGEND = """\
Times are the best of repeated warm calls: float64, NumPy in and out, unless a row says otherwise.
First call includes compilation, in a fresh process. Peak is that whole process, with JAX and the
data. Floor is the least arithmetic or memory traffic of any known algorithm, at the measured rates.
Difference is the largest between the two answers, relative to the largest entry. A peer is stopped
(">") once it has clearly lost. "~" is scaled up from part of a uniform job. ikpls's JAX
cross-validation compiles on every call: that time is shown as "jit", and not counted against it."""

_COLUMNS = (
    *("Case", "jaxpls", "First call", "Peak", "Floor"),
    *("Fastest peer", "Its time", "Ratio", "Difference", "Other libraries"),
)


def compare(track: Track, title: str, note: str, cases: Iterable[Case]) -> None:
    cases = {case.label: case for case in cases if track.wants(case.label)}.values()
    if not cases:
        return
    tables.print_heading(title, note, _COLUMNS)
    ratios = {}
    for case in cases:
        try:
            (ours,) = track.time_ours(case.shape, case.ours)
        except RuntimeError as error:
            track.report_failure(case.label, error)
            continue
        cells = [case.label, tables.duration(ours.seconds), tables.duration(ours.first)]
        cells += [tables.memory(ours.peak_bytes), tables.duration(case.floor(track.cpu_rates))]
        peers = track.race(case.shape, case.peers)
        if peers and math.isfinite((best := peers[0]).seconds):
            ratios[case.label] = best.seconds / ours.seconds
            cells += [str(best.contender), tables.peer_time(best), tables.times(ratios[case.label])]
            cells += [tables.disagreement(ours, best), _runners_up(peers)]
        tables.print_row(cells + [tables.ABSENT] * (len(_COLUMNS) - len(cells)))
    tables.print_summary(ratios)


def _runners_up(peers: list[Timing]) -> str:
    best_of = {}
    for timing in peers:
        best_of.setdefault(timing.contender.library, timing)
    others = [f"{library} {tables.peer_time(timing)}" for library, timing in best_of.items()][1:]
    return ", ".join(others) or tables.ABSENT
