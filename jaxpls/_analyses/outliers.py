"""Find the training rows that do not belong with the others."""

from typing import Any, Unpack

import numpy as np

from .._backend.arrays import is_traced
from .._inputs.arguments import read_units
from .._inputs.classes import read_targets
from .._inputs.options import Options
from .._inputs.placement import Mode
from .._results.outliers import Outliers
from .distances import measure, measure_training_rows, read_testing_folds
from .screening import LEAST_UNITS, count_units, screen, verdict_without


def find_outliers(
    X: Any,
    Y: Any,
    n_components: int,
    *,
    cv: Any = None,
    n_repeats: int = 1,
    groups: Any = None,
    random_state: Any = 0,
    **options: Unpack[Options],
) -> Outliers:
    """Each row's held-out T2, SPE and studentised Y residual, and which rows stand out.

    Every row is tested by a model that was fitted without it and without the outliers, so several
    outliers cannot hide each other. Of normal data, under 1 row in 50 is flagged.

    Args:
        X: The features, n x p.
        Y: The targets, n x q, or n for one target. Class labels stand for their indicators.
        n_components: How many components to find.
        cv: As in `cross_validate`. By default 20 folds, or one for each row or group if fewer.
        n_repeats: As in `cross_validate`. A row's statistics are their means over the repeats.
        groups: A label for each row. Rows with the same label are never split.
        random_state: Seeds the folds of a fold count.
        **options: See `Options`.
    """
    problem, task = read_targets(X, Y, options)
    if problem.mode is Mode.TRACED or is_traced(random_state):
        raise TypeError("find_outliers refits until its list settles, so it cannot be traced.")
    if not problem.options.method.describes_x:
        raise ValueError(
            "A Kernel model sees a row only through its similarities, which hardly show a spike. "
            "Leave method out, or use Local(...) if Y bends."
        )
    units = read_units(problem, groups, cv)
    if (n_units := count_units(problem, units)) < LEAST_UNITS:
        raise ValueError(
            f"There are {n_units} independent rows or groups with a weight. It takes "
            f"{LEAST_UNITS} or more to tell outliers from the rest."
        )
    count = problem.read_components("n_components", n_components)
    folds = read_testing_folds(problem, task, count, cv, n_repeats, groups, random_state)
    with problem.mode.computing():
        own = measure_training_rows(problem, count)
        held = measure(problem, folds, count, own.n_effective)
        suspects = np.max(screen(problem, own, held, count, units), axis=1) > 1
        retested = suspects
        while True:  # Until no row is flagged for the first time.
            verdict = verdict_without(
                problem, suspects, folds, count, own.n_effective, units, retested
            )
            is_over = np.asarray(verdict.excess > 1)
            if not is_over[~retested].any():
                break
            # A new SPE may be its fold's fault. Without those rows, every fit would be that fold's.
            suspects = suspects | np.delete(is_over, 1, axis=1).any(axis=1)
            retested = retested | is_over.any(axis=1)

        values = np.where(verdict.is_known, verdict.values, np.nan)
        targets = 2 if problem.y_is_vector else slice(2, None)
        return Outliers(
            *(problem.keep(values[:, part]) for part in (0, 1, targets)),
            *(problem.keep(is_over[:, part]) for part in (0, 1, targets)),
            *(problem.keep(verdict.limits[part]) for part in (0, 1, targets)),
            index=problem.x.index,
            y_names=problem.y.columns,
        )
