"""Standard errors and intervals of a model's members, as users see them."""

from __future__ import annotations

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, is_traced
from .display import Report, Reportable, formatted, labelled_frame
from .model import PLSModel

_MOST_ROWS_SHOWN = 20
_PARTS = "estimate", "standard_error", "lower", "upper"
_TITLES = "estimate", "SE", "lower", "upper"
_AXES = {
    "coef": "xy",
    "scaled_coef": "xy",
    "intercept": "y",
    "vip": "x",
    **{f"{block}_{part}": f"{block}a" for block in "xy" for part in ("weights", "loadings")},
}


class Interval(Reportable, eqx.Module):
    """One member of a model, and how much it varies. Each array has the member's shape."""

    estimate: Float[AnyArray, "*shape"]
    """The value from all rows."""
    standard_error: Float[AnyArray, "*shape"]
    lower: Float[AnyArray, "*shape"]
    upper: Float[AnyArray, "*shape"]
    draws: Float[AnyArray, "resamples *shape"] | None = None
    """The value in each resample, where the interval comes from their percentiles."""

    __repr__ = Reportable.__repr__

    @property
    def excludes_zero(self) -> Any:
        """Whether the whole interval has one sign."""
        return (self.lower > 0) | (self.upper < 0)

    def to_frame(self, backend: str = "pandas") -> Any:
        """A pandas or polars data frame with a row for each entry. `Uncertainty`'s has names."""
        columns = {part: np.ravel(getattr(self, part)) for part in _PARTS}
        return labelled_frame("entry", range(np.size(self.estimate)), columns, backend)

    def _columns(self, rows: np.ndarray) -> list[tuple[str, list[str]]]:
        cells = (formatted(np.ravel(getattr(self, part))[rows], "#.4g") for part in _PARTS)
        return list(zip(_TITLES, cells, strict=True))

    def _report(self) -> Report:
        heading = f"Interval: shape {np.shape(self.estimate)}"
        if is_traced(self):
            return Report(f"{heading}; traced")
        size = np.size(self.estimate)
        rows = np.arange(min(size, _MOST_ROWS_SHOWN))
        places = [", ".join(map(str, np.unravel_index(row, self.lower.shape))) for row in rows]
        notes = [f"And {size - len(rows)} more."] if size > len(rows) else []
        return Report(heading, [("index", places), *self._columns(rows)], notes)


class Uncertainty(Reportable, eqx.Module):
    """What `bootstrap` and `jackknife` return: an `Interval` for each member of the model."""

    model: PLSModel
    """Fitted on all rows."""
    coef: Interval
    scaled_coef: Interval
    """The coefficients of scaled X for scaled Y, each resample with its own scaling."""
    intercept: Interval
    vip: Interval
    x_weights: Interval
    x_loadings: Interval
    y_weights: Interval
    y_loadings: Interval
    confidence: Float[AnyArray, ""]
    scheme: str = eqx.field(static=True)
    n_resamples: int = eqx.field(static=True)

    __repr__ = Reportable.__repr__

    def to_frame(self, member: str = "coef", backend: str = "pandas") -> Any:
        """One member as a pandas or polars data frame, with a row for each of its entries."""
        if member not in _AXES:
            raise ValueError(f"member must be one of {', '.join(_AXES)}, not {member!r}.")
        (title, row_labels), *others = self._labels(member)
        columns = {part: np.ravel(getattr(getattr(self, member), part)) for part in _PARTS}
        return labelled_frame(title, row_labels, dict(others) | columns, backend)

    def _labels(self, member: str) -> list[tuple[str, list]]:
        """For each axis of a member, its title and the label of every entry."""
        known: dict[str, tuple[str, list]] = {
            "x": ("feature", self.model.feature_names),
            "y": ("target", self.model.y_names),
            "a": ("component", list(range(1, self.model.n_components + 1))),
        }
        titles, labels = zip(*(known[axis] for axis in _AXES[member]), strict=True)
        grids = np.meshgrid(*labels, indexing="ij")
        return [(title, grid.ravel().tolist()) for title, grid in zip(titles, grids, strict=True)]

    def _report(self) -> Report:
        heading = f"{self.scheme.capitalize()}: {self.n_resamples} resamples"
        if is_traced(self) or self.model.x_mean.ndim > 1:
            return Report(f"{heading}; {'traced' if is_traced(self) else 'a stack'}")
        estimate, error = np.ravel(self.coef.estimate), np.ravel(self.coef.standard_error)
        clearest = np.argsort(-np.abs(estimate) / np.where(error > 0, error, np.inf), stable=True)
        rows = np.sort(clearest[:_MOST_ROWS_SHOWN])
        labels = self._labels("coef")[: 1 if len(self.model.y_names) == 1 else 2]
        columns = [(title, [cells[row] for row in rows]) for title, cells in labels]
        notes = [f"{np.sum(self.coef.excludes_zero)} of {len(estimate)} intervals exclude zero."]
        if len(rows) < len(estimate):
            notes.append(f"Shown: the {len(rows)} furthest from zero in standard errors.")
        heading += f"; coefficients with {100 * self.confidence:.6g}% intervals"
        return Report(heading, [*columns, *self.coef._columns(rows)], notes)
