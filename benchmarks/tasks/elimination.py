"""Backward elimination by VIP. The answer is PRESS at each step, which the columns kept decide."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..cases import IKPLS, SKLEARN, Call, Case, Contender
from ..data import Shape
from . import cv, peers

N_FOLDS = 5
DROPPED = 0.05
"""The share of the remaining columns that each step drops."""


def case(shape: Shape, n_steps: int) -> Case:
    job = cv.Job(shape, N_FOLDS)
    midway = cv.Job(shape._replace(p=round(shape.p * (1 - DROPPED) ** (n_steps / 2))), N_FOLDS)
    loops = [
        Contender(
            IKPLS,
            str(way),
            partial(_ikpls, job, way, n_steps),
            n_steps * (way.guess(midway) + peers.guess_ikpls_fit(midway.shape, way.algorithm)),
            way.elements(job),
        )
        for way in cv.IKPLS_WAYS
    ]
    guess = n_steps * (N_FOLDS + 1) * peers.guess_nipals_fit(midway.shape)
    loops.append(Contender(SKLEARN, "", partial(_sklearn, job, n_steps), guess))
    ours = Contender("jaxpls", "", partial(_jaxpls, job, n_steps))
    return Case(f"{n_steps} elimination steps on {shape}", shape, ours, loops)


def _eliminate(step: Callable[[np.ndarray], tuple], n_steps: int, X: np.ndarray) -> np.ndarray:
    """`step(X)` gives PRESS for each component count, and the VIP of each column."""
    history = []
    for _ in range(n_steps):
        press, vip = step(X)
        history.append(press[-1])
        n_dropped = max(int(DROPPED * len(vip)), 1)
        X = X.take(np.sort(np.argsort(vip)[n_dropped:]), axis=1)
    return np.array(history)


def _vip(weights: np.ndarray, scores: np.ndarray, y_loadings: np.ndarray) -> np.ndarray:
    explained = (scores**2).sum(axis=0) * (y_loadings**2).sum(axis=0)
    return np.sqrt(len(weights) * (weights**2 @ explained) / explained.sum())


def _jaxpls(job: cv.Job, n_steps: int, X: np.ndarray, Y: np.ndarray) -> Call:
    import jaxpls

    count = job.shape.components

    def step(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return jaxpls.cross_validate(X, Y, count, cv=N_FOLDS).press, jaxpls.fit(X, Y, count).vip

    return partial(_eliminate, step, n_steps, X)


def _ikpls(job: cv.Job, way: cv.Ikpls, n_steps: int, X: np.ndarray, Y: np.ndarray) -> Call:
    peers.start_jobs(1)
    model, labels = peers.ikpls_model("numpy", way.algorithm, X.dtype), job.labels

    def step(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model.fit(X, Y, job.shape.components)
        # Algorithm 2 never forms the scores.
        scores = model.T if way.algorithm == 1 else (X - model.X_mean) / model.X_std @ model.R
        return way.press(job, 1, X, Y, labels), _vip(model.W, scores, model.Q)

    return partial(_eliminate, step, n_steps, X)


def _sklearn(job: cv.Job, n_steps: int, X: np.ndarray, Y: np.ndarray) -> Call:
    from sklearn.cross_decomposition import PLSRegression

    model, labels = PLSRegression(job.shape.components), job.labels
    press = cv.sklearn_cross_validation(job)

    def step(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model.fit(X, Y)
        return press(X, Y, labels), _vip(model.x_weights_, model.x_scores_, model.y_loadings_)

    return partial(_eliminate, step, n_steps, X)
