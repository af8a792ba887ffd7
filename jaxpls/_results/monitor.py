"""A model with the limits that say whether new rows belong, and how sure its predictions are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Bool, Float, Int

from .._backend.arrays import AnyArray, is_traced, namespace, safe_sqrt
from .._inputs.holes import may_have_holes
from .._inputs.tables import Table, index_of
from . import rows as algebra
from .display import Report, Reportable, formatted, labelled_frame
from .fitted import Estimates
from .flagged_rows import flagged_report, row_frame
from .imputation import Lost, fill_holes, lost_to_holes
from .limits import error_inflation
from .model import PLSModel

_MOST_OUTLIERS_SHOWN = 20


class Check(Reportable, eqx.Module):
    """New rows against a monitor's limits. Arrays have one entry a row, in the rows' own kind."""

    t2: Any
    spe: Any
    t2_flagged: Any
    """Whether the row is unusually far out along the components."""
    spe_flagged: Any
    """Whether the row breaks the correlations that the model describes."""
    t2_limit: Float[AnyArray, ""]
    spe_limit: Float[AnyArray, ""]
    index: Any = None
    """The rows' pandas index, if they had one."""

    __repr__ = Reportable.__repr__

    @property
    def flagged(self) -> Any:
        """Whether the row is over either limit."""
        return self.t2_flagged | self.spe_flagged

    def to_frame(self, backend: str = "pandas") -> Any:
        """The statistics and flags of each row as a pandas or polars data frame."""
        if np.ndim(self.t2_limit):
            raise ValueError("to_frame takes the check of one monitor, not of a stack.")
        names = "t2", "spe", "t2_flagged", "spe_flagged", "flagged"
        return row_frame(self.index, {name: self._column(name) for name in names}, backend)

    def _column(self, name: str) -> np.ndarray:
        return np.atleast_1d(getattr(self, name).tolist())  # A tensor may be on any device.

    def _report(self) -> Report:
        if is_traced(self) or np.ndim(self.t2_limit):
            return Report(f"Check: {'traced' if is_traced(self) else 'a stack'}")
        statistics = {"T2": self._column("t2"), "SPE": self._column("spe")}
        flags = {"T2": self._column("t2_flagged"), "SPE": self._column("spe_flagged")}
        limits = {"T2": self.t2_limit, "SPE": self.spe_limit}
        return flagged_report("Check", self.index, statistics, flags, limits)


