"""Variable selection as a step of a pipeline."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin

import jaxpls

from .._inputs.checks import require_finite
from .._inputs.classes import holds_classes
from .._results.classifier import Classifier
from ..selectors import Elimination, Selector
from ._base import EITHER_FLOAT, ModelEstimator, read_weight, require_same_index


class PLSSelector(SelectorMixin, ModelEstimator):
    """Keeps the columns that `jaxpls.select_features` chooses.

    Put any pretreatment before it in the pipeline. Text or categories in y are class labels, and so
    are numbers if `balanced` is True.

    Args:
        selector: One of `jaxpls.selectors`. None is `Elimination()`.
        max_components: With the others, as in `jaxpls.select_features`.
        outer_cv: None by default, as cross-validating the pipeline repeats the whole search.

    Attributes:
        support_: Whether each column of X is kept.
        selection_: The `jaxpls.FeatureSelection`.
        model_: The `jaxpls.PLSModel` of the kept columns.
    """

    def __init__(
        self,
        selector: Selector | None = None,
        *,
        max_components: int | None = None,
        cv: Any = 5,
        n_repeats: int = 1,
        outer_cv: Any = None,
        random_state: Any = 0,
        balanced: bool = False,
        method: jaxpls.Method | None = None,
        center: bool = True,
        scale: float = True,
        scale_y: float | None = None,
        missing: Literal["error", "skip"] = "error",
        backend: Literal["auto", "numpy", "jax"] = "auto",
    ) -> None:
        self.selector = selector
        self.max_components = max_components
        self.cv = cv
        self.n_repeats = n_repeats
        self.outer_cv = outer_cv
        self.random_state = random_state
        self.balanced = balanced
        self.method = method
        self.center = center
        self.scale = scale
        self.scale_y = scale_y
        self.missing = missing
        self.backend = backend

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose columns of X (n x p). Cross-validation never splits `groups`."""
        x = self._read_training(X, y, EITHER_FLOAT)
        y = y if self.balanced or holds_classes(y) else self._read_targets(y, x, EITHER_FLOAT)
        require_same_index(x, groups=groups)
        options = self.get_params(deep=False) | {
            "selector": Elimination() if self.selector is None else self.selector,
            "method": jaxpls.Regression() if self.method is None else self.method,
            "sample_weight": read_weight(sample_weight, x),
        }
        self.selection_ = self._call(jaxpls.select_features, x, y, groups=groups, **options)
        model, self.support_ = self.selection_.model, self.selection_.mask
        self.model_ = model.model if isinstance(model, Classifier) else model
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The kept columns. Those of a data frame are matched by name."""
        x = self._read_rows(X)
        if not self._allows_nan:
            self._call(require_finite, x)
        return np.asarray(x.values)[:, self.support_]

    def _get_support_mask(self) -> Any:
        self._require_fitted()
        return self.support_

    @property
    def _allows_nan(self) -> bool:
        return self.missing == "skip"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
