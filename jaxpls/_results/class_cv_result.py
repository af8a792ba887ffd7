"""What cross-validation says about a classifier."""

from __future__ import annotations

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int, Shaped

from .._backend.arrays import (
    AnyArray,
    is_traced,
    matmul,
    namespace,
    running_total,
    safe_divide,
    safe_sqrt,
    total,
)
from .._backend.module import derived
from .._inputs.checks import read_count
from .._inputs.coding import NO_CLASS, Classes, class_scores, membership, winning_class
from . import metrics
from .classifier import Classifier
from .cv_result import CVResult, Selection
from .display import Report, formatted
from .roc import RocCurve, area_under_curve, roc_curve

_MOST_CLASS_COLUMNS = 6


class ClassCVResult(CVResult):
    """Held-out class errors for every component count. `loss` is the balanced error.

    The other members of `CVResult`, such as `q2` and `predictions`, describe the indicators.
    """

    classes_: Classes = eqx.field(static=True)

    @property
    def classes(self) -> Shaped[np.ndarray, " k"]:
        """The labels in sorted order, which is the order of every class axis."""
        return self.classes_.array

    @property
    def fold_classes(self) -> Int[AnyArray, "folds counts h"]:
        """The position in `classes` given to each of the rows `held[fold]`."""
        return self.held_out.by_fold(winning_class(self._held_targets), -3, -1)

    @property
    @derived
    def confusion(self) -> Float[AnyArray, "counts k k"]:
        """Rows of each true class (down) that went to each class (across), per repeat."""
        xp, given = namespace(self.y), winning_class(self._held_targets)
        given = self._spoil(membership(given, len(self.classes)), given)
        members = _end_to_end(self._held_members)[..., None, :, :]
        counts = matmul(members.mT, _end_to_end(xp.swapaxes(given, -4, -3)))
        return counts / self._n_repeats(counts.dtype)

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

    @property
    @derived
    def auc(self) -> Float[AnyArray, " counts"]:
        """The area under the ROC curve of all held-out scores. Guessing gives 0.5.

        For more than two classes it is the mean of each class's area against the rest.
        """
        scores, inside, outside = self._against_the_rest()
        areas = area_under_curve(scores, inside[..., None, :, :], outside[..., None, :, :])
        has_area = (inside.sum(axis=-1) * outside.sum(axis=-1) > 0).astype(areas.dtype)
        has_area = has_area[..., None, :]
        mean = safe_divide((areas * has_area).sum(axis=-1), has_area.sum(axis=-1))
        return namespace(mean).where(has_area.any(axis=-1), mean, np.nan)

    def roc(self, n_components: int) -> dict[Any, RocCurve]:
        """The held-out ROC curve of each class against the rest, by label.

        A class of which no row was held out has none.
        """
        if is_traced(self, n_components) or self.y.ndim > 2:
            raise TypeError("roc takes one result that is not traced. Use auc under jit and vmap.")
        count = read_count(
            "n_components", n_components, 0, self.max_components, "as many as were tried"
        )
        scores, inside, outside = self._on_host()._against_the_rest()
        is_counted = inside[0] + outside[0] > 0
        classes = (part[:, is_counted] for part in (scores[count], inside, outside))
        return {
            label: roc_curve(*parts)
            for label, *parts in zip(self.classes_.labels, *classes, strict=True)
            if parts[1].any() and parts[2].any()
        }

    def to_frame(self, member: str = "class_error", backend: str = "pandas") -> Any:
        """`class_error`, `auc`, or a curve of `CVResult`, as a pandas or polars data frame."""
        if member == "auc":
            return self._frame({"auc": self.auc}, backend)
        if member != "class_error":
            return super().to_frame(member, backend)
        return self._frame(dict(zip(self.classes_.names, self.class_error.T, strict=True)), backend)

    def _overview(self) -> dict[str, AnyArray]:
        names = "error", "balanced_error", "loss_standard_error", "auc"
        return {name: getattr(self, name) for name in names}

    @property
    def _held_targets(self) -> Float[AnyArray, "slots counts h q"]:
        """The predicted indicators. A model with no component gives the class shares of all rows.

        Those of its training rows would lean away from whichever class the fold holds out, so
        that guessing would seem worse than it is, and any model better.
        """
        held_out, weight = self.held_out, self.sample_weight[..., None]
        xp, predictions = namespace(self.y), held_out.predictions
        shares = total(weight * self.y, -2) / total(weight, -2)
        guess = xp.where((held_out.y_mean != 0).any(axis=-2), shares, 0)  # 0 without centring.
        only_guesses = running_total(abs(held_out.slopes).sum(axis=-1), axis=-1) == 0
        only_guesses = held_out.of_slots(only_guesses, -2)[..., None, None]
        return xp.where(only_guesses, guess[..., None, None, None, :], predictions)

    def _against_the_rest(
        self,
    ) -> tuple[Float[AnyArray, "counts k m"], Float[AnyArray, "k m"], Float[AnyArray, "k m"]]:
        """Each class's held-out scores, and the rows' weights in the class and in the rest."""
        xp, inside = namespace(self.y), _end_to_end(self._held_members).mT
        weight = inside.sum(axis=-2, keepdims=True)
        scores = _end_to_end(xp.swapaxes(class_scores(self._held_targets), -4, -3)).mT
        return xp.where(weight[..., None, :, :] == 0, 0, scores), inside, weight - inside

    @property
    def _held_codes(self) -> Int[AnyArray, "slots h"]:
        return winning_class(self._of_held(self.y))

    @property
    def _held_members(self) -> Float[AnyArray, "slots h k"]:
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
    def _is_wrong(self) -> Float[AnyArray, "slots counts h"]:
        given = winning_class(self._held_targets)
        return self._spoil((given != self._held_codes[..., None, :])[..., None], given)[..., 0]

    def _spoil(self, flags: AnyArray, given: AnyArray) -> Float[AnyArray, "slots counts h k"]:
        """As floats, and NaN where bad input under a trace left a row without a class."""
        failed = (given == NO_CLASS)[..., None]
        return namespace(flags).where(failed, np.nan, flags.astype(self.y.dtype))

    @derived
    def _loss_and_error(self) -> tuple[Float[AnyArray, " counts"], Float[AnyArray, " counts"]]:
        shares = safe_divide(self._held_members, self._class_weight[..., None, None, :])
        wrong, size = matmul(self._is_wrong, shares), shares.sum(axis=-2, keepdims=True)
        wrong, size = (self.held_out.sum_by_fold(part, -3) for part in (wrong, size))
        class_error, held = total(wrong, -3, keepdims=True), total(size, -3, keepdims=True)
        mean = metrics.balanced_error_rate(class_error, held)[..., None]
        # A fold's mix of easy and hard classes does not move the balanced error, so take it out.
        totals = (wrong - size * (class_error - mean)).sum(axis=-1, keepdims=True)
        return mean[..., 0, :, 0], self._mean_and_error(totals, size.sum(axis=-1))[1][..., 0]

    @derived
    def _chance_error(self) -> Float[AnyArray, " counts"]:
        """The standard error of `loss`, were the classes given out at random in the same shares."""
        given = self.confusion.sum(axis=-2)
        share = given / given.sum(axis=-1, keepdims=True)
        # What each class's mean over its rows divides a variance by, in one repeat.
        parts = safe_divide(self._held_members, self._class_weight[..., None, None, :])
        per_row = (parts * parts).sum(axis=(-3, -2)) * self._n_repeats(share.dtype)
        n_classes = (per_row > 0).sum(axis=-1, keepdims=True, dtype=share.dtype)
        return safe_sqrt((share * (1 - share) * per_row[..., None, :]).sum(axis=-1)) / n_classes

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
            ("AUC", formatted(self.auc, ".3f")),
        ]
        if len(names) <= _MOST_CLASS_COLUMNS:
            per_class = zip(names, self.class_error.T, strict=True)
            columns += [(f"in {name}", formatted(error, ".3f")) for name, error in per_class]
        return Report(heading, columns)


def _end_to_end(values: Float[AnyArray, "... slots h k"]) -> Float[AnyArray, "... rows k"]:
    return values.reshape(*values.shape[:-3], -1, values.shape[-1])


class ClassSelection(Selection):
    """A component count chosen by balanced error, the evidence for it, and the classifier."""

    model: Classifier  # pyright: ignore[reportIncompatibleVariableOverride]
    """Refitted on all rows."""
    cv: ClassCVResult  # pyright: ignore[reportIncompatibleVariableOverride]
    """The cross-validation that the choice rests on."""
