"""Measure how far rows lie from models that were fitted with or without them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Bool, Float, Int

from .._backend.arrays import AnyArray, Tree, is_traced, namespace, safe_divide, sum_by_label
from .._engine.job import Detail
from .._inputs.arguments import read_units
from .._inputs.classes import ClassProblem
from .._inputs.problem import Problem
from .._inputs.schemes import read_bands
from .._resampling.folds import resubstitution
from .._results.distances import Distances, summarise_distances
from .._results.imputation import Lost
from .._results.limits import error_inflation
from .._routes.resample import Resample
from .fit import warn_unless_converged

# Folds that train on nearly all rows behave like the final model. Fewer make the limits too wide.
_DEFAULT_FOLDS = 20


class Measured(NamedTuple):
    """An entry for each time that a row was tested."""

    rows: Int[np.ndarray, " m"]
    weight: Float[AnyArray, "m statistics"]
    """For T2, SPE and each target. It is zero for a missing target."""
    t2: Float[AnyArray, " m"]
    seen_spe: Float[AnyArray, " m"]
    peak: Float[AnyArray, " m"]
    errors: Float[AnyArray, "m q"]
    """NaN for a missing target."""
    inflation: Float[AnyArray, "m 1"]
    """What each row's leverage multiplies its errors by."""
    lost: Lost
    moves_constant: Bool[AnyArray, " m"]
    spe_rounding: Float[AnyArray, ""]
    n_effective: Int[AnyArray, ""]
    """The most components that any fit supported."""

    @property
    def mean_spe(self) -> Float[AnyArray, ""]:
        """Of a complete row."""
        weight = self.weight[:, 0]
        seen = namespace(weight, self.seen_spe).where(weight == 0, 0, self.seen_spe)
        return safe_divide((weight * seen).sum(), (weight * (1 - self.lost.spe_share)).sum())

    @property
    def spe(self) -> Float[AnyArray, " m"]:
        """With what missing cells add on average."""
        return self.seen_spe + self.lost.spe_share * self.mean_spe

    @property
    def scaled_spe(self) -> Float[AnyArray, " m"]:
        """Scaled up to a complete row. It has the spread of such a row's, which `spe` lacks."""
        return safe_divide(self.seen_spe, 1 - self.lost.spe_share)

    def without(self, is_dropped: Bool[AnyArray, " n"]) -> Self:
        xp = namespace(is_dropped, self.weight)
        return self._replace(weight=xp.where(is_dropped[self.rows, None], 0, self.weight))

    def for_each_row(self, values: Float[AnyArray, "m k"], n: int) -> Float[AnyArray, "n k"]:
        """The mean of each row's entries, and zero for a row that was never tested."""
        times = np.bincount(self.rows, minlength=n).astype(values.dtype)
        return safe_divide(sum_by_label(values, self.rows, n), times[:, None])


def read_testing_folds(
    problem: Problem,
    task: ClassProblem | None,
    count: int,
    cv: Any,
    n_repeats: Any,
    groups: Any,
    random_state: Any,
) -> Sequence[Resample]:
    """Stacks of folds, each of which can be fitted with `count` components."""
    if cv is None:
        cv = min(_DEFAULT_FOLDS, max(int(read_units(problem, groups).max()) + 1, 2))
    classes = None if task is None else task.codes
    bands = read_bands(problem, cv, n_repeats, groups, random_state, classes)
    problem.read_components("n_components", count, bands)
    return bands.stacks


def measure_training_rows(problem: Problem, count: int) -> Measured:
    return measure(problem, [resubstitution(problem.shape[0])], count, count)


def measure(
    problem: Problem, stacks: Sequence[Resample], count: int, n_effective: int | Int[AnyArray, ""]
) -> Measured:
    """Test the held rows on `n_effective` components: as many as all rows support.

    Folds may support more. Leave a row out of a factorial design, and a second component appears
    that describes just that row.
    """
    summarise = Partial(summarise_distances, n_effective, columns_in_use(problem))

    def for_held_rows(folds: Resample) -> Distances:
        found = on_host_if_known(problem.run(summarise, count, Detail.VECTORS, folds))
        fold, slot = np.nonzero(folds.held.is_real)
        return jax.tree.map(lambda part: part[fold, slot] if part.ndim > 1 else part[fold], found)

    found = jax.tree.map(_joined, *map(for_held_rows, stacks))
    warn_unless_converged(found.converged)
    rows = np.concatenate([folds.held.numbers[folds.held.is_real] for folds in stacks])
    center = on_host_if_known(problem.options.center)
    return Measured(
        rows=rows,
        weight=cell_weight(problem)[rows],
        t2=found.t2,
        seen_spe=found.spe,
        peak=found.peak,
        errors=found.errors,
        inflation=error_inflation(found.t2, found.n_rows, center)[:, None],
        lost=found.lost,
        moves_constant=found.moves_constant,
        spe_rounding=found.spe_rounding.min(),
        n_effective=found.n_effective.max(),
    )


def _joined(*parts: AnyArray) -> AnyArray:
    return namespace(*parts).concatenate(parts)


def are_rare(
    is_marked: Bool[AnyArray, " m"],
    weight: Float[AnyArray, " m"],
    units: Int[np.ndarray, " m"],
    most_share: Float[AnyArray, ""] | float,
) -> Bool[AnyArray, ""]:
    """Whether the marks are on one unit, or on no more than this share of the weight."""
    xp = namespace(is_marked, weight)
    marked = xp.where(is_marked, weight, 0)
    n_units = xp.count_nonzero(sum_by_label(marked[:, None], units, int(units.max()) + 1))
    return (n_units <= 1) | (marked.sum() <= most_share * weight.sum())


def columns_in_use(problem: Problem) -> Bool[AnyArray, " #p"]:
    return np.ones(1, bool) if problem.feature_weight is None else problem.feature_weight != 0


def on_host_if_known(tree: Tree) -> Tree:
    """What follows from distances is many small steps, each of which JAX would compile."""
    return tree if is_traced(tree) else jax.tree.map(np.asarray, tree)


def cell_weight(problem: Problem) -> Float[AnyArray, "n statistics"]:
    y, weight = on_host_if_known((problem.y.values, problem.sample_weight[:, None]))
    xp = namespace(y, weight)
    return xp.concatenate([weight, weight, xp.where((y != y) & problem.has_holes, 0, weight)], 1)
