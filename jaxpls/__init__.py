"""Partial Least Squares in JAX."""

import importlib
from types import ModuleType

from . import kernels
from ._boundary.cross_validation import cross_validate, select_n_components
from ._boundary.cv_result import CVResult, Selection
from ._boundary.fit import fit
from ._boundary.model import PLSModel
from ._boundary.options import Options
from ._discriminant import (
    ClassCVResult,
    Classifier,
    ClassSelection,
    cross_validate_classifier,
    fit_classifier,
    select_classifier,
)
from ._inference import (
    Check,
    Interval,
    Monitor,
    NestedCVResult,
    PermutationTest,
    Uncertainty,
    bootstrap,
    calibrate,
    jackknife,
    nested_cross_validate,
    permutation_test,
)
from ._methods.canonical import Canonical
from ._methods.cca import CCA
from ._methods.method import Method
from ._methods.opls import OPLS
from ._methods.regression import Regression
from ._methods.simpls import SIMPLS
from ._methods.sparse import Sparse
from ._methods.svd import SVD
from ._storage import load, save
from ._streaming import (
    Moments,
    cross_validate_batches,
    cross_validate_moments,
    fit_batches,
    fit_moments,
    fold_moments,
    row_batches,
    select_from_batches,
    select_from_moments,
)

__all__ = [
    "CCA",
    "OPLS",
    "SIMPLS",
    "SVD",
    "CVResult",
    "Canonical",
    "Check",
    "ClassCVResult",
    "ClassSelection",
    "Classifier",
    "Interval",
    "Method",
    "Moments",
    "Monitor",
    "NestedCVResult",
    "Options",
    "PLSModel",
    "PermutationTest",
    "Regression",
    "Selection",
    "Sparse",
    "Uncertainty",
    "bootstrap",
    "calibrate",
    "cross_validate",
    "cross_validate_batches",
    "cross_validate_classifier",
    "cross_validate_moments",
    "fit",
    "fit_batches",
    "fit_classifier",
    "fit_moments",
    "fold_moments",
    "jackknife",
    "kernels",
    "load",
    "nested_cross_validate",
    "permutation_test",
    "row_batches",
    "save",
    "select_classifier",
    "select_from_batches",
    "select_from_moments",
    "select_n_components",
]


def __getattr__(name: str) -> ModuleType:
    """`jaxpls.plot` and `jaxpls.sklearn` need extras, so they load when first used."""
    if name in ("plot", "sklearn"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
