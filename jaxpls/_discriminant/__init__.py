"""PLS discriminant analysis: regression on class indicators."""

from .analysis import cross_validate_classifier, fit_classifier, select_classifier
from .classifier import Classifier
from .results import ClassCVResult, ClassSelection

__all__ = [
    "ClassCVResult",
    "ClassSelection",
    "Classifier",
    "cross_validate_classifier",
    "fit_classifier",
    "select_classifier",
]
