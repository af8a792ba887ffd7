"""Plots of models and results, drawn with matplotlib.

Each function draws on `ax`, or on a new figure, and returns the axes. Components count from 1.
Wherever a model is asked for, a result that has a `.model` will do.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        'jaxpls.plot needs matplotlib. Install it with: pip install "jaxpls[plot]"'
    ) from error

from ._components import cv_curve, permutation_null, r2
from ._report import report
from ._rows import observed_vs_predicted, scores, t2_vs_spe, xy_scores
from ._variables import coefficients, contributions, loadings, r2_per_column, vip, weights

__all__ = [
    "coefficients",
    "contributions",
    "cv_curve",
    "loadings",
    "observed_vs_predicted",
    "permutation_null",
    "r2",
    "r2_per_column",
    "report",
    "scores",
    "t2_vs_spe",
    "vip",
    "weights",
    "xy_scores",
]