class Monitor(Reportable, eqx.Module):
    """A fitted model and its limits, as `calibrate` returns them. It is a pytree."""

    model: PLSModel
    t2_limit: Float[AnyArray, ""]
    """An ordinary new row has a T2 under this with probability `confidence`."""
    spe_limit: Float[AnyArray, ""]
    """The same for SPE."""
    half_width: Float[AnyArray, " q"]
    """Half the width of each target's prediction interval, for a row without leverage."""
    confidence: Float[AnyArray, ""]
    limits: str = eqx.field(static=True)
    """Where the limits come from: "held_out" or "textbook"."""
    mean_spe: Float[AnyArray, ""] | None = None
    """Of ordinary rows. This and the next three are None in files of format version 1."""
    lost_multiple: Float[AnyArray, ""] | None = None
    """The standard deviations that an interval allows for what the holes in a row hide."""
    is_outlier: Bool[AnyArray, " n"] | None = None
    """Whether each training row is a gross outlier, and so had no say in the limits."""
    outlier_labels: tuple[str, ...] | None = eqx.field(static=True, default=None)
    """Their labels as text, if X had a pandas index."""

    __repr__ = Reportable.__repr__
    __hash__ = object.__hash__  # For `jax.jit(monitor.predict)`.

    @property
    def outliers(self) -> Int[np.ndarray, " outliers"]:
        """The row numbers of the gross outliers among the training rows."""
        if np.ndim(self.t2_limit):
            raise ValueError("outliers is for one monitor. For a stack, use is_outlier.")
        return np.flatnonzero([] if self.is_outlier is None else self.is_outlier)

    def predict(self, X: Any, *, missing: str | None = None) -> Any:
        """The model's predictions, which are the centres of the intervals."""
        return self.model.predict(X, missing=missing)

    def predict_interval(self, X: Any, *, missing: str | None = None) -> tuple[Any, Any]:
        """The lower and upper bounds of each prediction. They widen with T2, and with holes."""

        def bounds(model: Estimates, rows: AnyArray, lost: Lost | None) -> AnyArray:
            t2, centre = algebra.t2(model, rows), algebra.predict(model, rows)
            xp = namespace(t2)
            n_rows = model.n_samples.astype(t2.dtype)[..., None]
            center = xp.asarray(self.model.options.center)[..., None]
            margin = self.half_width[..., None, :]
            if lost is not None and self.lost_multiple is not None:
                hidden = self.lost_multiple[..., None, None] * safe_sqrt(lost.variance)
                margin = xp.hypot(margin, hidden)
            margin = margin * error_inflation(t2, n_rows, center)[..., None]
            return self.model._like_y(xp.stack([centre - margin, centre + margin]))

        lower, upper = self._on_x(bounds, X, missing, -1 if self.model.y_is_vector else -2)
        return lower, upper

    def check(self, X: Any, *, missing: str | None = None) -> Check:
        """Each row's T2 and SPE, and whether they are over their limits.

        A missing cell adds to SPE what it adds on average, so that one limit serves all rows.
        """

        def distances(model: Estimates, rows: AnyArray, lost: Lost | None) -> AnyArray:
            t2, spe = algebra.t2(model, rows), algebra.spe(model, rows)
            if lost is not None and self.mean_spe is not None:
                spe = spe + lost.spe_share * self.mean_spe[..., None]
            excess = t2 - self.t2_limit[..., None], spe - self.spe_limit[..., None]
            return namespace(t2, *excess).stack([t2, spe, *excess])

        t2, spe, *excess = self._on_x(distances, X, missing, row_axis=-1)
        # Written so that a NaN, which only a trace lets through, is flagged.
        t2_flagged, spe_flagged = (~(part <= 0) for part in excess)
        # The index of a lone row names its columns, and no trace can return an index.
        index = None if is_traced(t2) or t2.ndim == self.t2_limit.ndim else index_of(X)
        return Check(t2, spe, t2_flagged, spe_flagged, self.t2_limit, self.spe_limit, index)

    def to_frame(self, backend: str = "pandas") -> Any:
        """The limits for T2 and SPE, and each target's half width, as a data frame."""
        if np.ndim(self.t2_limit):
            raise ValueError(
                "to_frame takes one monitor. Pick one from the stack with jax.tree.map."
            )
        names, values = self._limits()
        return labelled_frame("statistic", names, {"limit": values}, backend)

    def _limits(self) -> tuple[list[str], list]:
        names = ["T2", "SPE", *(f"{name} +/-" for name in self.model.y_names)]
        return names, [self.t2_limit, self.spe_limit, *np.asarray(self.half_width)]

    def _on_x(
        self,
        function: Callable[[Estimates, AnyArray, Lost | None], AnyArray],
        X: Any,
        missing: str | None,
        row_axis: int,
    ) -> Any:
        skips = self.model._skips(missing)

        def compute(model: Estimates, rows: AnyArray) -> AnyArray:
            if skips and may_have_holes(Table("X", rows)):
                return function(model, fill_holes(model, rows), lost_to_holes(model, rows))
            return function(model, rows, None)

        return self.model._read_x(compute, self.model.estimates, X, row_axis, skips)

    def _report(self) -> Report:
        heading = f"Monitor: {self.model.n_components} component(s), {self.limits} limits"
        heading = heading.replace("_", "-")
        if is_traced(self) or np.ndim(self.t2_limit):
            return Report(f"{heading}; {'traced' if is_traced(self) else 'a stack'}")
        names, values = self._limits()
        columns, notes = [("", names), ("limit", formatted(values, "#.4g"))], []
        if labels := self.outlier_labels or formatted(self.outliers, "d"):
            shown = ", ".join(labels[:_MOST_OUTLIERS_SHOWN])
            shown += ", ..." if len(labels) > _MOST_OUTLIERS_SHOWN else ""
            notes = [f"{len(labels)} gross outlier(s), in the model but not the limits: {shown}"]
        return Report(f"{heading} at {100 * self.confidence:.6g}%", columns, notes)
