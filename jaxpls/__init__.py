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
from ._methods.cca import CCA
from ._methods.method import Method
from ._methods.opls import OPLS
from ._methods.regression import Regression
from ._methods.simpls import SIMPLS
from ._methods.sparse import Sparse
from ._methods.svd import SVD
from ._storage import *  # noqa: F403
from ._streaming import *  # noqa: F403

__all__ = [
    "CCA",
    "OPLS",
    "SIMPLS",
    "SVD",
    "CVResult",
    "Canonical",
    "Method",
    "Options",
    "PLSModel",
    "Regression",
    "Selection",
    "Sparse",
    "cross_validate",
    "fit",
    "kernels",
    "select_n_components",
]
