"""What all the estimators share: scikit-learn's conventions around a `PLSModel`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .._inputs.blocks import is_dict_of_tables
from .._inputs.checks import all_finite, require_same_rows
from .._inputs.tables import Table, column_names, index_of, is_labelled, read_table
from .._results.classifier import Classifier
from .._results.fitted import FittedBlock
from .._results.model import PLSModel

FLOAT64, EITHER_FLOAT = (np.float64,), (np.float64, np.float32)
_MISSING_ADVICE = 'To use the observed cells, fit PLS or PLSDA with missing="skip".'


class ModelEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    model_: PLSModel
    n_features_in_: int

    @property
    def _n_features_out(self) -> int:
        return max(self.model_.n_components, 1)

    @property
    def _allows_nan(self) -> bool:
        return False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = self._allows_nan
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. If `deep`, those of a method or selector too: `method__keep_x`."""
        return super().get_params(deep) | (self._inner_parameters() if deep else {})

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Methods and selectors are immutable, so `method__keep_x` makes anew."""
        inner = {name: params.pop(name) for name in list(params) if "__" in name}
        super().set_params(**params)
        known, changes = self._inner_parameters(), defaultdict(dict)
        for name, value in inner.items():
            owner, _, field = name.partition("__")
            if name not in known:
                own = ", ".join(each for each in known if each.startswith(owner))
                raise ValueError(
                    f"Invalid parameter {name!r}: {owner}={getattr(self, owner, None)!r} has "
                    f"{own or 'no numbers to set'}."
                )
            changes[owner][field] = value
        for owner, values in changes.items():
            setattr(self, owner, replace(getattr(self, owner), **values))
        return self

    def _inner_parameters(self) -> dict[str, Any]:
        owners = {name: getattr(self, name, None) for name in ("method", "selector")}
        return {
            f"{name}__{field.name}": getattr(owner, field.name)
            for name, owner in owners.items()
            if is_dataclass(owner) and not isinstance(owner, type)
            for field in fields(owner)
            if field.init
        }

    def _read_training(self, X: Any, y: Any, dtypes: Sequence[type]) -> Table:
        """X, of whose columns scikit-learn makes its record."""
        x = read_array("X", X, dtypes, min_rows=2)
        recorded: Any = X if x.columns else x.values
        validate_data(self, recorded, y, skip_check_array=True)
        return x

    def _read_targets(self, y: Any, x: Table, dtypes: Sequence[type]) -> Table:
        targets = read_array("y", y, dtypes, ensure_2d=False)
        if not self._allows_nan:
            _require_finite(targets)
        require_same_rows(x, targets)
        return targets

    def _read_rows(self, X: Any) -> Table:
        self._require_fitted()
        names = self.model_.names.x
        # scikit-learn refuses text names in another order, but does not see numeric ones.
        if column_names(X) != names and (names is None or hasattr(self, "feature_names_in_")):
            validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        x = read_array("X", X, EITHER_FLOAT, wanted=names)
        if (width := x.values.shape[1]) != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return x

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _call(self, function: Callable[..., Any], x: Table, *arguments: Any, **options: Any) -> Any:
        """jaxpls finds NaN in X without a pass of its own, but scikit-learn expects that word."""
        try:
            return function(x, *arguments, **options)
        except ValueError as error:
            if self._allows_nan or not np.isnan(x.values).any():
                raise
            cause, _, advice = str(error).partition("\n")
            message = f"Input X contains NaN. {cause}\n{advice and _MISSING_ADVICE}"
            raise ValueError(message.strip()) from None


class Regressor(RegressorMixin):
    model_: PLSModel

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2, averaged over the targets. Indexes must agree, and y's columns go by name."""
        check_is_fitted(self)  # pyright: ignore[reportArgumentType]
        require_same_index(X, y=y, sample_weight=sample_weight)
        y = read_array("y", y, FLOAT64, ensure_2d=False, wanted=self.model_.names.y).values
        return float(super().score(X, y, sample_weight))


