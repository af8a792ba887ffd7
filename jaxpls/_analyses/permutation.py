"""Test whether a model is better than chance."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Unpack

import numpy as np
from jaxtyping import Float, Int

from .._backend.arrays import AnyArray, epsilon, is_traced, namespace
from .._backend.chunks import add, join
from .._backend.progress import map_with_progress
from .._engine.job import Detail
from .._inputs.arguments import active_rows, read_units
from .._inputs.checks import read_count
from .._inputs.classes import ClassProblem, holds_classes, read_class_problem, read_targets
from .._inputs.coding import indicators
from .._inputs.options import Options
from .._inputs.problem import Problem, read_problem
from .._inputs.schemes import read_bands, read_random_state
from .._resampling.bands import Bands, as_bands
from .._resampling.draws import as_generator, chunk_sizes
from .._resampling.folds import resubstitution
from .._resampling.shuffles import shuffles, weights_follow
from .._results.deflation import deflatable_blocks
from .._results.permutation_result import PermutationTest
from .._results.statistics import (
    STATISTICS,
    Statistic,
    StatisticName,
    capped_sums,
    correlation_with_orders,
    held_errors,
)
from .._routes.resample import Resample, stack_of
from .fit import warn_unless_converged

_MOST_PERMUTATIONS = 10**7


def permutation_test(
    X: Any,
    Y: Any,
    n_components: int,
    n_permutations: int = 999,
    *,
    statistic: StatisticName | None = None,
    cv: Any = 5,
    n_repeats: int = 1,
    groups: Any = None,
    permutations: Any = None,
    balanced: bool = False,
    with_r2: bool = True,
    random_state: Any = 0,
    **options: Unpack[Options],
) -> PermutationTest:
    """Compare a model with those fitted after shuffling the rows of Y, on the same folds.

    Args:
        X: The features, n x p.
        Y: The targets, n x q or n, or a class for each row, as text or as a categorical.
        n_components: How many components to find.
        n_permutations: How many shuffles to fit. The lowest p-value is 1 / (1 + this).
        statistic: Cross-validated "q2", "class_error" or "balanced_error", or the
            "singular_values" of a symmetric method, one for each component. By default,
            "singular_values" where they exist, "class_error" for classes, and otherwise "q2".
        cv: As in `cross_validate`. A fold count is not stratified, as folds that depend on the
            true order of Y would favour it.
        n_repeats: As in `cross_validate`.
        groups: A label for each row. Folds never split a group. Whole groups trade their values
            of Y, which are shuffled inside each group too. So do replicates that fold labels in
            `cv` hold together.
        permutations: Your own orders, k x n, in place of random ones: `Y[order]` is fitted to X.
        balanced: As in `fit_classifier`. Y is then read as classes, even if it holds numbers.
        with_r2: With Q2, also find the R2 of each order, which costs as much as one more fold.
        random_state: Seeds the folds and the shuffles.
        **options: See `Options`.
    """
    name = _read_statistic(statistic, bool(balanced) or holds_classes(Y), options)
    measure = STATISTICS[name]
    if measure.needs_classes:
        task = read_class_problem(X, Y, options, balanced)
        problem = task.problem
    else:
        problem, task = read_targets(X, Y, options, balanced)
    state, n = read_random_state(random_state), problem.shape[0]
    folds = (
        read_bands(problem, cv, n_repeats, groups, state)
        if measure.needs_folds
        else resubstitution(n)
    )
    n_components = read_count("n_components", n_components, 1)
    count = problem.read_components("n_components", n_components, folds)
    units = read_units(problem, groups, cv)
    moves_weights = balanced or _weights_follow_y(problem, task, units)

    with problem.mode.computing():
        if permutations is None:
            n_permutations = read_count(
                "n_permutations", n_permutations, 1, _MOST_PERMUTATIONS, "as each is a refit"
            )
            y, active, generator = problem.y.values, active_rows(problem), as_generator(state)
            y = y if is_traced(y) else np.asarray(y)
            draw = lambda _, size: shuffles(y, units, active, size, generator)  # noqa: E731
        else:
            permutations = _read_permutations(permutations, n)
            n_permutations = len(permutations)
            draw = lambda start, size: permutations[start : start + size]  # noqa: E731

        def run(chunk: tuple[int, int]) -> list[AnyArray]:
            # The true order leads every chunk, so it goes through the same arithmetic.
            orders = draw(*chunk)
            orders = namespace(orders).concatenate([np.arange(n, dtype=np.int32)[None], orders])
            of = partial(_measure, measure, orders, moves_weights)
            if not measure.needs_folds:
                return [_leading_values(of, problem, count)]
            if name != "q2" or not with_r2:
                return [of(problem, folds, count)]
            y = problem.y.values.astype(problem.dtype)
            correlation = correlation_with_orders(y, problem.sample_weight, orders)
            return [of(problem, folds, count), of(problem, resubstitution(n), count), correlation]

        sizes = chunk_sizes(n_permutations, n)
        chunks = map_with_progress(run, [(i * sizes[0], size) for i, size in enumerate(sizes)])
        observed, *observed_r2 = (part[0, ...] for part in chunks[0][:2])
        null, *for_plot = join([[part[1:] for part in chunk] for chunk in chunks])
        p_value = _p_value(observed, null, measure)
        return PermutationTest(observed, null, p_value, name, *observed_r2, *for_plot)


def _read_statistic(name: Any, has_classes: bool, options: Options) -> str:
    symmetric = getattr(options.get("method"), "symmetric", False)
    if name is None:
        return "singular_values" if symmetric else "class_error" if has_classes else "q2"
    if not isinstance(name, str) or name not in STATISTICS:
        known = ", ".join(map(repr, STATISTICS))
        raise ValueError(f"statistic must be one of {known}, not {name!r}.")
    if name == "singular_values" and not symmetric:
        raise ValueError('statistic="singular_values" needs a symmetric method, such as SVD().')
    return name


def _read_permutations(given: Any, n: int) -> Int[AnyArray, "k n"]:
    if is_traced(given):
        raise TypeError("permutations are checked before use, so they cannot be traced.")
    orders = np.asarray(given)
    if orders.ndim != 2 or orders.shape[1] != n or not len(orders):
        raise ValueError(
            f"permutations needs one or more rows of {n} row numbers, not shape {orders.shape}."
        )
    if orders.dtype.kind not in "iu":
        raise TypeError(f"permutations must hold integers, not {orders.dtype}.")
    if (wrong := (np.sort(orders) != np.arange(n)).any(axis=1)).any():
        raise ValueError(
            f"Row {wrong.argmax()} of permutations does not hold each of 0 to {n - 1} once."
        )
    return orders.astype(np.int32)


def _weights_follow_y(
    problem: Problem, task: ClassProblem | None, units: Int[np.ndarray, " n"]
) -> bool:
    """Traced values cannot be looked at. Weights are then taken to follow classes only."""
    weight = problem.sample_weight
    y = problem.y.values if task is None else indicators(task.codes, len(task.classes.labels))
    if is_traced(y, weight):
        return task is not None
    return weights_follow(np.asarray(y), np.asarray(weight), units)


def _measure(
    measure: Statistic,
    orders: Int[AnyArray, "k n"],
    moves_weights: bool,
    problem: Problem,
    folds: Resample | Bands,
    count: int,
) -> Float[AnyArray, "k *a"]:
    shuffled = stack_of(len(orders), order=orders)
    if moves_weights:
        weight = problem.sample_weight
        shuffled = shuffled._replace(row_weight=namespace(weight, orders).take(weight, orders))
        problem = replace(problem, sample_weight=np.ones(problem.shape[0], problem.dtype))
    is_capped = measure is STATISTICS["q2"] and problem.options.method.is_robust
    summarise, terms = held_errors if is_capped else measure, []
    for stack in as_bands(folds).stacks:
        converged, found = problem.run(summarise, count, Detail.PREDICTIONS, stack, shuffled)
        warn_unless_converged(converged)
        terms.append(found)
    sums = capped_sums(terms) if is_capped else reduce(add, terms)
    return measure.finish(sums, problem.options.scale_y != 0)


def _leading_values(
    of: Callable[[Problem, Resample, int], AnyArray], problem: Problem, count: int
) -> Float[AnyArray, "k a"]:
    """The first singular value of X and Y, then of what each further component leaves of them.

    If the earlier components are real, the next is the largest that chance makes in the rest.
    Set beside the second or third value of shuffled data, it would pass far too often.
    """
    every_row = resubstitution(problem.shape[0])
    values = [of(problem, every_row, 1)]
    if count > 1:
        blocks = problem.run(deflatable_blocks, count - 1, Detail.VECTORS, every_row)
        options: Options = {
            "method": problem.options.method,
            "center": problem.options.center,
            "scale": False,
            "scale_y": False,
            "sample_weight": problem.sample_weight,
            "missing": "skip" if problem.has_holes else "error",
            "backend": problem.backend,
        }
        for removed in range(1, count):
            x, y = (block.without_first(removed)[0] for block in blocks)
            values.append(of(read_problem(x, y, options), every_row, 1))
    return namespace(*values).concatenate(values, axis=1)


def _p_value(observed: AnyArray, null: AnyArray, measure: Statistic) -> AnyArray:
    xp = namespace(null)
    gain = (observed[None] - null) if measure.needs_classes else (null - observed[None])
    # Orders that differ only by rounding, such as swaps inside a fold, are ties.
    size = xp.maximum(abs(observed), 1) if measure.needs_folds else abs(observed).max()
    as_good = (gain >= -(epsilon(null) ** 0.75) * size).sum(axis=0, dtype=null.dtype)
    p_value = xp.where(xp.isnan(gain).any(axis=0), np.nan, (1 + as_good) / (1 + len(null)))
    # A component is real only if those before it are.
    return p_value if measure.needs_folds else xp.maximum.accumulate(p_value)
