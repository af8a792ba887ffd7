"""What cross-validation says about a classifier."""

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int, Shaped

from .._backend.arrays import AnyArray, is_traced, matmul, namespace, safe_divide
from .._inputs.coding import NO_CLASS, Classes, membership, winning_class
from . import metrics
from .classifier import Classifier
from .cv_result import CVResult, Selection
from .display import Report, formatted, labelled_frame

_MOST_CLASS_COLUMNS = 6


class ClassCVResult(CVResult):
    """Held-out class errors for every component count. `loss` is the balanced error.

    The other members of `CVResult`, such as `q2` and `predictions`, describe the indicators.
    """

    fold_classes: Int[AnyArray, "folds counts h"]
    """The position in `classes` given to each of the rows `held[fold]`."""
    classes_: Classes = eqx.field(static=True)

    @property
    def classes(self) -> Shaped[np.ndarray, " k"]:
        """The labels in sorted order, which is the order of every class axis."""
        return self.classes_.array

    @property
    def confusion(self) -> Float[AnyArray, "counts k k"]:
        """Rows of each true class (down) that went to each class (across), per repeat."""
        given = self._spoil(membership(self.fold_classes, len(self.classes)))
        total = matmul(self._held_members.mT[..., None, :, :], given).sum(axis=-4)
        return total / self._n_repeats[..., None, None, None]

    @property
    def class_error(self) -> Float[AnyArray, "counts k"]:
        """The share of each class that was misclassified, or NaN if none of it was held out."""
        wrong, total = self._wrong_weight, self._class_weight[..., None, :]
        return namespace(wrong).where(total > 0, safe_divide(wrong, total), np.nan)

    @property
    def error(self) -> Float[AnyArray, " counts"]:
        """The share of all rows that was misclassified."""
        return metrics.error_rate(self._wrong_weight, self._class_weight[..., None, :])

    @property
    def balanced_error(self) -> Float[AnyArray, " counts"]:
        """The mean of `class_error` over the classes. Guessing gives 1 - 1 / k."""
        return self.loss

    def to_frame(self, member: str = "class_error", backend: str = "pandas") -> Any:
        """`class_error`, or a curve of `CVResult`, as a pandas or polars data frame."""
        if member != "class_error":
            return super().to_frame(member, backend)
        columns = dict(zip(self.classes_.names, self.class_error.T, strict=True))
        return labelled_frame("n_components", range(self.max_components + 1), columns, backend)

    @property
    def _held_codes(self) -> Int[AnyArray, "folds h"]:
        return winning_class(self._of_held(self.y))

    @property
    def _held_members(self) -> Float[AnyArray, "folds h k"]:
        """Each held-out row's weight, in the column of its true class."""
        members = membership(self._held_codes, len(self.classes)).astype(self.y.dtype)
        return members * self._of_held(self.sample_weight[..., None])

    @property
    def _class_weight(self) -> Float[AnyArray, " k"]:
        return self._held_members.sum(axis=(-3, -2))

    @property
    def _wrong_weight(self) -> Float[AnyArray, "counts k"]:
        return matmul(self._is_wrong, self._held_members).sum(axis=-3)

    @property
    def _n_repeats(self) -> Float[AnyArray, ""]:
        """How often a row is held out, among those that ever are."""
        xp = namespace(self.held)
        rows = xp.sort(xp.where(self.is_held, self.held, -1).reshape(*self.held.shape[:-2], -1))
        distinct = (xp.diff(rows, prepend=-1) > 0).sum(axis=-1, dtype=self.y.dtype)
        return self.is_held.sum(axis=(-2, -1), dtype=self.y.dtype) / distinct

    @property
    def _is_wrong(self) -> Float[AnyArray, "folds counts h"]:
        wrong = self.fold_classes != self._held_codes[..., None, :]
        return self._spoil(wrong[..., None])[..., 0]

    def _spoil(self, flags: AnyArray) -> Float[AnyArray, "folds counts h k"]:
        """As floats, and NaN where bad input under a trace left a row without a class."""
        failed = (self.fold_classes == NO_CLASS)[..., None]
        return namespace(flags).where(failed, np.nan, flags.astype(self.y.dtype))

    def _loss_and_error(self) -> tuple[Float[AnyArray, " counts"], Float[AnyArray, " counts"]]:
        shares = safe_divide(self._held_members, self._class_weight[..., None, None, :])
        wrong, size = matmul(self._is_wrong, shares), shares.sum(axis=-2, keepdims=True)
        class_error = wrong.sum(axis=-3, keepdims=True)
        mean = metrics.balanced_error_rate(class_error, size.sum(axis=-3, keepdims=True))[..., None]
        # A fold's mix of easy and hard classes does not move the balanced error, so take it out.
        totals = (wrong - size * (class_error - mean)).sum(axis=-1, keepdims=True)
        return mean[..., 0, :, 0], self._mean_and_error(totals, size.sum(axis=-1))[1][..., 0]

    def _report(self) -> Report:
        names = self.classes_.names
        heading = (
            f"Cross-validation: {self.y.shape[-2]} rows, {len(names)} classes, {self.n_folds} folds"
        )
        if not isinstance(self.y, AnyArray) or is_traced(self) or self.y.ndim > 2:
            return Report(f"{heading}; {'traced' if is_traced(self) else 'a stack'}")
        columns = [
            ("components", formatted(range(self.max_components + 1), "d")),
            ("error", formatted(self.error, ".3f")),
            ("balanced", formatted(self.balanced_error, ".3f")),
            ("SE", formatted(self.loss_standard_error, ".3f")),
        ]
        if len(names) <= _MOST_CLASS_COLUMNS:
            per_class = zip(names, self.class_error.T, strict=True)
            columns += [(f"in {name}", formatted(error, ".3f")) for name, error in per_class]
        return Report(heading, columns)


class ClassSelection(Selection):
    """A component count chosen by balanced error, the evidence for it, and the classifier."""

    model: Classifier  # pyright: ignore[reportIncompatibleVariableOverride]
    """Refitted on all rows."""
    cv: ClassCVResult  # pyright: ignore[reportIncompatibleVariableOverride]
    """The cross-validation that the choice rests on."""
