"""Stand-ins for the estimators of `sklearn.cross_decomposition`."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from sklearn.base import MultiOutputMixin

import jaxpls

from .._backend.arrays import safe_divide
from .._inputs.checks import read_count
from .._results.rows import preprocess, restore
from ._base import (
    FLOAT64,
    ModelEstimator,
    Regressor,
    read_array,
    read_weight,
    require_same_index,
    weights_as_counts,
)

# Enough to break the ties between perfect correlations, and too little to change anything else.
_VANISHING_RIDGE = 1e-9


class _TwoBlocks(ModelEstimator):
    """Finds scores for X and for y."""

    n_components: int
    scale: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit in float64 on X (n x p) and y (n, or n x q), with a weight for each row if given."""
        x = self._read_training(X, y, FLOAT64)
        y, weight = self._read_targets(y, x, FLOAT64), read_weight(sample_weight, x)
        (n, p), q = x.values.shape, y.values[0].size
        count = read_count("n_components", self.n_components, 1)
        method = self._method(n if weight is None else int(np.count_nonzero(weight)), p, q)
        if count > (most := method.most_components(n, p, q)):
            # Code written for scikit-learn may match on this wording.
            raise ValueError(
                f"`n_components` upper bound is {most}. Got {count} instead. Reduce `n_components`."
            )
        options = {"method": method, "scale": self.scale, "sample_weight": weight}
        self.model_ = weights_as_counts(self._call(jaxpls.fit, x, y, count, **options), weight)
        self._publish(np.asarray(x.values), y.values.reshape(n, q))
        return self

    def transform(self, X: Any, y: Any = None) -> Any:
        """The X scores, n x n_components. Given `y`, the pair of X scores and y scores."""
        return self._scores(X, y)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Fit, and return the pair of X scores and y scores."""
        return self.fit(X, y, sample_weight).transform(X, y)

    def _method(self, n: int, p: int, q: int) -> jaxpls.Method:
        raise NotImplementedError

    def _publish(self, X: Float[np.ndarray, "n p"], Y: Float[np.ndarray, "n q"]) -> None:
        model = self.model_
        self.x_weights_, self.y_weights_ = np.array(model.x_weights), np.array(model.y_weights)
        # Private in scikit-learn, but the only way there to the means and scales, so widely read.
        self._x_mean, self._x_std = model.x_mean, model.x_scale
        self._y_mean, self._y_std = model.y_mean, model.y_scale

    def _scores(self, X: Any, y: Any) -> Any:
        x = self._read_rows(X)
        scores = self._call(self.model_.transform, x)
        if y is None:
            return scores
        require_same_index(x, y=y)
        y = read_array("y", y, ensure_2d=False, wanted=self.model_.names.y).values
        return scores, self.model_.transform_y(y.reshape(len(y), -1))


class _Deflating(Regressor, MultiOutputMixin, _TwoBlocks):
    """Deflates the blocks, and so also has loadings and coefficients."""

    def __init__(
        self,
        n_components: int = 2,
        *,
        scale: bool = True,
        max_iter: int = 500,
        tol: float = 1e-6,
        copy: bool = True,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.copy = copy

    def predict(self, X: Any, copy: bool = True) -> np.ndarray:
        """Predict y: n values if it was fitted on a vector, otherwise n x q."""
        x = self._read_rows(X)
        return self._call(self.model_.predict, x)

    def transform(self, X: Any, y: Any = None, copy: bool = True) -> Any:
        """The X scores, n x n_components. Given `y`, the pair of X scores and y scores."""
        return self._scores(X, y)

    def inverse_transform(self, X: Any, y: Any = None) -> Any:
        """The rows that the X scores describe. Given y scores too, the pair of X and y."""
        self._require_fitted()
        rows = self.model_.inverse_transform(read_array("X", X).values)
        if y is None:
            return rows
        y_scores = read_array("y", y).values
        return rows, restore(self.model_.estimates.y, y_scores @ self.y_loadings_.T)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags

    def _publish(self, X: Float[np.ndarray, "n p"], Y: Float[np.ndarray, "n q"]) -> None:
        super()._publish(X, Y)
        model = self.model_
        self.x_loadings_, self.y_loadings_ = np.array(model.x_loadings), np.array(model.y_loadings)
        self.x_rotations_ = np.array(model.x_rotations)
        self.y_rotations_ = np.array(model.y_rotations)
        self.coef_, self.intercept_ = np.atleast_2d(model.coef.T), np.atleast_1d(model.intercept)
        self.n_iter_ = [1] * int(model.n_effective)
        self._x_scores, self._y_scores = model.transform(X), model.transform_y(Y)
        y_is_spent = not model.estimates.y.spread.any() or model.r2y[-1] > 1 - 1e-12
        if y_is_spent and model.n_effective < model.n_components:
            warnings.warn(
                f"y residual is constant at iteration {model.n_effective}: "
                "nothing is left to explain, so the remaining components are zero.",
                stacklevel=3,
            )


class PLSRegression(_Deflating):
    """PLS1 and PLS2, in place of `sklearn.cross_decomposition.PLSRegression`.

    Args:
        n_components: How many components to find.
        scale: Whether to scale X and y to unit variance.
        max_iter: Unused, like `tol`: the weights are always found to full precision.
        copy: Unused: the caller's arrays are never changed.

    Attributes:
        model_: The `jaxpls.PLSModel`.
        coef_: q x p, in original units.
        intercept_: The true intercept, so that `X @ coef_.T + intercept_` is `predict(X)`.
            scikit-learn's is the mean of y. Every other attribute is as in scikit-learn.
    """

    def _method(self, n: int, p: int, q: int) -> jaxpls.Method:
        return jaxpls.Regression()

    def _publish(self, X: Float[np.ndarray, "n p"], Y: Float[np.ndarray, "n q"]) -> None:
        super()._publish(X, Y)
        # These y scores project y as deflated by the earlier X scores, unlike those of `transform`.
        overlap = self.y_loadings_.T @ self.y_weights_
        projected = preprocess(self.model_.estimates.y, Y) @ self.y_weights_
        deflated = projected - self._x_scores @ np.triu(overlap, 1)
        self.x_scores_ = self._x_scores
        self.y_scores_ = self._y_scores = safe_divide(deflated, np.diagonal(overlap))


class PLSCanonical(_Deflating):
    """Wold's two-block mode A, in place of `sklearn.cross_decomposition.PLSCanonical`.

    See `PLSRegression` for the parameters and attributes. Both values of `algorithm`, "nipals" and
    "svd", give the same result.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        scale: bool = True,
        algorithm: str = "nipals",
        max_iter: int = 500,
        tol: float = 1e-6,
        copy: bool = True,
    ) -> None:
        super().__init__(n_components, scale=scale, max_iter=max_iter, tol=tol, copy=copy)
        self.algorithm = algorithm

    def _method(self, n: int, p: int, q: int) -> jaxpls.Method:
        if self.algorithm not in ("nipals", "svd"):
            raise ValueError(f"algorithm must be 'nipals' or 'svd', not {self.algorithm!r}.")
        return jaxpls.Canonical()


