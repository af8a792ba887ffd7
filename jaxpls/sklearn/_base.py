"""What all the estimators share: scikit-learn's conventions around a `PLSModel`."""

from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Float
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .._results.fitted import FittedBlock
from .._results.model import PLSModel


class ModelEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    model_: PLSModel

    @property
    def _n_features_out(self) -> int:
        return max(self.model_.n_components, 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @property
    def _finiteness(self) -> bool | str:
        return "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True

    @property
    def _columns(self) -> tuple[str, ...] | None:
        names = getattr(self, "feature_names_in_", None)
        return None if names is None else tuple(map(str, names))

    def _validate(self, *data: Any, **rules: Any) -> Any:
        try:
            return validate_data(self, *data, ensure_all_finite=self._finiteness, **rules)
        except ValueError as error:
            if not str(error).startswith("Input X contains NaN"):
                raise
            # scikit-learn's own advice is to look for another estimator.
            advice = 'To use the observed cells, fit PLS or PLSDA with missing="skip".'
            raise ValueError(f"Input X contains NaN.\n{advice}") from None

    def _read_training(self, X: Any, y: Any, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
        """X and numeric targets, with scikit-learn's checks and its record of the columns."""
        common = {"dtype": dtype, "ensure_all_finite": self._finiteness}
        separately = {**common, "ensure_min_samples": 2}, {**common, "ensure_2d": False}
        return self._validate(X, y, validate_separately=separately)

    def _read_rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._validate(X, reset=False)

    def _adopt(self, model: PLSModel, sample_weight: np.ndarray | None) -> PLSModel:
        """The model with the names of the training columns, and weights taken as counts."""
        model = replace(model, names=model.names._replace(x=self._columns))
        if sample_weight is None or (sample_weight % 1).any():
            return model
        return _with_row_count(model, float(sample_weight.sum()))


def read_array(name: str, data: Any, ensure_2d: bool = True) -> Float[np.ndarray, "n *k"]:
    rules: dict[str, Any] = {"dtype": np.float64, "ensure_2d": ensure_2d}
    return check_array(data, input_name=name, **rules)


def read_weight(sample_weight: Any) -> Float[np.ndarray, " n"] | None:
    return None if sample_weight is None else read_array("sample_weight", sample_weight, False)


def _with_row_count(model: PLSModel, count: float) -> PLSModel:
    """Correct the standard deviations for `count` rows, not for the rows that have a weight.

    Predictions stay as they are. Scores become those of repeated rows, as scikit-learn requires.
    """
    n, estimates = float(model.n_samples), model.estimates
    sd_factor = (count / (count - 1) * (n - 1) / n) ** 0.5
    scale_factor = sd_factor ** float(np.asarray(model.options.scale))
    spread_factor = sd_factor / scale_factor

    def correct(block: FittedBlock) -> FittedBlock:
        side = block.side._replace(score_sd=block.side.score_sd * spread_factor)
        return block._replace(
            scale=block.scale * scale_factor, spread=block.spread * spread_factor, side=side
        )

    corrected = estimates._replace(x=correct(estimates.x), y=correct(estimates.y))
    return replace(model, estimates=corrected)
