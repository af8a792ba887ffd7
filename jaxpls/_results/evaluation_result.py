"""How well a fitted model does on a test set."""

from __future__ import annotations

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int, Shaped

from .._inputs.coding import Classes
from . import metrics
from .display import Report, Reportable, formatted, labelled_frame

_FIGURES = {
    "n_samples": ("rows", "d"),
    "rmsep": ("RMSEP", "#.4g"),
    "bias": ("bias", "#.4g"),
    "sep": ("SEP", "#.4g"),
    "slope": ("slope", ".3f"),
    "r2": ("R2", ".3f"),
    "rpd": ("RPD", ".2f"),
}
_MOST_CONFUSION_COLUMNS = 8


class Evaluation(Reportable, eqx.Module):
    """A model's errors on a test set. Each figure has one entry a target.

    A figure is NaN where the target has too few reference values for it, or they do not vary.
    """

    observed: Float[np.ndarray, "n q"]
    """The reference values, with NaN where there is none."""
    predicted: Float[np.ndarray, "n q"]
    y_names: tuple[str, ...] = eqx.field(static=True)

    __repr__ = Reportable.__repr__

    @property
    def n_samples(self) -> Int[np.ndarray, " q"]:
        """How many rows have a reference value."""
        return self._is_known.sum(axis=0)

    @property
    def rmsep(self) -> Float[np.ndarray, " q"]:
        """The root mean squared error of prediction."""
        return np.sqrt(self._mean(self._errors**2))

    @property
    def bias(self) -> Float[np.ndarray, " q"]:
        """The mean of predicted less observed."""
        return self._mean(self._errors)

    @property
    def sep(self) -> Float[np.ndarray, " q"]:
        """The standard deviation of the errors (ddof 1)."""
        return self._sd(self._errors)

    @property
    def slope(self) -> Float[np.ndarray, " q"]:
        """The slope of the regression of predicted on observed."""
        observed, predicted = self._centred(self.observed), self._centred(self.predicted)
        return _ratio(self._mean(observed * predicted), self._mean(observed**2))

    @property
    def r2(self) -> Float[np.ndarray, " q"]:
        """1 less the squared errors over the test set's own sum of squares. Bias lowers it."""
        variance = self._mean(self._centred(self.observed) ** 2)
        return np.where(variance > 0, metrics.explained(self.rmsep**2, variance), np.nan)

    @property
    def rpd(self) -> Float[np.ndarray, " q"]:
        """The standard deviation of the observed values over `sep`."""
        spread = self._sd(self.observed)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(spread > 0, spread / self.sep, np.nan)

    def to_frame(self, backend: str = "pandas") -> Any:
        """The figures as a pandas or polars data frame, with a row for each target."""
        columns = {name: getattr(self, name) for name in _FIGURES}
        return labelled_frame("target", self.y_names, columns, backend)

    @property
    def _is_known(self) -> np.ndarray:
        return ~np.isnan(self.observed)

    @property
    def _errors(self) -> Float[np.ndarray, "n q"]:
        return self.predicted - self.observed

    def _mean(self, values: Float[np.ndarray, "n q"]) -> Float[np.ndarray, " q"]:
        return _ratio(values.sum(axis=0, where=self._is_known), self.n_samples)

    def _centred(self, values: Float[np.ndarray, "n q"]) -> Float[np.ndarray, "n q"]:
        values = values - self._mean(values)
        return values - self._mean(values)  # The second pass makes a constant exactly zero.

    def _sd(self, values: Float[np.ndarray, "n q"]) -> Float[np.ndarray, " q"]:
        n = self.n_samples
        return np.sqrt(self._mean(self._centred(values) ** 2) * _ratio(n, n - 1))

    def _report(self) -> Report:
        figures = [
            (title, formatted(getattr(self, name), spec))
            for name, (title, spec) in _FIGURES.items()
        ]
        n_missing = int((~self._is_known).sum())
        return Report(
            f"Evaluation: {len(self.observed)} rows, {len(self.y_names)} target(s)",
            [("target", self.y_names), *figures],
            [f"{n_missing} missing reference value(s) are left out."] if n_missing else [],
        )


class ClassEvaluation(Reportable, eqx.Module):
    """A classifier's errors on a test set."""

    confusion: Int[np.ndarray, "k k"]
    """Rows of each true class (down) that went to each class (across)."""
    n_samples: Int[np.ndarray, " k"]
    """The rows of each true class. One that the classifier gave no class counts as an error."""
    classes_: Classes = eqx.field(static=True)

    __repr__ = Reportable.__repr__

    @property
    def classes(self) -> Shaped[np.ndarray, " k"]:
        """The classifier's labels, in the order of every class axis."""
        return self.classes_.array

    @property
    def class_error(self) -> Float[np.ndarray, " k"]:
        """The share of each class that was misclassified, or NaN if the test set has none of it."""
        return _ratio(self._wrong, self.n_samples)

    @property
    def error(self) -> float:
        """The share of all rows that was misclassified."""
        return float(metrics.error_rate(self._wrong, self.n_samples.astype(float)))

    @property
    def balanced_error(self) -> float:
        """The mean of `class_error` over the classes in the test set."""
        return float(metrics.balanced_error_rate(self._wrong, self.n_samples.astype(float)))

    def to_frame(self, backend: str = "pandas") -> Any:
        """The confusion table and class errors as a pandas or polars data frame."""
        columns = {"n_samples": self.n_samples, **self._given, "class_error": self.class_error}
        return labelled_frame("class", self.classes_.names, columns, backend)

    @property
    def _wrong(self) -> Float[np.ndarray, " k"]:
        return (self.n_samples - self.confusion.diagonal()).astype(float)

    @property
    def _given(self) -> dict[str, Int[np.ndarray, " k"]]:
        counts = zip(self.classes_.names, self.confusion.T, strict=True)
        return {f"as {name}": column for name, column in counts}

    def _report(self) -> Report:
        names = self.classes_.names
        columns = [("class", names), ("rows", formatted(self.n_samples, "d"))]
        if len(names) <= _MOST_CONFUSION_COLUMNS:
            columns += [(title, formatted(counts, "d")) for title, counts in self._given.items()]
        return Report(
            f"Evaluation: {self.n_samples.sum()} rows, {len(names)} classes",
            [*columns, ("error", formatted(self.class_error, ".3f"))],
            [f"The error is {self.error:.3f}, and the balanced error {self.balanced_error:.3f}."],
        )


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)
