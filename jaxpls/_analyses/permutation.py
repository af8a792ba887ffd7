"""Test whether a model is better than chance."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from jaxtyping import Float, Int

from .._backend.arrays import AnyArray, epsilon, is_traced, namespace
from .._backend.chunks import join
from .._backend.progress import map_with_progress
from .._engine.job import Detail
from .._inputs.arguments import active_rows, read_units
from .._inputs.checks import read_count
from .._inputs.classes import read_class_problem
from .._inputs.options import Options
from .._inputs.problem import Problem, read_problem
from .._inputs.schemes import read_folds, read_random_state
from .._resampling.draws import as_generator, chunk_sizes, orders_between, orders_within
from .._resampling.folds import resubstitution
from .._results.permutation_result import PermutationTest
from .._results.statistics import STATISTICS, Statistic, StatisticName
from .._routes.resample import Resample, stack_of
from .fit import warn_unless_converged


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
    random_state: Any = 0,
    **options: Unpack[Options],
) -> PermutationTest:
    """Compare a model with those fitted after shuffling the rows of Y, on the same folds.

    Args:
        X: The features, n x p.
        Y: The targets, n x q or n, or a class label for each row.
        n_components: How many components to find.
        n_permutations: How many shuffles to fit. The lowest p-value is 1 / (1 + this).
        statistic: Cross-validated "q2", "class_error" or "balanced_error", or the
            "singular_values" of a symmetric method, one for each component. By default,
            "singular_values" where they exist, "class_error" for text labels, and otherwise "q2".
        cv: As in `cross_validate`. A fold count is not stratified, as folds that depend on the
            true order of Y would favour it.
        n_repeats: As in `cross_validate`.
        groups: A label for each row. Folds never split a group. If every group has one value of
            Y, whole groups trade values. Otherwise rows are shuffled within their group.
        permutations: Your own orders, k x n, in place of random ones: `Y[order]` is fitted to X.
        balanced: As in `fit_classifier`. Each row's weight then moves with its label.
        random_state: Seeds the folds and the shuffles.
        **options: See `Options`.
    """
    name = _read_statistic(statistic, Y, options)
    measure = STATISTICS[name]
    if measure.needs_classes:
        problem = read_class_problem(X, Y, options, balanced).problem
    elif balanced:
        raise ValueError('balanced applies to classes. Pass statistic="balanced_error".')
    else:
        problem = read_problem(X, Y, options)
    state, n = read_random_state(random_state), problem.shape[0]
    folds = (
        read_folds(problem, cv, n_repeats, groups, state)
        if measure.needs_folds
        else resubstitution(n)
    )
    n_components = read_count("n_components", n_components, 1)
    count = problem.read_components("n_components", n_components, folds)

    with problem.mode.computing():
        if permutations is None:
            n_permutations = read_count("n_permutations", n_permutations, 1)
            draw = _shuffler(problem, groups, as_generator(state))
        else:
            permutations = _read_permutations(permutations, n)
            n_permutations = len(permutations)
            draw = lambda start, size: permutations[start : start + size]  # noqa: E731

        def run(chunk: tuple[int, int]) -> AnyArray:
            # The true order leads every chunk, so it goes through the same arithmetic.
            orders = draw(*chunk)
            orders = namespace(orders).concatenate([np.arange(n, dtype=np.int32)[None], orders])
            return _measure(problem, folds, count, measure, orders, balanced)

        sizes = chunk_sizes(n_permutations, n)
        chunks = map_with_progress(run, [(i * sizes[0], size) for i, size in enumerate(sizes)])
        observed, null = chunks[0][0, ...], join([chunk[1:] for chunk in chunks])
        return PermutationTest(observed, null, _p_value(observed, null, measure), name)


def _read_statistic(name: Any, Y: Any, options: Options) -> str:
    symmetric = getattr(options.get("method"), "symmetric", False)
    if name is None:
        return "singular_values" if symmetric else "class_error" if _is_text(Y) else "q2"
    if not isinstance(name, str) or name not in STATISTICS:
        known = ", ".join(map(repr, STATISTICS))
        raise ValueError(f"statistic must be one of {known}, not {name!r}.")
    if name == "singular_values" and not symmetric:
        raise ValueError('statistic="singular_values" needs a symmetric method, such as SVD().')
    return name


def _is_text(Y: Any) -> bool:
    """Whether Y starts with a word. Numbers that were read as text are left to raise an error."""
    if hasattr(Y, "__dlpack__") and not isinstance(Y, np.ndarray):
        return False
    with suppress(TypeError, ValueError, IndexError):
        first = np.asarray(Y).flat[0]
        return isinstance(first, str) and not first.strip("+- ").translate(_MARKS).isdigit()
    return False


_MARKS = str.maketrans("", "", ".,")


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


def _shuffler(
    problem: Problem, groups: Any, generator: np.random.Generator
) -> Callable[[int, int], Int[AnyArray, "size n"]]:
    units, active = read_units(problem, groups), active_rows(problem)
    if groups is None:
        return lambda _, size: orders_within(0 * units, active, size, generator)
    rows = np.flatnonzero(active)
    _, first, members = np.unique(units[rows], return_index=True, return_inverse=True)
    y, y_of_group = problem.y.values[rows], problem.y.values[rows[first][members]]
    one_value_each = ((y == y_of_group) | ((y != y) & (y_of_group != y_of_group))).all()

    def draw(_: int, size: int) -> AnyArray:
        between, within = (
            f(units, active, size, generator) for f in (orders_between, orders_within)
        )
        return namespace(one_value_each).where(one_value_each, between, within)

    return draw


def _measure(
    problem: Problem,
    folds: Resample,
    count: int,
    measure: Statistic,
    orders: Int[AnyArray, "k n"],
    moves_weights: bool,
) -> Float[AnyArray, "k *a"]:
    shuffles = stack_of(len(orders), order=orders)
    if moves_weights:
        shuffles = shuffles._replace(row_weight=problem.sample_weight[orders])
        problem = replace(problem, sample_weight=np.ones(problem.shape[0], problem.dtype))
    converged, sums = problem.run(measure, count, Detail.PREDICTIONS, folds, shuffles)
    warn_unless_converged(converged)
    return measure.finish(sums, problem.options.scale_y != 0)


def _p_value(observed: AnyArray, null: AnyArray, measure: Statistic) -> AnyArray:
    xp = namespace(null)
    gain = (observed[None] - null) if measure.needs_classes else (null - observed[None])
    # Orders that differ only by rounding, such as swaps inside a fold, are ties.
    size = xp.maximum(abs(observed), 1) if measure.needs_folds else abs(observed).max()
    as_good = (gain >= -(epsilon(null) ** 0.75) * size).sum(axis=0, dtype=null.dtype)
    return xp.where(xp.isnan(gain).any(axis=0), np.nan, (1 + as_good) / (1 + len(null)))
