"""Predictions and scores from a fitted model."""

from functools import partial
from typing import Any

import numpy as np

from ..cases import Call, Case, Contender, Work
from ..data import Shape
from .interfaces import ESTIMATOR, NUMPY, labelled, preload, through

TRAINING_ROWS = 1000


def case(shape: Shape, n_rows: int, member: str = "predict", interface: str = NUMPY) -> Case:
    n_rows, width = min(n_rows, shape.n), shape.q if member == "predict" else shape.components
    arguments = shape.components, n_rows, member
    return Case(
        labelled(f"{member} {shape._replace(n=n_rows)}", interface),
        shape,
        Contender("jaxpls", "", partial(_jaxpls, interface, *arguments)),
        [Contender("scikit-learn", "", partial(_sklearn, *arguments))],
        [Work(n_rows * shape.p * width, n_rows * (shape.p + width))],
    )


def _jaxpls(interface: str, count: int, n_rows: int, member: str, X: Any, Y: Any) -> Call:
    library, training = preload(interface), (X[:TRAINING_ROWS], Y[:TRAINING_ROWS])
    if interface == ESTIMATOR:
        model = library.PLSRegression(count).fit(*training)
    else:
        model = library.fit(*training, count)
    return through(interface, lambda X, _: getattr(model, member)(X), X[:n_rows], Y[:n_rows])


def _sklearn(count: int, n_rows: int, member: str, X: np.ndarray, Y: np.ndarray) -> Call:
    from sklearn.cross_decomposition import PLSRegression

    model = PLSRegression(count, tol=1e-28, max_iter=5000).fit(X[:TRAINING_ROWS], Y[:TRAINING_ROWS])
    return partial(getattr(model, member), X[:n_rows])
