"""Predictions and scores from a fitted model."""

from functools import partial

import numpy as np

from ..cases import Call, Case, Contender, Work
from ..data import Shape

TRAINING_ROWS = 1000


def case(shape: Shape, n_rows: int, member: str = "predict") -> Case:
    n_rows, width = min(n_rows, shape.n), shape.q if member == "predict" else shape.components
    arguments = shape.components, n_rows, member
    return Case(
        f"{member} {shape._replace(n=n_rows)}",
        shape,
        Contender("jaxpls", "", partial(_jaxpls, *arguments)),
        [Contender("scikit-learn", "", partial(_sklearn, *arguments))],
        [Work(n_rows * shape.p * width, n_rows * (shape.p + width))],
    )


def _jaxpls(count: int, n_rows: int, member: str, X: np.ndarray, Y: np.ndarray) -> Call:
    import jaxpls

    model = jaxpls.fit(X[:TRAINING_ROWS], Y[:TRAINING_ROWS], count)
    return partial(getattr(model, member), X[:n_rows])


def _sklearn(count: int, n_rows: int, member: str, X: np.ndarray, Y: np.ndarray) -> Call:
    from sklearn.cross_decomposition import PLSRegression

    model = PLSRegression(count, tol=1e-28, max_iter=5000).fit(X[:TRAINING_ROWS], Y[:TRAINING_ROWS])
    return partial(getattr(model, member), X[:n_rows])
