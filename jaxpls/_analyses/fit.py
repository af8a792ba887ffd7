"""Fit one model."""

from __future__ import annotations

import warnings
from contextlib import nullcontext
from typing import Any, Unpack

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Int, PyTree

from .._backend.arrays import AnyArray, is_traced, safe_divide
from .._backend.threads import one_blas_thread
from .._engine.job import Detail, Fit
from .._inputs.options import Options
from .._inputs.problem import Problem, read_problem
from .._inputs.tables import Names
from .._pls.local import Local, library_of
from .._results.assemble import assemble_estimates
from .._results.fitted import Estimates
from .._results.model import PLSModel
from ..steps._chain import Chain

_SHORT_FIT_ELEMENTS = 2**25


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


def fit_problem(
    problem: Problem, n_components: int, n_kept: Int[AnyArray, ""] | None = None
) -> PLSModel:
    """`n_kept` is a traced count, past which the components are zero."""
    # BLAS's threads would spin on after a short fit, on the cores that local predictions need.
    is_local = isinstance(problem.options.method, Local)
    is_short = problem.x.values.size * n_components < _SHORT_FIT_ELEMENTS
    with problem.mode.computing(), one_blas_thread() if is_local and is_short else nullcontext():
        estimates, library = problem.run(_assemble, n_components, Detail.MODEL, n_kept=n_kept)
        estimates = estimates.first(n_components)
    warn_unless_converged(estimates.converged)
    names = Names(problem.raw.columns, problem.y.columns)
    model = PLSModel._of(
        estimates=estimates,
        options=problem.options,
        y_is_vector=problem.y_is_vector,
        names=names,
        missing=problem.missing,
        chain=problem.pretreated and _kept(problem, problem.pretreated.chain),
        blocks=problem.blocks,
        library=library if is_local else None,
        row_weight=library if problem.options.method.is_robust else None,
    )
    return model if n_kept is None else model.truncate(n_kept)


def _assemble(fit: Fit) -> tuple[Estimates, PyTree]:
    """With what the method keeps of each training row."""
    estimates = assemble_estimates(fit)
    if fit.method.is_robust:
        weight = safe_divide(fit.training.shares, fit.given.shares)
        return estimates, weight / weight.max()
    if isinstance(fit.method, Local):  # Local models may go on where the global one has ended.
        count = 0 * estimates.n_effective + fit.components.x.variance.shape[-1]
        return estimates._replace(n_effective=count), library_of(fit.training)
    return estimates, None


def _kept(problem: Problem, chain: Chain) -> Chain:
    with problem.mode.computing():
        return jax.tree.map(lambda leaf: problem.keep(leaf) if eqx.is_array(leaf) else leaf, chain)


def warn_unless_converged(converged: AnyArray) -> None:
    if not is_traced(converged) and not np.asarray(converged).all():
        message = "The weights of some component had not converged at the iteration limit."
        warnings.warn(message, RuntimeWarning, stacklevel=4)
