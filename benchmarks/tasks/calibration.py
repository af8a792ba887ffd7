"""A model with limits from held-out rows. The libraries differ in those, so nothing is compared."""

from functools import partial
from typing import Any

import numpy as np

from ..cases import IKPLS, Call, Case, Contender
from ..data import Shape, splits
from . import cv, fit, peers
from .interfaces import NUMPY, labelled, through

N_FOLDS = 20


def case(shape: Shape, interface: str = NUMPY) -> Case:
    job = cv.Job(shape, N_FOLDS)
    loops = [
        Contender(
            IKPLS,
            f"algorithm {algorithm}",
            partial(_ikpls_loop, job, algorithm),
            N_FOLDS * peers.guess_ikpls_fit(shape, algorithm),
        )
        for algorithm in (1, 2)
    ]
    ours = Contender("jaxpls", "", partial(_jaxpls, shape.components, interface))
    label = labelled(f"calibration {job}", interface)
    return Case(label, shape, ours, loops, fit.least_work(shape, N_FOLDS + 1))


def _jaxpls(count: int, interface: str, X: np.ndarray, Y: np.ndarray) -> Call:
    import jaxpls

    return through(interface, lambda X, Y: jaxpls.calibrate(X, Y, count).spe_limit, X, Y)


def _ikpls_loop(job: cv.Job, algorithm: int, X: np.ndarray, Y: np.ndarray) -> Call:
    model = peers.ikpls_model("numpy", algorithm, X.dtype, copy=False)
    pairs, count = splits(job.labels), job.shape.components

    def squares(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        model.fit(X[train], Y[train], count)
        rows = (X[test] - model.X_mean) / model.X_std
        scores = rows @ model.R
        spe = ((rows - scores @ model.P.T) ** 2).sum(axis=1)
        errors = scores @ model.Q.T * model.Y_std + model.Y_mean - Y[test]
        return np.column_stack([(scores**2).sum(axis=1), spe, errors**2])

    def limits() -> Any:
        model.fit(X.copy(), Y.copy(), count)
        return np.quantile(np.concatenate([squares(*pair) for pair in pairs]), 0.95, axis=0)[:0]

    return limits
