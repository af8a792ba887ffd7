"""Fit one model."""

import warnings
from typing import Any, Unpack

import numpy as np

from .._backend.arrays import AnyArray, is_traced
from .._engine.job import Detail
from .._inputs.options import Options
from .._inputs.problem import Problem, read_problem
from .._inputs.tables import Names
from .._results.assemble import assemble_estimates
from .._results.model import PLSModel


def fit(X: Any, Y: Any, n_components: int, **options: Unpack[Options]) -> PLSModel:
    """Fit a PLS model.

    Args:
        X: The features, n x p.
        Y: The targets, n x q, or n for one target.
        n_components: How many components to find, from 0 to min(n, p).
        **options: See `Options`.
    """
    problem = read_problem(X, Y, options)
    return fit_problem(problem, problem.read_components("n_components", n_components))


def fit_problem(problem: Problem, n_components: int) -> PLSModel:
    with problem.mode.computing():
        estimates = problem.run(assemble_estimates, n_components, Detail.MODEL).first(n_components)
    warn_unless_converged(estimates.converged)
    names = Names(problem.x.columns, problem.y.columns)
    return PLSModel._of(
        estimates=estimates,
        options=problem.options,
        y_is_vector=problem.y_is_vector,
        names=names,
        missing=problem.missing,
    )


def warn_unless_converged(converged: AnyArray) -> None:
    if not is_traced(converged) and not np.asarray(converged).all():
        message = "The weights of some component had not converged at the iteration limit."
        warnings.warn(message, RuntimeWarning, stacklevel=4)
