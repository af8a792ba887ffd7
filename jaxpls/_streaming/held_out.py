"""Held-out errors from the moments of the held-out rows."""

from collections.abc import Sequence
from typing import NoReturn, Self

import numpy as np
from jaxtyping import Float

from .._boundary.cv_result import CVResult
from .._boundary.display import Report
from .._methods.method import Method
from .._model.fitted import Estimates, FittedBlock
from .._resampling.held_out import HeldOut
from ..kernels._arithmetic import AnyArray, running_total, safe_divide, safe_sqrt
from .moments import Moments
from .scatter import BlockScatter, Scatter

_NO_ROWS = "Cross-validation from moments keeps no rows, so it has no held-out predictions."


def summarise_fold(method: Method, model: Estimates, held: Scatter) -> HeldOut:
    """What `summarise_held_out` keeps of a fold, less the scores of single rows."""
    no_scores = np.zeros((len(model.slopes), 0))
    summary = HeldOut(no_scores, model.slopes, model.y.mean, _press(model, held), model.converged)
    if not method.symmetric:
        return summary
    return summary._replace(paired_scores=_stand_in_scores(method, model, held))


def _press(model: Estimates, held: Scatter) -> Float[np.ndarray, "counts q"]:
    """The scatter of the errors about their mean, plus what that mean adds."""
    directions, slopes = model.directions, model.slopes
    score_products = directions.T @ held.x.products @ directions
    with_y = (held.cross @ directions).T
    # Held-out scores are not orthogonal: each component also meets those before it.
    with_earlier = np.tril(score_products, -1) @ slopes
    gains = slopes * (2 * (with_y - with_earlier) - np.diagonal(score_products)[:, None] * slopes)
    scatter = np.diagonal(held.y.products) - running_total(gains, axis=0)

    mean_scores = _centred_mean(held.x, model.x) @ directions
    bias = _centred_mean(held.y, model.y) - running_total(mean_scores[:, None] * slopes, axis=0)
    return np.maximum(scatter, 0) + held.weight * bias**2


def _stand_in_scores(method: Method, model: Estimates, held: Scatter) -> Float[np.ndarray, "a 2 2"]:
    """Two pairs of X and Y scores with the mean squares and mean product of the held-out ones."""
    x = method.present_x(model.x.side).rotations * model.x.gain[:, None]
    y = model.y.side.rotations * model.y.gain[:, None]
    x_mean, y_mean = _centred_mean(held.x, model.x) @ x, _centred_mean(held.y, model.y) @ y

    def covariance(left: AnyArray, products: AnyArray, right: AnyArray) -> AnyArray:
        return safe_divide((left * (products @ right)).sum(axis=0), held.weight)

    # The rows of the Cholesky factor of each 2 x 2 matrix of mean products.
    x_size = safe_sqrt(covariance(x, held.x.products, x) + x_mean**2)
    y_along = safe_divide(covariance(y, held.cross, x) + x_mean * y_mean, x_size)
    y_across = safe_sqrt(covariance(y, held.y.products, y) + y_mean**2 - y_along**2)
    rows = np.array([[x_size, y_along], [np.zeros_like(x_size), y_across]])
    return np.sqrt(2) * np.moveaxis(rows, -1, 0)


def _centred_mean(held: BlockScatter, fitted: FittedBlock) -> Float[AnyArray, " p"]:
    return (held.mean - fitted.mean) + held.mean_correction


class MomentsCVResult(CVResult):
    """A `CVResult` with every curve, but no predictions: the rows are gone.

    Curves need only each fold's weight and the mean and variance of its Y. So `y` holds two
    stand-in rows for each fold, one deviation either side of its mean.
    """

    n_samples: np.ndarray
    """The number of rows with a weight above zero."""

    __repr__ = CVResult.__repr__

    @classmethod
    def of(
        cls, held_out: HeldOut, folds: Sequence[Moments], whole: Moments, y_is_scaled: bool
    ) -> Self:
        def stand_ins(fold: Scatter) -> np.ndarray:
            sd = safe_sqrt(safe_divide(np.diagonal(fold.y.products), fold.weight))
            return np.array([-sd, sd]) + np.asarray(whole.scatter.y.step_to(fold.y))

        mean_weight = whole.total_weight / whole.n_samples
        held = np.arange(2 * len(folds)).reshape(-1, 2)
        return cls(
            held_out=held_out._replace(press=held_out.press / mean_weight),
            held=held,
            is_held=np.ones(held.shape, bool),
            y=np.concatenate([stand_ins(fold.scatter) for fold in folds]),
            sample_weight=np.repeat([fold.total_weight / (2 * mean_weight) for fold in folds], 2),
            y_is_scaled=np.array(y_is_scaled),
            y_is_vector=whole.layout.y_is_vector,
            names=whole.layout.names,
            n_samples=np.array(whole.n_samples),
        )

    @property
    def fold_predictions(self) -> NoReturn:
        raise AttributeError(_NO_ROWS)

    @property
    def predictions(self) -> NoReturn:
        raise AttributeError(_NO_ROWS)

    def _report(self) -> Report:
        heading = f"Cross-validation: {self.n_samples} rows, {self.n_folds} folds"
        return super()._report()._replace(heading=heading)
