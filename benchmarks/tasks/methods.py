"""Cross-validation of each method. The answer is PRESS, or the held-out score correlations."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..cases import Call, Case, Contender
from . import cv, fit, loops
from .interfaces import NUMPY, labelled, preload, through

MISSING, MISSING_SHARE = 'missing="skip"', 0.05
KEPT, N_NEIGHBORS = 10, 30
LOOP = "NumPy loop"


class Method(NamedTuple):
    n_targets: int
    loop: Callable[..., Any] | None
    estimator: str | None = None
    """scikit-learn's, for a symmetric method."""


METHODS = {
    "Canonical": Method(10, partial(loops.paired_scores, loops.canonical), "PLSCanonical"),
    "SVD": Method(10, partial(loops.paired_scores, loops.svd), "PLSSVD"),
    "CCA": Method(10, partial(loops.paired_scores, loops.cca), "CCA"),
    "SIMPLS": Method(10, partial(loops.press, loops.simpls)),
    "OPLS": Method(1, None),
    "Sparse": Method(10, partial(loops.press, partial(loops.sparse, KEPT))),
    MISSING: Method(1, loops.nipals_with_holes),
    "MSC": Method(1, loops.pretreated),
    "blocks": Method(1, None),
    "Kernel": Method(1, loops.kernel),
    "Local": Method(1, partial(loops.local, N_NEIGHBORS)),
}


def case(name: str, job: cv.Job, interface: str = NUMPY) -> Case:
    method, count = METHODS[name], job.shape.components
    if method.loop is None:  # It predicts as PLS does, so the fastest PLS is its peer.
        peers = cv.ikpls_peers(job)
    else:
        peers = [Contender(LOOP, "", partial(_refit, name, job, partial(method.loop, count)))]
    if method.estimator:
        peers.append(Contender("scikit-learn", "", partial(_sklearn, name, job), guess=0.05))
    ours = Contender("jaxpls", "", partial(_ours, name, job, interface))
    least_work = fit.least_work(job.shape, job.n_folds)
    return Case(labelled(f"{name} {job}", interface), job.shape, ours, peers, least_work)


def _with_holes(X: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(0).random(X.shape) < MISSING_SHARE, np.nan, X)


def _options(name: str, p: int) -> dict[str, Any]:
    import jaxpls

    if name == MISSING:
        return {"missing": "skip"}
    if name == "MSC":
        return {"steps": [jaxpls.steps.MSC()]}
    if name == "blocks":
        blocks = {"first": slice(p // 4), "second": slice(p // 4, p)}
        return {"blocks": blocks, "block_weight": dict.fromkeys(blocks, 1.0)}
    arguments = {"Sparse": [KEPT], "Local": [N_NEIGHBORS, np.inf]}.get(name, [])
    return {"method": getattr(jaxpls, name)(*arguments)}


def _ours(name: str, job: cv.Job, interface: str, X: np.ndarray, Y: np.ndarray) -> Call:
    preload(interface)
    X, options = _with_holes(X) if name == MISSING else X, _options(name, X.shape[1])
    curve = "score_correlation" if METHODS[name].estimator else "press"
    run = partial(cv.cross_validate, interface, job, **options)
    return through(interface, lambda X, Y: getattr(run(X, Y), curve)[1:], X, Y)


def _refit(name: str, job: cv.Job, measure: Callable[..., Any], X: Any, Y: Any) -> Call:
    total = cv.refit_each_fold(measure, job, _with_holes(X) if name == MISSING else X, Y)

    def correlation() -> np.ndarray:
        products, x_squares, y_squares = total()
        return products / np.sqrt(x_squares * y_squares)

    return correlation if METHODS[name].estimator else total


def _sklearn(name: str, job: cv.Job, X: np.ndarray, Y: np.ndarray) -> Call:
    from sklearn import cross_decomposition

    model = getattr(cross_decomposition, str(METHODS[name].estimator))(job.shape.components)

    def products(*rows: np.ndarray) -> np.ndarray:
        return loops.score_products(*model.fit(*rows[:2]).transform(*rows[2:]))

    return _refit(name, job, products, X, Y)
