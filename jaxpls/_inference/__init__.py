"""How far a model can be trusted: limits, tests, intervals and honest errors."""

from .calibration import calibrate
from .monitor import Check, Monitor
from .nested import NestedCVResult, nested_cross_validate
from .permutation import PermutationTest, permutation_test
from .resampling import bootstrap, jackknife
from .uncertainty import Interval, Uncertainty

__all__ = [
    "Check",
    "Interval",
    "Monitor",
    "NestedCVResult",
    "PermutationTest",
    "Uncertainty",
    "bootstrap",
    "calibrate",
    "jackknife",
    "nested_cross_validate",
    "permutation_test",
]
