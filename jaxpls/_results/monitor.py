"""A model with the limits that say whether new rows belong, and how sure its predictions are."""

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, is_traced, namespace
from . import rows as algebra
from .display import Report, Reportable, formatted
from .fitted import Estimates
from .limits import error_inflation
from .model import PLSModel

_MOST_ROWS_SHOWN = 20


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

    __repr__ = Reportable.__repr__

    @property
    def flagged(self) -> Any:
        """Whether the row is over either limit."""
        return self.t2_flagged | self.spe_flagged

    def _report(self) -> Report:
        if is_traced(self) or np.ndim(self.t2_limit):
            return Report(f"Check: {'traced' if is_traced(self) else 'a stack'}")
        t2, spe, high_t2, high_spe = (
            np.atleast_1d(part.tolist())
            for part in (self.t2, self.spe, self.t2_flagged, self.spe_flagged)
        )
        flagged = np.flatnonzero(np.logical_or(high_t2, high_spe))
        heading = (
            f"Check: {len(flagged)} of {len(t2)} row(s) flagged. "
            f"Limits: T2 {self.t2_limit:#.4g}, SPE {self.spe_limit:#.4g}"
        )
        rows = flagged[:_MOST_ROWS_SHOWN]
        reasons = ["T2", "SPE", "both"]
        columns = [
            ("row", formatted(rows, "d")),
            ("T2", formatted(t2[rows], "#.4g")),
            ("SPE", formatted(spe[rows], "#.4g")),
            ("over", [reasons[high_t2[row] + 2 * high_spe[row] - 1] for row in rows]),
        ]
        notes = [f"And {len(flagged) - len(rows)} more."] if len(flagged) > len(rows) else []
        return Report(heading, columns if len(rows) else (), notes)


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

    __repr__ = Reportable.__repr__

    def predict_interval(self, X: Any, *, missing: str | None = None) -> tuple[Any, Any]:
        """The lower and upper bounds of each prediction. They widen with the row's T2."""

        def bounds(model: Estimates, rows: AnyArray) -> AnyArray:
            t2, centre = algebra.t2(model, rows), algebra.predict(model, rows)
            xp = namespace(t2)
            n_rows = model.n_samples.astype(t2.dtype)[..., None]
            center = xp.asarray(self.model.options.center)[..., None]
            margin = error_inflation(t2, n_rows, center)[..., None] * self.half_width[..., None, :]
            return self.model._like_y(xp.stack([centre - margin, centre + margin]))

        lower, upper = self.model._on_x(bounds, X, missing, -1 if self.model.y_is_vector else -2)
        return lower, upper

    def check(self, X: Any, *, missing: str | None = None) -> Check:
        """Each row's T2 and SPE, and whether they are over their limits."""

        def distances(model: Estimates, rows: AnyArray) -> AnyArray:
            t2, spe = algebra.t2(model, rows), algebra.spe(model, rows)
            excess = t2 - self.t2_limit[..., None], spe - self.spe_limit[..., None]
            return namespace(t2, *excess).stack([t2, spe, *excess])

        t2, spe, *excess = self.model._on_x(distances, X, missing, row_axis=-1)
        # Written so that a NaN, which only a trace lets through, is flagged.
        t2_flagged, spe_flagged = (~(part <= 0) for part in excess)
        return Check(t2, spe, t2_flagged, spe_flagged, self.t2_limit, self.spe_limit)

    def _report(self) -> Report:
        heading = f"Monitor: {self.model.n_components} component(s), {self.limits} limits"
        heading = heading.replace("_", "-")
        if is_traced(self) or np.ndim(self.t2_limit):
            return Report(f"{heading}; {'traced' if is_traced(self) else 'a stack'}")
        names = ["T2", "SPE", *(f"{name} +/-" for name in self.model.y_names)]
        values = [self.t2_limit, self.spe_limit, *np.asarray(self.half_width)]
        columns = [("", names), ("limit", formatted(values, "#.4g"))]
        return Report(f"{heading} at {100 * self.confidence:.6g}%", columns)
