"""Fit one model."""

import warnings
from typing import Any, Unpack

import jax
import numpy as np

from .._methods.method import Method, State
from .._model.assemble import assemble_estimates
from .._model.fitted import Estimates
from .._operators.dataset import Dataset, Fold
from .._operators.training_set import TrainingSet
from .._resampling.folds import no_split
from .checks import is_traced
from .display import Names
from .model import PLSModel
from .options import Options
from .problem import Problem, read_problem
from .sweeps import sweep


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
        stack = sweep(problem, summarise_model, no_split(), n_components, keeps_vectors=True)
        unstack = _only_item if isinstance(stack.converged, np.ndarray) else _only_item_on_device
        estimates = unstack(stack).first(n_components)
    warn_unless_converged(estimates.converged)
    names = Names(problem.x.columns, problem.y.columns)
    return PLSModel(estimates, problem.options, problem.y_is_vector, names, problem.missing)


def _only_item(stack: Estimates) -> Estimates:
    return jax.tree.map(lambda part: part[0, ...], stack)


_only_item_on_device = jax.jit(_only_item)


def summarise_model(
    method: Method, training: TrainingSet, state: State, data: Dataset, fold: Fold
) -> Estimates:
    return assemble_estimates(method, training, state)


def warn_unless_converged(converged: Any) -> None:
    if not is_traced(converged) and not np.all(np.asarray(converged)):
        message = "The weights of some component had not converged at the iteration limit."
        warnings.warn(message, RuntimeWarning, stacklevel=4)