def require_same_index(X: Any, **others: Any) -> None:
    for name, other in others.items():
        if (rows := index_of(X)) is not None and (index := index_of(other)) is not None:
            require_same_rows(Table("X", rows, index=rows), Table(name, index, index=index))


def read_array(
    name: str,
    data: Any,
    dtypes: Sequence[type] = FLOAT64,
    *,
    ensure_2d: bool = True,
    min_rows: int = 1,
    wanted: tuple[str, ...] | None = None,
) -> Table:
    """Data frames are read as everywhere in jaxpls. Other input gets scikit-learn's checks."""
    if is_dict_of_tables(data):
        raise TypeError(f"An estimator takes {name} as one table. Join them, and pass blocks=.")
    table = read_table(name, data, wanted) if is_labelled(data) else Table(name, data)
    values = table.values
    if type(values) is np.ndarray and values.dtype in dtypes:
        has_shape = values.ndim == 2 or (values.ndim == 1 and not ensure_2d)
        if has_shape and values.size and len(values) >= min_rows:
            return table  # The checks would change nothing, and take as long as a small fit.
    rules: dict[str, Any] = {"dtype": list(dtypes), "ensure_all_finite": False}
    rules |= {"ensure_2d": ensure_2d, "ensure_min_samples": min_rows, "input_name": name}
    return table._replace(values=check_array(values, **rules))


def read_weight(sample_weight: Any, x: Table) -> Float[np.ndarray, " n"] | None:
    if sample_weight is None:
        return None
    weight = read_array("sample_weight", sample_weight, ensure_2d=False)
    require_same_rows(x, weight)
    return np.asarray(weight.values)


def _require_finite(table: Table) -> None:
    """In scikit-learn's words."""
    if not all_finite(table.values):
        check_array(table.values, ensure_2d=False, input_name=table.name)


def weights_as_counts(model: PLSModel, sample_weight: np.ndarray | None) -> PLSModel:
    """Correct the standard deviations, so that whole-number weights act as repeated rows.

    Predictions stay as they are. Scores become those of repeated rows, as scikit-learn requires.
    """
    sd_factor, scale_factor = _count_factors(model, sample_weight)
    if sd_factor == 1:
        return model
    spread_factor, estimates = sd_factor / scale_factor, model.estimates

    def correct(block: FittedBlock) -> FittedBlock:
        side = block.side._replace(score_sd=block.side.score_sd * spread_factor)
        return block._replace(
            scale=block.scale * scale_factor, spread=block.spread * spread_factor, side=side
        )

    corrected = estimates._replace(x=correct(estimates.x), y=correct(estimates.y))
    return replace(model, estimates=corrected)


def class_weights_as_counts(classifier: Classifier, sample_weight: np.ndarray | None) -> Classifier:
    """The same, with the limits in the new units."""
    sd_factor, scale_factor = _count_factors(classifier.model, sample_weight)
    assert classifier.t2_limit is not None and classifier.spe_limit is not None
    return replace(
        classifier,
        model=weights_as_counts(classifier.model, sample_weight),
        t2_limit=np.asarray(classifier.t2_limit / sd_factor**2),
        spe_limit=np.asarray(classifier.spe_limit / scale_factor**2),
    )


def _count_factors(model: PLSModel, sample_weight: np.ndarray | None) -> tuple[float, float]:
    """For the standard deviations and the scales, from rows with a weight to rows counted by it."""
    # Kernel and local models keep rows in the units that they were fitted in.
    if sample_weight is None or (sample_weight % 1).any() or not model.is_linear:
        return 1, 1
    n, count = float(model.n_samples), float(sample_weight.sum())
    sd_factor = (count / (count - 1) * (n - 1) / n) ** 0.5
    return sd_factor, sd_factor ** float(np.asarray(model.options.scale))