class CCA(_Deflating):
    """Canonical correlation analysis, in place of `sklearn.cross_decomposition.CCA`.

    See `PLSRegression` for the parameters and attributes. With too few rows for the columns, where
    `jaxpls.CCA()` refuses, it warns and gives the limit of a vanishing ridge.
    """

    def _method(self, n: int, p: int, q: int) -> jaxpls.Method:
        if not (objection := jaxpls.CCA().objection(n, p, q, self.n_components)):
            return jaxpls.CCA()
        advice = "For a ridge, use jaxpls.sklearn.PLS(method=jaxpls.CCA(ridge=...))."
        warnings.warn(f"{objection} {advice}", stacklevel=3)
        return jaxpls.CCA(ridge=_VANISHING_RIDGE)


class PLSSVD(_TwoBlocks):
    """One decomposition of X'y, in place of `sklearn.cross_decomposition.PLSSVD`.

    See `PLSRegression` for the parameters. It has `x_weights_`, `y_weights_` and `model_`.
    """

    def __init__(self, n_components: int = 2, *, scale: bool = True, copy: bool = True) -> None:
        self.n_components = n_components
        self.scale = scale
        self.copy = copy

    def _method(self, n: int, p: int, q: int) -> jaxpls.Method:
        return jaxpls.SVD()
