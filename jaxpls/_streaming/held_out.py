"""Held-out errors from the moments of the held-out rows."""

from collections.abc import Sequence
from typing import NoReturn, Self

import numpy as np
from jaxtyping import Float

from .._boundary.cv_result import CVResult
from .._boundary.display import Report
from .._model.fitted import Estimates
from .._resampling.held_out import HeldOut
from ..kernels._arithmetic import running_total, safe_divide, safe_sqrt
from .moments import Moments
from .scatter import Scatter

_NO_ROWS = "Cross-validation from moments keeps no rows, so it has no held-out predictions."


def summarise_fold(model: Estimates, held: Scatter) -> HeldOut:
    """What `summarise_held_out` keeps of a fold, less the scores of single rows."""
    no_scores = np.zeros((len(model.slopes), 0))
    return HeldOut(no_scores, model.slopes, model.y.mean, _press(model, held), model.converged)


def _press(model: Estimates, held: Scatter) -> Float[np.ndarray, "counts q"]:
    """The scatter of the errors about their mean, plus what that mean adds."""
    directions, slopes = model.directions, model.slopes
    score_products = directions.T @ held.x.products @ directions
    with_y = (held.cross @ directions).T
    # Held-out scores are not orthogonal: each component also meets those before it.
    with_earlier = np.tril(score_products, -1) @ slopes
    gains = slopes * (2 * (with_y - with_earlier) - np.diagonal(score_products)[:, None] * slopes)
    scatter = np.diagonal(held.y.products) - running_total(gains, axis=0)

    mean_scores = ((held.x.mean - model.x.mean) + held.x.mean_correction) @ directions
    y_step = (held.y.mean - model.y.mean) + held.y.mean_correction
    bias = y_step - running_total(mean_scores[:, None] * slopes, axis=0)
    return np.maximum(scatter, 0) + held.weight * bias**2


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
