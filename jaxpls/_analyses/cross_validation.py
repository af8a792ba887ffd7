"""Cross-validate every component count."""

from __future__ import annotations

from functools import reduce
from operator import add
from typing import Any, Unpack

import jax
import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray
from .._backend.meshes import has_split_rows
from .._engine.job import Detail
from .._inputs.checks import require_memory
from .._inputs.options import Options
from .._inputs.problem import Problem, read_problem
from .._inputs.schemes import read_bands
from .._inputs.tables import Names
from .._resampling.bands import Bands, as_bands
from .._resampling.masks import as_masks
from .._results.capped import with_capped_errors
from .._results.cv_result import CVResult
from .._results.distances import summarise_x_press
from .._results.held_out import HeldOut, join_bands, summarise_held_out
from .._results.meaning import no_meaning
from .._results.metrics import explained
from .._routes.resample import Resample, Rows
from .fit import warn_unless_converged

DEFAULT_MAX_COMPONENTS = 20


def cross_validate(
    X: Any,
    Y: Any,
    max_components: int | None = None,
    *,
    cv: Any = 5,
    n_repeats: int = 1,
    groups: Any = None,
    random_state: Any = 0,
    with_r2x: bool = False,
    **options: Unpack[Options],
) -> CVResult:
    """Held-out errors of the models with 0 to `max_components` components.

    Centring and scaling come from each fold's training rows alone.

    Args:
        X: The features, n x p.
        Y: The targets, n x q, or n for one target.
        max_components: The largest count. By default 20, or as many as the data allows.
        cv: A fold count, "loo", a fold label for each row, a scikit-learn splitter, or
            (train, test) index pairs. A count gives the folds of scikit-learn's `RepeatedKFold`.
        n_repeats: How often to deal a fold count's folds afresh.
        groups: A label for each row. Rows with the same label are never split.
        random_state: Seeds the folds of a fold count.
        with_r2x: Also find `r2x`, the held-out R2 of X. That takes a second pass over the folds.
        **options: See `Options`.
    """
    problem = read_problem(X, Y, options, random_state)
    folds = read_bands(problem, cv, n_repeats, groups, random_state)
    return cross_validate_problem(problem, folds, max_components, with_r2x)


def cross_validate_problem(
    problem: Problem, folds: Resample | Bands, max_components: Any, with_r2x: bool = False
) -> CVResult:
    if max_components is None:
        max_components = default_max_components(problem, folds)
    bands, (n, _, q) = as_bands(folds), problem.shape
    count = problem.read_components("max_components", max_components, bands)
    n_cells = sum(stack.held.is_real.size for stack in bands.stacks)
    # Uneven folds give each row a slot, and each slot its own slopes.
    n_slots = bands.n_folds if len(bands.stacks) == 1 else n_cells
    require_memory(
        2.0 * (count + 1) * (n_cells + 2 * q * n_slots) * problem.dtype.itemsize,
        f"The results of {bands.n_folds} folds",
        "Use fewer folds, repeats or components.",
    )
    with problem.mode.computing():
        held_out, (held, is_held) = _hold_out(problem, bands, count)
        warn_unless_converged(held_out.converged)
        if problem.options.method.is_robust:
            y, weight = problem.y.values, problem.sample_weight
            held_out = with_capped_errors(held_out, Rows(held, is_held), y, weight)
        rows = np.indices((bands.n_folds, n))[1] if held is None else held
        return CVResult._of(
            held_out=held_out if count else held_out.without_components(),
            slots=Rows(problem.keep(rows), problem.keep(is_held)),
            y=problem.keep(problem.y.values.astype(problem.dtype)),
            sample_weight=problem.keep(problem.sample_weight),
            y_is_scaled=problem.keep(problem.options.scale_y != 0),
            y_is_vector=problem.y_is_vector,
            names=Names(problem.x.columns, problem.y.columns),
            held_in_order=held is None,
            is_capped=problem.options.method.is_robust,
            r2x=_held_out_r2x(problem, bands, count) if with_r2x else None,
        )


def default_max_components(problem: Problem, folds: Resample | Bands) -> int:
    return min(DEFAULT_MAX_COMPONENTS, most_components(problem, folds))


def most_components(problem: Problem, folds: Resample | Bands) -> int:
    return min(map(problem.most_components, as_bands(folds).stacks))


def _hold_out(problem: Problem, bands: Bands, count: int) -> tuple[HeldOut, Rows]:
    """The held-out predictions, and the rows that they are for."""

    def run(folds: Resample) -> HeldOut:
        reweights = not problem.options.method.refits
        return problem.run(summarise_held_out, count, Detail.PREDICTIONS, folds, None, reweights)

    folds, *others = bands.stacks
    if others:
        held_out, rows = join_bands([run(stack) for stack in bands.stacks], bands)
        return held_out._replace(row_slots=jax.tree.map(problem.keep, held_out.row_slots)), rows
    if has_split_rows(problem.x.values):
        folds = as_masks(folds, problem.shape[0]) or folds
    return run(folds), folds.held


def _held_out_r2x(problem: Problem, bands: Bands, count: int) -> Float[AnyArray, " counts"]:
    """The share of held-out, preprocessed X that 0, 1, 2, ... components describe."""
    if not problem.options.method.describes_x:
        raise ValueError(no_meaning(problem.options.method, "r2x"))
    each = (problem.run(summarise_x_press, count, Detail.VECTORS, s) for s in bands.stacks)
    press = reduce(add, (part.sum(axis=0) for part in each))
    return explained(press[: count + 1], press[0])
