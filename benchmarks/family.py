"""Steps, blocks and local models: `python -m benchmarks.family`. It takes about two minutes."""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from . import machine, tables
from .cases import Call, Contender
from .data import Shape, fold_labels, write_data
from .tasks.cv import squared_errors
from .timing import Timing, time_first_call
from .workers import Worker

N_FOLDS, N_WARM_CALLS = 10, 3
_COLUMNS = "Case", "jaxpls, first call", "Warm", "Beside", "First call", "Warm", "Ratios"
_NOTE = """\
The median of {n_processes} fresh processes, without imports. The ratios are the other's time over
jaxpls's, first call and warm. ikpls runs algorithm 1 as one job, and pretreats in each fold with
NumPy and SciPy. Its local models are spared the search for each row's weights."""


def _chain(name: str) -> list:
    from jaxpls import steps

    return [steps.MSC()] if name == "MSC" else [steps.SNV(), steps.SavitzkyGolay(11, 2, 1)]


def _cross_validate(shape: Shape, options: Callable[[], dict], X: Any, Y: Any) -> Call:
    from jaxpls import cross_validate

    keywords = {"cv": fold_labels(shape.n, N_FOLDS)[0], **options()}
    return lambda: cross_validate(X, Y, shape.components, **keywords).press[1:]


def _with_steps(name: str) -> dict:
    return {"steps": _chain(name)}


def _with_blocks(p: int) -> dict:
    return {"blocks": {"first": slice(p // 4), "second": slice(p // 4, p)}}


def _steps_then_plain(shape: Shape, name: str, X: Any, Y: Any) -> Call:
    plain, chain = _cross_validate(shape, dict, X, Y), _chain(name)

    def run() -> Any:
        rows = X
        for step in chain:
            rows = step.learn(rows, np.full(len(X), 1 / len(X)))(rows)
        return plain()

    return run


def _ikpls_with_steps(shape: Shape, name: str, X: Any, Y: Any) -> Call:
    from ikpls.numpy import PLS
    from scipy.signal import savgol_filter

    def pretreat(X_train: Any, Y_train: Any, X_held: Any, Y_held: Any) -> tuple:
        reference = X_train.mean(axis=0)
        shape = reference - reference.mean()

        def treated(rows: np.ndarray) -> np.ndarray:
            rows = rows - rows.mean(axis=1, keepdims=True)
            if name == "MSC":
                return rows / (rows @ shape / (shape @ shape))[:, None] + reference.mean()
            return savgol_filter(rows / rows.std(axis=1, ddof=1, keepdims=True), 11, 2, 1)

        return treated(X_train), Y_train, treated(X_held), Y_held

    labels = fold_labels(shape.n, N_FOLDS)[0]
    run = partial(PLS(algorithm=1).cross_validate, X, Y, shape.components, labels, squared_errors)
    return lambda: sum(run(preprocessing_function=pretreat, n_jobs=1, verbose=0).values())


def _local(shape: Shape, k: int, X: Any, Y: Any) -> Call:
    from jaxpls import Local, fit

    n, method = 3 * shape.n // 4, Local(k, np.inf)
    return lambda: fit(X[:n], Y[:n], shape.components, method=method, scale=False).predict(X[n:])


def _ikpls_local(shape: Shape, k: int, X: Any, Y: Any) -> Call:
    from ikpls.numpy import PLS

    n, count, model = 3 * shape.n // 4, shape.components, PLS(1, scale_X=False, scale_Y=False)

    def run() -> np.ndarray:
        distances, predictions = (X[:n] ** 2).sum(axis=1) - 2 * X[n:] @ X[:n].T, []
        for row, near in zip(X[n:], np.argpartition(distances, k)[:, :k], strict=True):
            model.fit(X[near], Y[near], count)
            predictions.append(model.predict(row[None], count)[0])
        return np.array(predictions)

    return run


def _rows(tiny: bool) -> list[tuple[str, Shape, Callable, str, Callable]]:
    rows = []
    shapes = [Shape(40, 30, 1, 2)] if tiny else [Shape(200, 700, 1, 15), Shape(1000, 1500, 1, 20)]
    for shape in shapes:
        for name in "SNV and a derivative", "MSC":
            ours = partial(_cross_validate, shape, partial(_with_steps, name))
            others = {"ikpls": _ikpls_with_steps, "plain CV + one pass": _steps_then_plain}
            for other, prepare in others.items():
                rows.append((f"CV with {name}", shape, ours, other, partial(prepare, shape, name)))
        plain = partial(_cross_validate, shape, dict)
        ours = partial(_cross_validate, shape, partial(_with_blocks, shape.p))
        rows.append(("CV with blocks", shape, ours, "plain CV", plain))
    shape, k = (Shape(40, 30, 1, 2), 10) if tiny else (Shape(4000, 300, 1, 10), 100)
    label = f"Local, {k} neighbours, a quarter of the rows new"
    return [
        *rows,
        (label, shape, partial(_local, shape, k), "ikpls", partial(_ikpls_local, shape, k)),
    ]


def _afresh(prepare: Callable, folder: Path) -> Timing:
    with Worker() as worker:
        return worker.call(time_first_call, Contender("", "", prepare), folder, N_WARM_CALLS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    parser.add_argument("--only", default="", metavar="TEXT", help="rows whose label has this text")
    arguments = parser.parse_args()
    n_processes = 1 if arguments.tiny else 5
    with Worker() as worker:
        print(worker.call(machine.describe))
    tables.print_heading("Steps and methods", _NOTE.format(n_processes=n_processes), _COLUMNS)
    with tempfile.TemporaryDirectory() as name:
        for label, shape, ours, other, theirs in _rows(arguments.tiny):
            if arguments.only not in f"{label}, {shape}, {other}":
                continue
            write_data(shape, Path(name))
            # They take turns, so that a slow spell of the machine falls on both alike.
            turns = [[_afresh(p, Path(name)) for p in (ours, theirs)] for _ in range(n_processes)]
            runs = list(zip(*turns, strict=True))
            first = [statistics.median(run.first for run in each) for each in runs]
            warm = [statistics.median(run.seconds for run in each) for each in runs]
            own, others = ([tables.duration(first[i]), tables.duration(warm[i])] for i in (0, 1))
            ratios = ", ".join(tables.times(each[1] / each[0]) for each in (first, warm))
            tables.print_row([f"{label}, {shape}", *own, other, *others, ratios])


if __name__ == "__main__":
    main()
