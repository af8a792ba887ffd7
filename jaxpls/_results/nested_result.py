"""The result of nested cross-validation."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int

from .._backend.arrays import AnyArray, is_traced, namespace
from .class_cv_result import ClassCVResult
from .cv_result import CVResult
from .display import Report, Reportable, formatted, labelled_frame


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
    def loss(self) -> Float[AnyArray, ""]:
        """What the inner folds minimised: 1 - Q2, or for classes the balanced error."""
        return self._chosen.loss[..., -1]

    @property
    def loss_standard_error(self) -> Float[AnyArray, ""]:
        """The standard error of `loss`, from the spread between the outer folds."""
        return self._chosen.loss_standard_error[..., -1]

    @property
    def error(self) -> Float[AnyArray, ""]:
        """For classes: the share of all rows that was misclassified."""
        return self._of_classes.error[..., -1]

    @property
    def class_error(self) -> Float[AnyArray, " k"]:
        """For classes: the share of each that was misclassified, in the order of `cv.classes`."""
        return self._of_classes.class_error[..., -1, :]

    @property
    def balanced_error(self) -> Float[AnyArray, ""]:
        """For classes: the mean of `class_error`."""
        return self._of_classes.balanced_error[..., -1]

    @property
    def confusion(self) -> Float[AnyArray, "k k"]:
        """For classes: rows of each true class (down) that went to each class (across)."""
        return self._of_classes.confusion[..., -1, :, :]

    @property
    def auc(self) -> Float[AnyArray, ""]:
        """For classes: the area under the ROC curve."""
        return self._of_classes.auc[..., -1]

    def to_frame(self, backend: str = "pandas") -> Any:
        """A pandas or polars data frame with the errors of each target, or of each class."""
        if isinstance(self.cv, ClassCVResult):
            columns = {"class_error": self.class_error}
            return labelled_frame("class", self.cv.classes_.names, columns, backend)
        columns = {name: getattr(self, name) for name in ("rmsecv", "standard_error", "q2")}
        return labelled_frame("target", self.cv.y_names, columns, backend)

    @property
    def _of_classes(self) -> ClassCVResult:
        if not isinstance(chosen := self._chosen, ClassCVResult):
            raise AttributeError("Y was read as numbers. Give classes as text or as a categorical.")
        return chosen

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
        tally = zip(*np.unique(self.n_components, return_counts=True), strict=True)
        chosen = ", ".join(f"{count} in {n_folds} fold(s)" for count, n_folds in tally)
        notes = [f"Components chosen: {chosen}."]
        if isinstance(self.cv, ClassCVResult):
            columns = [
                ("class", self.cv.classes_.names),
                ("error", formatted(self.class_error, ".3f")),
            ]
            summary = f"Balanced error {self.loss:.3f}, with SE {self.loss_standard_error:.3f}."
            return Report(heading, columns, [summary, *notes])
        columns = [
            ("target", self.cv.y_names),
            ("RMSECV", formatted(self.rmsecv, "#.4g")),
            ("SE", formatted(self.standard_error, "#.3g")),
            ("Q2", formatted(self.q2, ".3f")),
        ]
        return Report(heading, columns, [*self.cv._notes, *notes])
