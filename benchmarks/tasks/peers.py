"""What the tasks know of the peers: their settings, and roughly what they cost."""

from importlib import import_module
from typing import Any

import numpy as np

from ..cases import Work
from ..data import Shape
from ..machine import n_cores

ROUGH_RATES = Work(2e10, 2e9)
STEP_SECONDS = 4e-5
JOB_COUNTS = sorted({1, 2, n_cores()})


def ikpls_model(
    module: str, algorithm: int, dtype: np.dtype, scale: bool = True, copy: bool = True
) -> Any:
    """Without `copy` it is faster, but preprocesses in place the rows that it is fitted on."""
    return import_module(f"ikpls.{module}").PLS(
        algorithm=algorithm, scale_X=scale, scale_Y=scale, ddof=1, copy=copy, dtype=dtype.type
    )


def ikpls_coef(model: Any) -> Any:
    """In original units."""
    if model.X_std is None:
        return model.B[-1]
    return model.B[-1] * model.Y_std.reshape(1, -1) / model.X_std.reshape(-1, 1)


def start_jobs(n_jobs: int) -> None:
    """Start joblib's processes before the clock does."""
    from joblib import Parallel, delayed

    Parallel(n_jobs)(delayed(_import_ikpls)() for _ in range(4 * n_jobs))


def jobs(n_jobs: int) -> str:
    return "" if n_jobs == 1 else f", {n_jobs} jobs"


def guess_jobs(seconds: float, n_jobs: int) -> float:
    """One job already uses every core in its products, and more jobs cost time to feed."""
    return seconds if n_jobs == 1 else 0.1 + seconds * (2 / n_jobs) ** 0.5


def guess_passes(shape: Shape, n_passes: float) -> float:
    return n_passes * shape.n * shape.p / ROUGH_RATES.elements + shape.components * STEP_SECONDS


def guess_gram(shape: Shape) -> float:
    return guess_passes(shape, 6) + shape.n * shape.p**2 / 2 / ROUGH_RATES.multiply_adds


def guess_on_gram(shape: Shape) -> float:
    return guess_passes(shape._replace(n=shape.p), shape.components + 6)


def guess_ikpls_fit(shape: Shape, algorithm: int) -> float:
    if algorithm == 1:
        return guess_passes(shape, 2 * shape.components + 6)
    return guess_gram(shape) + guess_on_gram(shape)


def guess_nipals_fit(shape: Shape) -> float:
    passes = shape.components * (10 if shape.q == 1 else 30) + 10
    return guess_passes(shape, passes) + 1e-3


def _import_ikpls() -> None:
    import_module("ikpls.numpy")
    import_module("ikpls.fast_cross_validation.numpy")
