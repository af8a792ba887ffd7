"""The fitted classifier."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Shaped

from .._backend.arrays import AnyArray, is_traced, namespace, safe_divide
from .._inputs.coding import NO_CLASS, Classes, class_scores, winning_class
from .._inputs.placement import Mode, mode_of
from .._inputs.tables import read_table
from .display import Report, Reportable, formatted
from .model import PLSModel
from .monitor import Monitor
from .probabilities import probabilities

_MOST_CONFUSION_COLUMNS = 8


class _NearestClass:
    """The default of `unknown`, for which None is a label like any other."""

    def __repr__(self) -> str:
        return "<the nearest class>"


_NEAREST_CLASS = _NearestClass()


class Classifier(Reportable, eqx.Module):
    """A fitted PLS-DA model: an immutable pytree. A row goes to the class with the highest score.

    The methods take `X` and the keywords of `PLSModel.predict`.
    """

    model: PLSModel
    """The regression on the class indicators, with its scores, loadings and diagnostics."""
    sharpness: Float[AnyArray, ""]
    """What scores are multiplied by before the softmax. It is fitted on held-out scores."""
    confusion: Float[AnyArray, "k k"]
    """Held-out rows of each true class (down) that went to each class (across), per repeat."""
    classes_: Classes = eqx.field(static=True)
    t2_limit: Float[AnyArray, ""] | None = None
    """A row of any class has a T2 under this. None in files of format version 1."""
    spe_limit: Float[AnyArray, ""] | None = None
    """The same for SPE."""

    __repr__ = Reportable.__repr__
    __hash__ = object.__hash__  # For `jax.jit(classifier.predict)`.

    @property
    def classes(self) -> Shaped[np.ndarray, " k"]:
        """The labels in sorted order, which is the order of every class axis."""
        return self.classes_.array

    @property
    def vip(self) -> Float[AnyArray, " p"]:
        """Each feature's importance in the projection."""
        return self.model.vip

    def transform(self, X: Any, **keywords: Any) -> Any:
        """The X scores: n x A."""
        return self.model.transform(X, **keywords)

    def belongs(self, X: Any, *, missing: str | None = None) -> Any:
        """Whether each row is like those of the classes: within the limits for T2 and SPE."""
        if self.t2_limit is None or self.spe_limit is None:
            raise ValueError(
                "This classifier has no limits for T2 and SPE, as after loading format version 1 "
                "or choosing its component count under a trace. fit_classifier gives them."
            )
        unused = np.array(np.nan)  # The intervals and their confidence.
        monitor = Monitor(self.model, self.t2_limit, self.spe_limit, unused, unused, "held_out")
        return ~monitor.check(X, missing=missing).flagged

    def predict(self, X: Any, *, unknown: Any = _NEAREST_CLASS, **keywords: Any) -> Any:
        """The label of each row, as a NumPy array. Numeric labels can also be traced.

        With `unknown`, rows that belong to no class get that label, and not the nearest class's.
        """
        index, labels = read_table("index", self.predict_index(X, **keywords)).values, self.classes
        if unknown is not _NEAREST_CLASS:
            belongs = read_table("belongs", self.belongs(X, missing=keywords.get("missing"))).values
            index = namespace(index, belongs).where(belongs, index, len(labels))
            labels = _with_label(labels, unknown)
        if not is_traced(index):
            return labels[np.asarray(index)]
        if labels.dtype.kind not in "biuf":
            raise TypeError(
                f"JAX cannot trace labels such as {labels.tolist()[-1]!r}. "
                "Use predict_index, and look the result up in `classes` afterwards."
            )
        return jnp.take(labels, jnp.where(index == NO_CLASS, len(labels), index), mode="fill")

    def predict_index(self, X: Any, **keywords: Any) -> Any:
        """The position in `classes` of each row's label. Under a trace, a bad row gives -1."""
        return self._on_targets(winning_class, X, keywords)

    def class_scores(self, X: Any, **keywords: Any) -> Any:
        """The predicted indicator of each class, n x k. These may fall outside 0 to 1."""
        return self._on_targets(class_scores, X, keywords)

    def predict_proba(self, X: Any, **keywords: Any) -> Any:
        """The probability of each class, n x k."""
        if keywords.get("n_components") is not None:
            raise ValueError(
                "Probabilities are fitted for the model's own component count. "
                "For another, call fit_classifier with that count."
            )

        def chances(targets: AnyArray) -> AnyArray:
            # In a stack of classifiers, each has its own sharpness.
            per_member = (..., *[None] * (targets.ndim - self.sharpness.ndim))
            sharpness = self.sharpness[per_member].astype(targets.dtype)
            return probabilities(class_scores(targets), sharpness)

        return self._on_targets(chances, X, keywords)

    def _on_targets(
        self, function: Callable[[AnyArray], AnyArray], X: Any, keywords: dict[str, Any]
    ) -> Any:
        table = read_table("the predictions", self.model.predict(X, **keywords))
        with (Mode.TENSOR if mode_of((table,)) is Mode.TENSOR else Mode.TRACED).computing():
            result = function(table.values[..., None] if self.model.y_is_vector else table.values)
            if isinstance(table.values, np.ndarray) and not is_traced(result):
                result = np.array(result)
            return table.export(result) if table.export else result

    def _report(self) -> Report:
        model, names = self.model, self.classes_.names
        heading = (
            f"Classifier: {type(model.method).__name__}, {len(model.x_names)} features, "
            f"{len(names)} classes, {model.n_components} component(s)"
        )
        if not isinstance(self.confusion, AnyArray) or is_traced(self) or self.confusion.ndim > 2:
            return Report(f"{heading}; {'traced' if is_traced(self) else 'a stack'}")
        confusion = np.asarray(self.confusion)
        rows = confusion.sum(axis=1)
        error = 1 - safe_divide(np.diagonal(confusion), rows)
        columns = [("class", names), ("rows", formatted(rows, ".1f"))]
        if len(names) <= _MOST_CONFUSION_COLUMNS:
            given = zip(names, confusion.T, strict=True)
            columns += [(f"as {name}", formatted(counts, ".1f")) for name, counts in given]
        columns.append(("error", formatted(np.where(rows > 0, error, np.nan), ".3f")))
        note = f"Held out, the balanced error is {error[rows > 0].mean():.3f}."
        if abs(confusion - confusion.round()).max() > 0.05:
            note += " Rows count by their weight, in one repeat."
        return Report(heading, columns, [note, *model._report().notes])


def _with_label(classes: Shaped[np.ndarray, " k"], label: Any) -> Shaped[np.ndarray, " k+1"]:
    """`classes` and one more. NumPy alone would turn numbers into text to match."""
    if np.ndim(label):
        raise TypeError(f"unknown must be one label, not {label!r}.")
    extra = np.array([label])
    kinds = {classes.dtype.kind, extra.dtype.kind}
    if len(kinds) == 1 or kinds <= set("iuf") or kinds <= set("UT"):
        return np.concatenate([classes, extra])
    return np.array([*classes, label], object)
