"""Partial Least Squares in JAX."""

import importlib
import importlib.metadata
from types import ModuleType

from . import kernels, methods, selectors, steps
from ._analyses.calibration import calibrate
from ._analyses.classification import cross_validate_classifier, fit_classifier, select_classifier
from ._analyses.cross_validation import cross_validate
from ._analyses.evaluation import evaluate
from ._analyses.feature_selection import select_features
from ._analyses.fit import fit
from ._analyses.fold_moments import fold_moments
from ._analyses.nested import nested_cross_validate
from ._analyses.outliers import find_outliers
from ._analyses.permutation import permutation_test
from ._analyses.resampling import bootstrap, jackknife
from ._analyses.selection import select_n_components
from ._analyses.splitting import kennard_stone
from ._analyses.streams import (
    cross_validate_batches,
    cross_validate_moments,
    fit_batches,
    fit_moments,
    select_from_batches,
    select_from_moments,
)
from ._analyses.tuning import tune
from ._inputs.batches import row_batches
from ._inputs.options import Options
from ._pls.canonical import Canonical
from ._pls.cca import CCA
from ._pls.kernel import Kernel
from ._pls.local import Local
from ._pls.method import Method
from ._pls.opls import OPLS
from ._pls.regression import Regression
from ._pls.robust import Robust
from ._pls.simpls import SIMPLS
from ._pls.sparse import Sparse
from ._pls.svd import SVD
from ._results.class_cv_result import ClassCVResult, ClassSelection
from ._results.classifier import Classifier
from ._results.cv_result import CVResult, Selection
from ._results.evaluation_result import ClassEvaluation, Evaluation
from ._results.model import PLSModel
from ._results.moments import Moments
from ._results.monitor import Check, Monitor
from ._results.nested_result import NestedCVResult
from ._results.outliers import Outliers
from ._results.permutation_result import PermutationTest
from ._results.search_result import FeatureSelection, Tuning
from ._results.uncertainty import Interval, Uncertainty
from ._storage import load, save

__all__ = [
    "CCA",
    "OPLS",
    "SIMPLS",
    "SVD",
    "CVResult",
    "Canonical",
    "Check",
    "ClassCVResult",
    "ClassEvaluation",
    "ClassSelection",
    "Classifier",
    "Evaluation",
    "FeatureSelection",
    "Interval",
    "Kernel",
    "Local",
    "Method",
    "Moments",
    "Monitor",
    "NestedCVResult",
    "Options",
    "Outliers",
    "PLSModel",
    "PermutationTest",
    "Regression",
    "Robust",
    "Selection",
    "Sparse",
    "Tuning",
    "Uncertainty",
    "bootstrap",
    "calibrate",
    "cross_validate",
    "cross_validate_batches",
    "cross_validate_classifier",
    "cross_validate_moments",
    "evaluate",
    "find_outliers",
    "fit",
    "fit_batches",
    "fit_classifier",
    "fit_moments",
    "fold_moments",
    "jackknife",
    "kennard_stone",
    "kernels",
    "load",
    "methods",
    "nested_cross_validate",
    "permutation_test",
    "row_batches",
    "save",
    "select_classifier",
    "select_features",
    "select_from_batches",
    "select_from_moments",
    "select_n_components",
    "selectors",
    "steps",
    "tune",
]


def __getattr__(name: str) -> ModuleType | str:
    """`jaxpls.plot` and `jaxpls.sklearn` need extras, so they load when first used."""
    if name == "__version__":  # Finding it searches the disk.
        return importlib.metadata.version(__name__)
    if name in ("plot", "sklearn"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
