"""Errors on hard data, against explicit deflation in extended precision."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tests import textbook

from . import tables
from .data import Shape, latent_data, splits
from .race import Track
from .tasks import cv, peers
from .workers import Worker

_COLUMNS = "Data", "jaxpls", "scikit-learn", "ikpls algorithm 1", "ikpls algorithm 2"
_NOTE = (
    "The largest error in the coefficients, or in PRESS for CV, relative to the largest entry. "
    f"The reference works to {np.finfo(np.longdouble).eps:.0e} on the same, rounded input. "
    "One target, no scaling. ikpls uses its fast CV. scikit-learn always computes in float64."
)


class HardCase(NamedTuple):
    data: Callable[[], tuple[np.ndarray, np.ndarray]]
    components: int
    rank: int | None = None
    """Where the right model stops, if that is before `components`."""
    n_folds: int | None = None


def ill_conditioned(n: int, p: int, digits: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((n, 40))
    left, right = np.linalg.qr(rows - rows.mean(axis=0))[0], np.linalg.qr(rng.random((p, 40)))[0]
    X = left * np.logspace(0, -digits, 40) @ right.T
    return X, X @ rng.standard_normal((p, 1))


def spectra(dtype: str) -> tuple[np.ndarray, np.ndarray]:
    """Mixtures of broad, overlapping bands on a baseline, with a little noise."""
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, 400)
    bands = np.exp(-(((axis - rng.random((30, 1))) / rng.uniform(0.04, 0.2, (30, 1))) ** 2))
    amounts = rng.uniform(0, 0.2, (80, 30))
    X = 0.5 + amounts @ bands + 1e-4 * rng.standard_normal((80, 400))
    return X.astype(dtype), (amounts[:, :1] + 1e-3 * rng.standard_normal((80, 1))).astype(dtype)


def ordinary(offset: float = 0, unit: float = 1, outlier: float = 1) -> tuple[np.ndarray, ...]:
    X, Y = latent_data(Shape(100, 20, 1, 0))
    X[0] *= outlier
    return X * unit + offset, Y * unit + offset


def dependent_columns() -> tuple[np.ndarray, np.ndarray]:
    X, Y = ordinary()
    return np.tile(X[:, :10], 2), Y


CASES = {
    **{
        f"200 x 40, condition 1e{digits}, A=40": HardCase(
            partial(ill_conditioned, 200, 40, digits), 40
        )
        for digits in (3, 6, 8, 10)
    },
    "60 x 300, condition 1e8, A=40": HardCase(partial(ill_conditioned, 60, 300, 8), 40),
    "Simulated spectra, float64, A=25": HardCase(partial(spectra, "float64"), 25),
    "Simulated spectra, float32, A=25": HardCase(partial(spectra, "float32"), 25),
    "Rank 10, A=20": HardCase(dependent_columns, 20, rank=10),
    "Units of 1e-12, A=8": HardCase(partial(ordinary, unit=1e-12), 8),
    "Offset 1e8, A=8": HardCase(partial(ordinary, offset=1e8), 8),
    "Offset 1e8, A=8, 5-fold CV": HardCase(partial(ordinary, offset=1e8), 8, n_folds=5),
    "One row times 1e8, A=8, 5-fold CV": HardCase(partial(ordinary, outlier=1e8), 8, n_folds=5),
}


def accuracy_suite(track: Track) -> None:
    """Errors on hard data, beside scikit-learn and ikpls."""
    tables.print_heading("Accuracy", _NOTE, _COLUMNS)
    with Worker() as worker:
        for label in filter(track.wants, CASES):
            tables.print_row([label, *worker.call(_errors, label)])


def _errors(label: str) -> list[str]:
    case = CASES[label]
    expected, attempts = (_cv_attempts if case.n_folds else _fit_attempts)(case, *case.data())

    def error(attempt: Callable[[], np.ndarray]) -> str:
        try:
            with redirect_stdout(io.StringIO()):
                return f"{tables.relative_error(attempt(), expected):.0e}"
        except ImportError:
            return tables.ABSENT
        except (ArithmeticError, ValueError) as raised:
            return type(raised).__name__

    return [error(attempt) for attempt in attempts]


def _sklearn(count: int) -> Any:
    from sklearn.cross_decomposition import PLSRegression

    return PLSRegression(count, scale=False)


def _fit_attempts(case: HardCase, X: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, list]:
    import jaxpls

    count = case.components

    def ikpls(algorithm: int) -> np.ndarray:
        model = peers.ikpls_model("numpy", algorithm, X.dtype, scale=False)
        model.fit(X, Y, count)
        return peers.ikpls_coef(model)

    return textbook.fit(X, Y, case.rank or count, scale=False).coef, [
        lambda: jaxpls.fit(X, Y, count, scale=False).coef,
        lambda: _sklearn(count).fit(X, Y).coef_.T,
        *(partial(ikpls, algorithm) for algorithm in (1, 2)),
    ]


def _cv_attempts(case: HardCase, X: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, list]:
    import jaxpls

    count = case.components
    job = cv.Job(Shape(*X.shape, 1, count), case.n_folds or "loo", scale=False)
    return textbook.refit_press(X, Y, count, splits(job.labels), scale=False)[1:], [
        lambda: jaxpls.cross_validate(X, Y, count, cv=job.labels, scale=False).press[1:],
        lambda: cv.refit_each_fold(partial(cv.sklearn_press, _sklearn(count)), job, X, Y)(),
        *(partial(cv.Ikpls(True, k).press, job, 1, X, Y, job.labels) for k in (1, 2)),
    ]
