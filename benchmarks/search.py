"""Tuning and variable selection: `python -m benchmarks.search`. It takes a few minutes.

The peers are optional: `pip install pls4all chemotools`.
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from . import machine, tables
from .cases import Call, Case, Contender
from .data import Shape, fold_labels, read_data, splits, write_data
from .timing import Timing, peak_bytes, time_first_call
from .workers import Worker

N_FOLDS, N_INTERVALS, N_RUNS = 5, 20, 50
SCATTER = None, "SNV", "MSC"
FILTERS = None, *product((7, 11, 21), (0, 1, 2))
"""The window and derivative of a quadratic Savitzky-Golay filter."""

_COLUMNS = "Case", "jaxpls", "With outer folds", "Peer", "Time", "Ratio", "Difference"
_NOTE = """\
Each time is a first call: the median of {n_processes} fresh processes, without imports.
GridSearchCV runs once, as one job. All search with 5 folds. The ratio is to jaxpls without outer
folds, which the peers do not have. jaxpls tries every count up to A for each subset, where pls4all
is given A. Difference is between the tables of errors. The data is simulated."""


def _cases(tiny: bool) -> Iterator[Case]:
    shape = Shape(40, 60, 1, 2) if tiny else Shape(200, 700, 1, 10)
    for label, name in (f"Backward, {N_INTERVALS} intervals", "Intervals"), ("CARS", "CARS"):
        ours = Contender("jaxpls", "", partial(_select, shape, name))
        peer = Contender("pls4all", "", partial(_pls4all, shape, name))
        yield Case(f"{label}, {shape}", shape, ours, [peer])
    shape = shape if tiny else shape._replace(components=20)
    ours = Contender("jaxpls", "", partial(_tune, shape))
    peer = Contender("chemotools", "in GridSearchCV", partial(_grid_search, shape))
    yield Case(f"{len(SCATTER) * len(FILTERS)} pretreatments, {shape}", shape, ours, [peer])


def _select(shape: Shape, name: str, X: np.ndarray, Y: np.ndarray, outer_cv: Any = None) -> Call:
    from jaxpls import select_features, selectors

    selector = (
        selectors.CARS(N_RUNS) if name == "CARS" else selectors.Intervals(N_INTERVALS, "backward")
    )
    folds = {"cv": N_FOLDS, "outer_cv": outer_cv}
    return lambda: select_features(X, Y[:, 0], selector, shape.components, **folds).mask


def _pls4all(shape: Shape, name: str, X: np.ndarray, Y: np.ndarray) -> Call:
    from pls4all.sklearn import BiPLSSelector, CARSSelector

    common = {"n_components": shape.components, "n_folds": N_FOLDS}
    if name == "CARS":
        selector = CARSSelector(n_iterations=N_RUNS, **common)
    else:
        selector = BiPLSSelector(interval_width=shape.p // N_INTERVALS, min_intervals=1, **common)

    def run() -> list:
        selector.fit(X, Y[:, 0])
        return []  # Its folds and draws are its own, so its choice is not compared.

    return run


def _tune(shape: Shape, X: np.ndarray, Y: np.ndarray, outer_cv: Any = None) -> Call:
    from jaxpls import steps, tune

    scatter = [[getattr(steps, name)()] if name else [] for name in SCATTER]
    filters = [[steps.SavitzkyGolay(each[0], 2, each[1])] if each else [] for each in FILTERS]
    grid = {"steps": [first + second for first, second in product(scatter, filters)]}
    folds = {"cv": N_FOLDS, "outer_cv": outer_cv}
    return lambda: tune(X, Y[:, 0], grid, shape.components, **folds).loss[:, 1:]


def _grid_search(shape: Shape, X: np.ndarray, Y: np.ndarray) -> Call:
    from chemotools.derivative import SavitzkyGolay
    from chemotools.scatter import MultiplicativeScatterCorrection, StandardNormalVariate
    from sklearn.cross_decomposition import PLSRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline

    scatter = {"SNV": StandardNormalVariate(), "MSC": MultiplicativeScatterCorrection()}
    # Candidates come in the order of these names.
    grid = {
        "a_scatter": [scatter.get(name) for name in SCATTER],
        "b_filter": [each and SavitzkyGolay(each[0], 2, each[1], "interp") for each in FILTERS],
        "c_pls__n_components": range(1, shape.components + 1),
    }
    pipeline = Pipeline([("a_scatter", None), ("b_filter", None), ("c_pls", PLSRegression())])
    folds = splits(fold_labels(shape.n, N_FOLDS)[0])
    search = GridSearchCV(pipeline, grid, scoring="neg_mean_squared_error", cv=folds)

    def run() -> np.ndarray:
        scores = search.fit(X, Y[:, 0]).cv_results_["mean_test_score"]
        return -scores.reshape(-1, shape.components) / Y.var()

    return run


def _peak_of_subsets(shape: Shape, n_subsets: int, folder: Path) -> float:
    import jaxpls

    masks = np.random.default_rng(0).integers(2, size=(n_subsets, shape.p), dtype=bool)
    grid = {"feature_weight": masks}
    jaxpls.tune(*read_data(folder), grid, shape.components, cv=10, outer_cv=None)
    return peak_bytes()


def _afresh(function: Callable, *arguments: Any) -> Any:
    with Worker() as worker:
        return worker.call(function, *arguments)


def _median(contender: Contender, folder: Path, n_processes: int) -> Timing:
    runs = [_afresh(time_first_call, contender, folder, 0) for _ in range(n_processes)]
    return runs[0]._replace(first=statistics.median(run.first for run in runs))


def _time(case: Case, folder: Path, n_processes: int) -> list[str]:
    (peer,), ours = case.peers, _median(case.ours, folder, n_processes)
    nested = case.ours._replace(prepare=partial(case.ours.prepare, outer_cv="auto"))
    cells = [case.label, tables.duration(ours.first)]
    cells += [tables.duration(_median(nested, folder, n_processes).first), str(peer)]
    if not machine.installed(peer.library):
        return cells + [tables.ABSENT] * 3
    theirs = _median(peer, folder, n_processes if peer.library == "pls4all" else 1)
    ratio = tables.times(theirs.first / ours.first)
    return [*cells, tables.duration(theirs.first), ratio, tables.disagreement(ours, theirs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    tiny = parser.parse_args().tiny
    n_processes = 1 if tiny else 5
    print(_afresh(machine.describe))
    tables.print_heading("Searches", _NOTE.format(n_processes=n_processes), _COLUMNS)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case in _cases(tiny):
            write_data(case.shape, folder)
            tables.print_row(_time(case, folder, n_processes))
        shape, n_subsets = (Shape(40, 60, 1, 2), 100) if tiny else (Shape(200, 1000, 1, 10), 10_000)
        write_data(shape, folder)
        peak = tables.memory(_afresh(_peak_of_subsets, shape, n_subsets, folder))
        print(f"\n{n_subsets:,} subsets x 10 folds on {shape}: the process peaks at {peak}.")


if __name__ == "__main__":
    main()
