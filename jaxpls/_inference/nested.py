"""Cross-validate the whole procedure of choosing a component count and fitting it."""

from dataclasses import replace
from typing import Any, Unpack

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int

from .._boundary.checks import is_traced
from .._boundary.cross_validation import (
    DEFAULT_MAX_COMPONENTS,
    _most_components,
    cross_validate_problem,
)
from .._boundary.cv_result import CVResult
from .._boundary.display import Report, Reportable, formatted
from .._boundary.options import Options
from .._boundary.problem import Problem, read_problem
from .._boundary.schemes import is_fold_count, read_random_state, read_splits
from .._boundary.tables import Table
from .._resampling.progress import map_with_progress
from .._resampling.rules import RULES, RuleName
from ..kernels._arithmetic import AnyArray, namespace
from .arguments import read_units


class NestedCVResult(Reportable, eqx.Module):
    """Errors on rows that took no part in choosing the component count, or in fitting it."""

    n_components: Int[AnyArray, " folds"]
    """The count chosen inside each outer fold."""
    cv: CVResult
    """The outer folds' errors for every fixed count, for comparison."""
    rule: str = eqx.field(static=True)

    __repr__ = Reportable.__repr__

    @property
    def press(self) -> Float[AnyArray, " q"]:
        """Sums of squared held-out errors, in original units."""
        return self._chosen.press[..., -1, :]

    @property
    def rmsecv(self) -> Float[AnyArray, " q"]:
        """Root mean squared held-out error of each target."""
        return self._chosen.rmsecv[..., -1, :]

    @property
    def standard_error(self) -> Float[AnyArray, " q"]:
        """The standard error of `rmsecv`, from the spread between the outer folds."""
        return self._chosen.standard_error[..., -1, :]

    @property
    def q2(self) -> Float[AnyArray, " q"]:
        """1 - PRESS / TSS for each target."""
        return self._chosen.q2[..., -1, :]

    @property
    def rmsecv_total(self) -> Float[AnyArray, ""]:
        """`rmsecv` with the targets pooled in original units."""
        return self._chosen.rmsecv_total[..., -1]

    @property
    def q2_total(self) -> Float[AnyArray, ""]:
        """Q2 with the targets pooled in original units."""
        return self._chosen.q2_total[..., -1]

    @property
    def q2_scaled_total(self) -> Float[AnyArray, ""]:
        """The mean of the targets' Q2."""
        return self._chosen.q2_scaled_total[..., -1]

    @property
    def predictions(self) -> Float[AnyArray, "n *q"]:
        """Each row's prediction the first time it is held out, or NaN if it never is."""
        path = self._chosen.predictions
        return path[..., -1, :] if self.cv.y_is_vector else path[..., -1, :, :]

    @property
    def _chosen(self) -> CVResult:
        """The curves of folds that stop at their chosen counts. Their last entry is the result."""
        held_out, chosen = self.cv.held_out, self.n_components[..., None, None]
        xp = namespace(held_out.press, chosen)
        counts = np.arange(self.cv.max_components + 1, dtype=chosen.dtype)
        counts = counts.reshape((1,) * (chosen.ndim - 2) + (-1, 1))
        counts, path = xp.minimum(counts, chosen), held_out.path
        stopped = held_out._replace(
            slopes=xp.where(xp.diff(counts, axis=-2) > 0, held_out.slopes, 0),
            press=xp.take_along_axis(held_out.press, counts, axis=-2),
            path=None if path is None else xp.take_along_axis(path, counts[..., None], axis=-3),
        )
        return replace(self.cv, held_out=stopped)

    def _report(self) -> Report:
        heading = f"Nested cross-validation: {self.cv.n_folds} outer folds, rule {self.rule!r}"
        if is_traced(self) or self.n_components.ndim > 1:
            return Report(f"{heading}; {'traced' if is_traced(self) else 'a stack'}")
        columns = [
            ("target", self.cv.y_names),
            ("RMSECV", formatted(self.rmsecv, "#.4g")),
            ("SE", formatted(self.standard_error, "#.3g")),
            ("Q2", formatted(self.q2, ".3f")),
        ]
        tally = zip(*np.unique(self.n_components, return_counts=True), strict=True)
        chosen = ", ".join(f"{count} in {n_folds} fold(s)" for count, n_folds in tally)
        return Report(heading, columns, [f"Components chosen: {chosen}."])


def nested_cross_validate(
    X: Any,
    Y: Any,
    max_components: int | None = None,
    *,
    cv: Any = 5,
    n_repeats: int = 1,
    inner_cv: Any = 5,
    inner_repeats: int | None = None,
    groups: Any = None,
    random_state: Any = 0,
    rule: RuleName = "1se",
    **options: Unpack[Options],
) -> NestedCVResult:
    """The error of `select_n_components`, run afresh on each outer fold's training rows.

    The error at the count that cross-validation chose is too low, as the choice was made on it.

    Args:
        X: The features, n x p.
        Y: The targets, n x q, or n for one target.
        max_components: The largest count. By default 20, or as many as the data allows.
        cv: The outer folds, as in `cross_validate`.
        n_repeats: How often to deal the outer folds afresh.
        inner_cv: The folds that choose: a fold count, "loo" or a scikit-learn splitter.
        inner_repeats: How often to deal those afresh. By default 10 for a fold count.
        groups: A label for each row. Neither kind of fold splits a group.
        random_state: Seeds both kinds of fold.
        rule: As in `select_n_components`.
        **options: See `Options`.
    """
    if rule not in RULES:
        raise ValueError(f"rule must be one of {', '.join(map(repr, RULES))}, not {rule!r}.")
    if not (is_fold_count(inner_cv) or hasattr(inner_cv, "split")):  # Strings split too.
        raise TypeError(
            'inner_cv must be a fold count, "loo" or a splitter, as it is applied to the '
            "training rows of each outer fold."
        )
    if inner_repeats is None:
        inner_repeats = 10 if is_fold_count(inner_cv) else 1
    problem = read_problem(X, Y, options)
    splits = read_splits(problem, cv, n_repeats, groups, random_state)
    outer = cross_validate_problem(problem, splits, max_components)
    units = read_units(problem, groups)

    def choose(number: int) -> AnyArray:
        removed, amount = splits.folds.removed[number], splits.folds.amount[number]
        times = 1 - np.bincount(removed, amount, len(units)).astype(int)
        rows = np.flatnonzero(times)
        training = _subset(problem, rows, times[rows])
        generator, inner_groups = read_random_state(random_state), units[rows]
        try:
            inner = read_splits(
                training,
                inner_cv,
                inner_repeats,
                None if groups is None else inner_groups,
                generator,
            )
        except (TypeError, ValueError) as error:
            raise type(error)(f"inner_cv does not suit outer fold {number}. {error}") from None
        limit = min(DEFAULT_MAX_COMPONENTS, _most_components(training, inner))
        if max_components is not None:
            limit = problem.options.method.most_components(*training.shape)
        result = cross_validate_problem(training, inner, min(limit, outer.max_components))
        return RULES[rule](result, int(generator.randint(2**31)))

    with problem.mode.computing():
        chosen = map_with_progress(choose, range(outer.n_folds))
        return NestedCVResult(namespace(*chosen).stack(chosen), outer, rule)


def _subset(problem: Problem, rows: Int[np.ndarray, " m"], times: Int[np.ndarray, " m"]) -> Problem:
    x, y = (
        Table(table.name, table.values[rows], table.columns) for table in (problem.x, problem.y)
    )
    weight = problem.sample_weight[rows] * times.astype(problem.dtype)
    return replace(problem, x=x, y=y, sample_weight=weight)
