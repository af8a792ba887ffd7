"""Estimators that choose their own component count by cross-validation."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets

import jaxpls

from .._inputs.checks import read_count
from .._inputs.options import read_feature_weight
from .._inputs.tables import Table
from ._base import ModelEstimator, read_weight

_FLOAT_TYPES = [np.float64, np.float32]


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
        self.missing = missing
        self.backend = backend

    def transform(self, X: Any) -> np.ndarray:
        """The X scores. With no components it is one column of zeros, so that a pipeline runs."""
        X = self._read_rows(X)
        scores = self.model_.transform(X)
        return scores if self.n_components_ else np.zeros((len(X), 1), scores.dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "skip"
        return tags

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

    def _options(self, X: np.ndarray, sample_weight: np.ndarray | None) -> dict[str, Any]:
        # X has lost its column names by now, and a series of feature weights is matched on them.
        x = Table("X", X, self._columns)
        feature_weight = read_feature_weight(self.feature_weight, x, np.dtype(np.float64))
        given = self.get_params(deep=False)
        given.update(sample_weight=sample_weight, feature_weight=feature_weight)
        return {
            name: given[name]
            for name in jaxpls.Options.__annotations__
            if given.get(name) is not None
        }

    def _folds(self, groups: Any) -> dict[str, Any]:
        repeats = {} if self.n_repeats is None else {"n_repeats": self.n_repeats}
        return {"cv": self.cv, "groups": groups, "random_state": self.random_state, **repeats}


class PLS(RegressorMixin, MultiOutputMixin, _SelfTuning):
    """A PLS regressor and transformer that chooses its component count.

    Args:
        n_components: "auto", or a count, which skips the cross-validation.
        method: A member of the PLS family. None is `jaxpls.Regression()`.
        max_components: With `cv`, `n_repeats`, `rule` and `random_state`, as in
            `jaxpls.select_n_components`.
        center: With `scale`, `scale_y`, `feature_weight`, `missing` and `backend`, as in
            `jaxpls.Options`.

    Attributes:
        model_: The `jaxpls.PLSModel`.
        n_components_: The count that was chosen or given. It may be 0.
        selection_: The `jaxpls.Selection` with its error curves, or None for a given count.
        coef_: q x p, or p for one target, so that `X @ coef_.T + intercept_` is `predict(X)`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit on X (n x p) and y (n, or n x q). Cross-validation never splits `groups`."""
        X, y = self._read_training(X, y, _FLOAT_TYPES)
        weight = read_weight(sample_weight)
        options = self._options(X, weight)
        if (count := self._given_count()) is None:
            options |= self._folds(groups) | {"rule": self.rule}
            selection = jaxpls.select_n_components(X, y, self.max_components, **options)
            self.model_ = self._adopt(selection.model, weight)
            self.selection_ = replace(selection, model=self.model_)
        else:
            self.model_ = self._adopt(jaxpls.fit(X, y, count, **options), weight)
            self.selection_ = None
        self.coef_, self.intercept_ = self.model_.coef.T, self.model_.intercept
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict y: n values if it was fitted on a vector, otherwise n x q."""
        X = self._read_rows(X)
        return self.model_.predict(X)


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
            missing=missing,
            backend=backend,
        )
        self.balanced = balanced

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit on X (n x p) and n labels. Cross-validation never splits `groups`."""
        X, y = self._validate(X, y, dtype=_FLOAT_TYPES, ensure_min_samples=2)
        check_classification_targets(y)
        weight = read_weight(sample_weight)
        options = self._options(X, weight) | self._folds(groups)
        options["balanced"] = self.balanced
        if (count := self._given_count()) is None:
            options["rule"] = self.rule
            selection = jaxpls.select_classifier(X, y, self.max_components, **options)
            classifier = selection.model
        else:
            selection = None
            classifier = jaxpls.fit_classifier(X, y, count, **options)
        self.model_, self.classes_ = self._adopt(classifier.model, weight), classifier.classes
        self.classifier_ = replace(classifier, model=self.model_)
        self.selection_ = selection and replace(selection, model=self.classifier_)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row."""
        X = self._read_rows(X)
        return self.classifier_.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, n x k."""
        X = self._read_rows(X)
        return self.classifier_.predict_proba(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """The class scores, n x k. For two classes, how far the second's exceeds the first's."""
        X = self._read_rows(X)
        scores = self.classifier_.class_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores
