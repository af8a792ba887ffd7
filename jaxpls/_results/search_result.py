"""The results of tuning and of variable selection."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Bool, Float

from .._backend.arrays import AnyArray
from .._inputs.grid import Grid
from .class_cv_result import ClassCVResult
from .classifier import Classifier
from .cv_result import CVResult
from .display import Report, Reportable, formatted, labelled_frame, labels
from .model import PLSModel
from .nested_result import NestedCVResult

_MOST_ROWS_SHOWN = 10
_WIDEST_CELL = 70


class _SearchResult(Reportable, eqx.Module):
    n_components: int
    """The count that the rule chose."""
    model: PLSModel | Classifier
    """Refitted on all rows. It takes whole, raw rows. For class labels it is a `Classifier`."""
    cv: CVResult
    """The cross-validation of what was chosen. It is optimistic, as the choice was made on it."""
    nested: NestedCVResult | None
    """The error of the whole search on outer folds: the one to report. None without those."""
    frequency: Float[AnyArray, " p"] | None
    """The share of the outer folds that chose each column. None without those."""
    rule: str = eqx.field(static=True)

    def _errors(self, choice: str) -> str:
        """The honest error, then the optimistic one."""
        if self.nested is None:
            honest = "The error of the search is unknown, as outer_cv=None skipped the outer folds."
        else:
            error = _error(self.nested._chosen, -1)
            honest = f"Error of the whole search, on {self.nested.cv.n_folds} outer folds: {error}"
        return (
            f"{honest}\n"
            f"Inner error, which is optimistic: {_error(self.cv, self.n_components)}\n"
            f"Chose {choice}, with {self.n_components} component(s) by rule {self.rule!r}."
        )


class Tuning(_SearchResult):
    """The best of a grid of options, its model, and the error of searching for it."""

    index: int
    """The number of the chosen candidate."""
    loss: Float[AnyArray, "candidates counts"]
    """Each candidate's `loss` from `cross_validate`. The last key of the grid changes fastest."""
    compared_loss: Float[AnyArray, "candidates counts"]
    """What the choice went by: `loss`, with targets and outliers weighed alike for all."""
    grid: Grid = eqx.field(static=True)

    __repr__ = Reportable.__repr__

    @property
    def options(self) -> dict[str, Any]:
        """The chosen value of each option in the grid."""
        return self.grid.candidate(self.index)

    @property
    def candidates(self) -> list[dict[str, Any]]:
        """The options of each row of `loss`."""
        return [self.grid.candidate(number) for number in range(self.grid.size)]

    def to_frame(self, backend: str = "pandas") -> Any:
        """Each candidate's options, best count and loss there, as a pandas or polars data frame."""
        numbers, loss = range(self.grid.size), np.asarray(self.compared_loss)
        columns = {name: self._described(name, numbers) for name in self.grid.values}
        best = {"n_components": loss.argmin(axis=1), "loss": loss.min(axis=1)}
        return labelled_frame("candidate", numbers, columns | best, backend)

    def _described(self, name: str, numbers: Any) -> list[str]:
        values = self.grid.values[name]
        describe = _describe_weight if name == "feature_weight" else _describe
        return [describe(values[self.grid.places(number)[name]]) for number in numbers]

    def _report(self) -> Report:
        loss = np.asarray(self.compared_loss)
        ranking = np.argsort(loss.min(axis=1), stable=True)
        shown = [self.index, *ranking[ranking != self.index][: _MOST_ROWS_SHOWN - 1].tolist()]
        columns = [
            ("candidate", formatted(shown, "d")),
            *((name, _shortened(self._described(name, shown))) for name in self.grid.values),
            ("best count", formatted(loss[shown].argmin(axis=1), "d")),
            ("inner loss", formatted(loss[shown].min(axis=1), "#.4g")),
        ]
        heading = self._errors(f"candidate {self.index} of {len(loss)}")
        return Report(heading, columns, _not_shown(len(loss), "candidates"))


class FeatureSelection(_SearchResult):
    """Chosen columns, their model, and the error of searching for them."""

    mask: Bool[AnyArray, " p"]
    """Whether each column was chosen, of those that the steps leave."""
    selector: str = eqx.field(static=True)

    __repr__ = Reportable.__repr__

    @property
    def x_names(self) -> list[str]:
        """The names of the columns that `mask` goes by."""
        return labels(self.cv.names.x, "x", len(self.mask))

    def to_frame(self, backend: str = "pandas") -> Any:
        """`mask` and `frequency` as a pandas or polars data frame."""
        columns = {"mask": self.mask}
        columns |= {} if self.frequency is None else {"frequency": self.frequency}
        return labelled_frame("feature", self.x_names, columns, backend)

    def _report(self) -> Report:
        mask, names = np.asarray(self.mask), self.x_names
        runs = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
        shown = runs[:_MOST_ROWS_SHOWN]
        if self.frequency is not None:
            steadiness = np.array([self.frequency[start:stop].mean() for start, stop in runs])
            steadiest = np.sort(np.argsort(-steadiness, stable=True)[:_MOST_ROWS_SHOWN])
            shown, frequency = (
                runs[steadiest],
                [("frequency", formatted(steadiness[steadiest], ".2f"))],
            )
        else:
            frequency = []
        columns = [
            ("from", [names[start] for start in shown[:, 0]]),
            ("to", [names[stop - 1] for stop in shown[:, 1]]),
            ("columns", formatted(shown[:, 1] - shown[:, 0], "d")),
        ]
        heading = self._errors(f"{mask.sum()} of {len(mask)} columns by {self.selector}")
        return Report(heading, columns + frequency, _not_shown(len(runs), "runs of columns"))


def _error(result: CVResult, count: int) -> str:
    if isinstance(result, ClassCVResult):
        return f"balanced error {result.balanced_error[count]:.3f}"
    if result.held_out.paired_scores is not None:
        return f"score correlations that sum to {result.max_components - result.loss[count]:.3f}"
    error = f"RMSECV {result.rmsecv_total[count]:#.4g}, Q2 {result.q2_total[count]:.3f}"
    if len(result.y_names) == 1:
        return error
    return f"{error}, mean Q2 {result.q2_scaled_total[count]:.3f}"


def _describe(value: Any) -> str:
    """On one line, with a method's numbers in place of their shapes."""
    if isinstance(value, eqx.Module):
        shown = (each.name for each in fields(value) if each.repr)
        given = {name: part for name in shown if (part := getattr(value, name)) is not None}
        arguments = (f"{name}={_describe(part)}" for name, part in given.items())
        return f"{type(value).__name__}({', '.join(arguments)})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_describe(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    return " ".join(str(value.tolist() if hasattr(value, "tolist") else value).split())


def _describe_weight(weight: Any) -> str:
    return "None" if weight is None else f"{np.count_nonzero(np.asarray(weight))} columns"


def _shortened(cells: list[str]) -> list[str]:
    return [c if len(c) <= _WIDEST_CELL else f"{c[: _WIDEST_CELL - 3]}..." for c in cells]


def _not_shown(total: int, what: str) -> list[str]:
    hidden = total - _MOST_ROWS_SHOWN
    return [f"{hidden} more {what} are in to_frame()."] if hidden > 0 else []
