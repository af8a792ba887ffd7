"""Estimators that choose their own component count by cross-validation."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

import jaxpls

from .._inputs.checks import read_count
from .._inputs.schemes import read_labels
from ._base import (
    EITHER_FLOAT,
    ModelEstimator,
    Regressor,
    class_weights_as_counts,
    read_weight,
    require_same_index,
    weights_as_counts,
)

_OPTIONS = [
    "method",
    "center",
    "scale",
    "scale_y",
    "feature_weight",
    "steps",
    "blocks",
    "block_weight",
    "missing",
    "backend",
]


class _SelfTuning(ModelEstimator):
    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        method: jaxpls.Method | None = None,
        max_components: int | None = None,
        cv: Any = 5,
        n_repeats: int | None = None,
        rule: str = "1se",
        random_state: Any = 0,
        center: bool = True,
        scale: float = True,
        scale_y: float | None = None,
        feature_weight: Any = None,
        steps: Any = None,
        blocks: Any = None,
        block_weight: Any = None,
        missing: Literal["error", "skip"] = "error",
        backend: Literal["auto", "numpy", "jax"] = "auto",
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.max_components = max_components
        self.cv = cv
        self.n_repeats = n_repeats
        self.rule = rule
        self.random_state = random_state
        self.center = center
        self.scale = scale
        self.scale_y = scale_y
        self.feature_weight = feature_weight
        self.steps = steps
        self.blocks = blocks
        self.block_weight = block_weight
        self.missing = missing
        self.backend = backend

    def transform(self, X: Any) -> np.ndarray:
        """The X scores. With no components it is one column of zeros, so that a pipeline runs."""
        x = self._read_rows(X)
        scores = self._call(self.model_.transform, x)
        return scores if self.n_components_ else np.zeros((len(scores), 1), scores.dtype)

    @property
    def _allows_nan(self) -> bool:
        return self.missing == "skip"

    @property
    def n_components_(self) -> int:
        """The count that was chosen or given."""
        return self.model_.n_components

    def _given_count(self) -> int | None:
        if not isinstance(self.n_components, str):
            return read_count("n_components", self.n_components, 0)
        if self.n_components != "auto":
            raise ValueError(f'n_components must be "auto" or a count, not {self.n_components!r}.')
        return None

    def _options(self, sample_weight: np.ndarray | None) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in _OPTIONS} | {"sample_weight": sample_weight}
        return {name: value for name, value in given.items() if value is not None}

    def _folds(self, groups: Any) -> dict[str, Any]:
        repeats = {} if self.n_repeats is None else {"n_repeats": self.n_repeats}
        return {"cv": self.cv, "groups": groups, "random_state": self.random_state, **repeats}


class PLS(Regressor, MultiOutputMixin, _SelfTuning):
    """A PLS regressor and transformer that chooses its component count.

    Args:
        n_components: "auto", or a count, which skips the cross-validation.
        method: A member of the PLS family. None is `jaxpls.Regression()`. A grid search reaches
            its numbers as `method__keep_x` and the like.
        max_components: With `cv`, `n_repeats`, `rule` and `random_state`, as in
            `jaxpls.select_n_components`.
        center: With `scale`, `scale_y`, `feature_weight`, `steps`, `blocks`, `block_weight`,
            `missing` and `backend`, as in `jaxpls.Options`.

    Attributes:
        model_: The `jaxpls.PLSModel`.
        n_components_: The count that was chosen or given. It may be 0.
        selection_: The `jaxpls.Selection` with its error curves, or None for a given count.
        coef_: q x p, or p for one target, so that `X @ coef_.T + intercept_` is `predict(X)`.
            With `steps`, it applies to `model_.preprocess(X)`. Kernel and local models have none.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit on X (n x p) and y (n, or n x q). Cross-validation never splits `groups`."""
        x = self._read_training(X, y, EITHER_FLOAT)
        y, weight = self._read_targets(y, x, EITHER_FLOAT), read_weight(sample_weight, x)
        require_same_index(x, groups=groups)
        options = self._options(weight)
        if (count := self._given_count()) is None:
            options |= self._folds(groups) | {"rule": self.rule}
            selection = self._call(jaxpls.select_n_components, x, y, self.max_components, **options)
            self.model_ = weights_as_counts(selection.model, weight)
            self.selection_ = replace(selection, model=self.model_)
        else:
            self.model_ = weights_as_counts(self._call(jaxpls.fit, x, y, count, **options), weight)
            self.selection_ = None
        return self

    @property
    def coef_(self) -> np.ndarray:
        return np.asarray(self._linear_model.coef).T

    @property
    def intercept_(self) -> Any:
        return self._linear_model.intercept

    @property
    def _linear_model(self) -> jaxpls.PLSModel:
        if not self.model_.is_linear:
            raise AttributeError(
                f"A {type(self.model_.method).__name__} model has no coefficients."
            )
        return self.model_

    def predict(self, X: Any) -> np.ndarray:
        """Predict y: n values if it was fitted on a vector, otherwise n x q."""
        x = self._read_rows(X)
        return self._call(self.model_.predict, x)


class PLSDA(ClassifierMixin, _SelfTuning):
    """A PLS-DA classifier and transformer that chooses its component count by balanced error.

    Takes the parameters of `PLS`, and `balanced`, as `jaxpls.select_classifier` reads them. With a
    given count the folds are still used, to fit the probabilities.

    Attributes:
        classifier_: The `jaxpls.Classifier`.
        model_: Its `jaxpls.PLSModel`.
        classes_: The labels in sorted order.
        n_components_: The count that was chosen or given. It may be 0.
        selection_: The `jaxpls.ClassSelection` with its error curves, or None for a given count.
    """

    # scikit-learn finds the parameters in this signature, so it has to list them all.
    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        method: jaxpls.Method | None = None,
        balanced: bool = False,
        max_components: int | None = None,
        cv: Any = 5,
        n_repeats: int | None = None,
        rule: str = "1se",
        random_state: Any = 0,
        center: bool = True,
        scale: float = True,
        scale_y: float | None = None,
        feature_weight: Any = None,
        steps: Any = None,
        blocks: Any = None,
        block_weight: Any = None,
        missing: Literal["error", "skip"] = "error",
        backend: Literal["auto", "numpy", "jax"] = "auto",
    ) -> None:
        super().__init__(
            n_components,
            method=method,
            max_components=max_components,
            cv=cv,
            n_repeats=n_repeats,
            rule=rule,
            random_state=random_state,
            center=center,
            scale=scale,
            scale_y=scale_y,
            feature_weight=feature_weight,
            steps=steps,
            blocks=blocks,
            block_weight=block_weight,
            missing=missing,
            backend=backend,
        )
        self.balanced = balanced

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit on X (n x p) and n labels. Cross-validation never splits `groups`."""
        x = self._read_training(X, y, EITHER_FLOAT)
        labels = column_or_1d(y, warn=True)
        read_labels("y", y, x)  # It checks the index, and names the row of a missing label.
        check_classification_targets(labels)
        weight = read_weight(sample_weight, x)
        options = self._options(weight) | self._folds(groups)
        options["balanced"] = self.balanced
        if (count := self._given_count()) is None:
            options["rule"] = self.rule
            selection = self._call(
                jaxpls.select_classifier, x, labels, self.max_components, **options
            )
            classifier = selection.model
        else:
            selection = None
            classifier = self._call(jaxpls.fit_classifier, x, labels, count, **options)
        self.classifier_ = class_weights_as_counts(classifier, weight)
        self.model_, self.classes_ = self.classifier_.model, classifier.classes
        self.selection_ = selection and replace(selection, model=self.classifier_)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row."""
        x = self._read_rows(X)
        return self._call(self.classifier_.predict, x)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, n x k."""
        x = self._read_rows(X)
        return self._call(self.classifier_.predict_proba, x)

    def decision_function(self, X: Any) -> np.ndarray:
        """The class scores, n x k. For two classes, how far the second's exceeds the first's."""
        x = self._read_rows(X)
        scores = self._call(self.classifier_.class_scores, x)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that get their own label. Indexes must agree."""
        require_same_index(X, y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))
