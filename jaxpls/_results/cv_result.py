"""The results of cross-validation and of selection, as users see them."""

from __future__ import annotations

from typing import Any, NoReturn

import equinox as eqx
import numpy as np
from jaxtyping import Int

from .._backend.arrays import AnyArray, is_traced
from .._inputs.tables import Names
from .curves import Curves
from .display import Report, Reportable, formatted, labelled_frame, labels
from .model import PLSModel

_PER_TARGET_CURVES = "press", "rmsecv", "q2", "standard_error"
_NO_ROWS = "Cross-validation from moments keeps no rows, so it has no held-out predictions."


class CVResult(Reportable, Curves):
    """Held-out errors for every component count. Entry 0 of each curve is the mean-only model."""

    names: Names = eqx.field(static=True)

    __repr__ = Reportable.__repr__

    @property
    def y_names(self) -> list[str]:
        """The names of Y's columns: those of the data frame, or y0, y1, ..."""
        return labels(self.names.y, "y", self.y.shape[-1])

    def to_frame(self, member: str = "rmsecv", backend: str = "pandas") -> Any:
        """One of "press", "rmsecv", "q2" or "standard_error" as a pandas or polars data frame."""
        if member not in _PER_TARGET_CURVES:
            raise ValueError(f"member must be one of {_PER_TARGET_CURVES}, not {member!r}.")
        return self._frame(dict(zip(self.y_names, getattr(self, member).T, strict=True)), backend)

    def _frame(self, columns: dict[str, AnyArray], backend: str) -> Any:
        if self.y.ndim > 2:
            raise ValueError("to_frame takes one result. Pick one of the stack with jax.tree.map.")
        return labelled_frame("n_components", range(self.max_components + 1), columns, backend)

    def _overview(self) -> dict[str, AnyArray]:
        """The curves that have one number for each count."""
        names = ["rmsecv_total", "q2_total", "loss", "loss_standard_error"]
        names += ["score_correlation"] * (self.held_out.paired_scores is not None)
        names += ["r2x"] * (self.r2x is not None)
        return {name: getattr(self, name) for name in names}

    def _report(self) -> Report:
        heading = f"Cross-validation: {self.y.shape[-2]} rows, {self.n_folds} folds"
        if is_traced(self) or self.y.ndim > 2:
            return Report(f"{heading}; {'traced' if is_traced(self) else 'a stack'}")
        columns = [
            ("components", formatted(range(self.max_components + 1), "d")),
            ("RMSECV", formatted(self.rmsecv_total, "#.4g")),
        ]
        if self.held_out.paired_scores is not None:
            correlation = "score correlation", formatted(self.score_correlation, ".3f")
            return Report(heading, [columns[0], correlation])
        if len(self.y_names) == 1:
            columns.append(("SE", formatted(self.standard_error[:, 0], "#.3g")))
        columns.append(("Q2", formatted(self.q2_total, ".3f")))
        if len(self.y_names) > 1:
            columns.append(("mean Q2", formatted(self.q2_scaled_total, ".3f")))
        if 1 < len(self.y_names) <= 6:
            per_target = zip(self.y_names, self.q2.T, strict=True)
            columns += [(f"Q2 {name}", formatted(q2, ".3f")) for name, q2 in per_target]
        if self.r2x is not None:
            columns.append(("R2X", formatted(self.r2x, ".3f")))
        return Report(heading, columns, self._notes)

    @property
    def _notes(self) -> list[str]:
        note = "Errors count up to three robust deviations, as Robust judges them."
        return [note] if self.is_capped else []


class MomentsCVResult(CVResult):
    """A `CVResult` with every curve, but no predictions: its rows only stand in for the data."""

    n_samples: Int[np.ndarray, ""]
    """The number of rows with a weight above zero."""

    __repr__ = CVResult.__repr__

    @property
    def fold_predictions(self) -> NoReturn:
        raise AttributeError(_NO_ROWS)

    @property
    def predictions(self) -> NoReturn:
        raise AttributeError(_NO_ROWS)

    def _report(self) -> Report:
        heading = f"Cross-validation: {self.n_samples} rows, {self.n_folds} folds"
        return super()._report()._replace(heading=heading)


class Selection(Reportable, eqx.Module):
    """A chosen component count, the evidence for it, and the model."""

    n_components: int | Int[AnyArray, ""]
    """The count that the rule chose."""
    model: PLSModel
    """Refitted on all rows. Under a trace it has `max_components`, and the surplus is zero."""
    cv: CVResult
    """The cross-validation that the choice rests on."""
    rule: str = eqx.field(static=True)
    could_try_more: bool = eqx.field(static=True)

    __repr__ = Reportable.__repr__

    def to_frame(self, member: str | None = None, backend: str = "pandas") -> Any:
        """The evidence for each count and which is `chosen`, or else `cv.to_frame(member)`."""
        if member is not None:
            return self.cv.to_frame(member, backend)
        chosen = np.arange(self.cv.max_components + 1) == np.asarray(self.n_components)[..., None]
        return self.cv._frame(self.cv._overview() | {"chosen": chosen}, backend)

    def _report(self) -> Report:
        heading, columns, _ = self.cv._report()
        if not columns:
            return Report(f"Selection by rule {self.rule!r}. {heading}")
        chosen, last = int(self.n_components), self.cv.max_components
        marks = ["<- chosen" if count == chosen else "" for count in range(last + 1)]
        notes = [*self.cv._notes, f"Rule {self.rule!r} chose {chosen} component(s)."]
        if self.could_try_more and np.argmin(np.asarray(self.cv.loss)) == last:
            notes.append(f"The error is still falling at {last}. Try a larger max_components.")
        return Report(heading, [*columns, ("", marks)], notes)
