"""Plots of models and results, drawn with matplotlib.

Each function draws on `ax`, or on a new figure, and returns the axes. Components count from 1.
Wherever a model is asked for, a result that has a `.model` will do, or a fitted estimator.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        'jaxpls.plot needs matplotlib. Install it with: pip install "jaxpls[plot]"'
    ) from error

from ._classes import confusion, roc
from ._components import cv_curve, r2
from ._loadings import loading_scatter, s_plot
from ._monitoring import control_chart, outliers, t2_vs_spe
from ._permutations import permutation_null, permutation_r2_q2
from ._predictions import observed_vs_predicted, residuals
from ._report import report
from ._scores import biplot, scores, xy_scores
from ._search import selected_features, tuning
from ._variables import (
    block_importance,
    coefficients,
    contributions,
    loadings,
    r2_per_column,
    vip,
    weights,
)

__all__ = [
    "biplot",
    "block_importance",
    "coefficients",
    "confusion",
    "contributions",
    "control_chart",
    "cv_curve",
    "loading_scatter",
    "loadings",
    "observed_vs_predicted",
    "outliers",
    "permutation_null",
    "permutation_r2_q2",
    "r2",
    "r2_per_column",
    "report",
    "residuals",
    "roc",
    "s_plot",
    "scores",
    "selected_features",
    "t2_vs_spe",
    "tuning",
    "vip",
    "weights",
    "xy_scores",
]
