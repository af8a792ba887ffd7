"""Partial Least Squares in JAX."""

from . import kernels
from ._boundary.cross_validation import cross_validate, select_n_components
from ._boundary.cv_result import CVResult, Selection
from ._boundary.fit import fit
from ._boundary.model import PLSModel
from ._boundary.options import Options
from ._discriminant import *  # noqa: F403
from ._inference import *  # noqa: F403
from ._methods.canonical import Canonical
from ._methods.method import Method
from ._methods.regression import Regression
from ._storage import *  # noqa: F403
from ._streaming import *  # noqa: F403

__all__ = [
    "CVResult",
    "Canonical",
    "Method",
    "Options",
    "PLSModel",
    "Regression",
    "Selection",
    "cross_validate",
    "fit",
    "kernels",
    "select_n_components",
]
