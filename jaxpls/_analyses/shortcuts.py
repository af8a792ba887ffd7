"""Training sets for the inner loops of selectors, which share work from one step to the next.

They only rank subsets. What they lack the digits for is left to the engine, as are all results
that a caller sees.
"""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool, Float, Int

from .._backend.arrays import AnyArray, take_last
from .._inputs.problem import Problem
from .._pls.loop import extract_components
from .._pls.paths import prediction_path
from .._pls.refits import refit_on_products, training_on
from .._pls.regression import Regression
from .._results.held_out import HeldOut
from .._routes.columns import Scaling
from .._routes.data import Keeps
from .._routes.dataset import Stored
from .._routes.resample import Resample
from .._routes.wide import RowProducts
from ..steps._chain import learn_and_apply
from .scoring import compiles

_MOST_ELEMENTS = 2**24
_ROTATIONS = Keeps(weights=False, loadings=False, loadings_in_loop=False, orthogonal_weights=False)


def has_shortcut(problem: Problem) -> bool:
    is_plain = type(problem.options.method) is Regression and bool(problem.options.center)
    return is_plain and problem.shape[2] == 1 and not (problem.has_holes or compiles(problem))


def _pretreated(problem: Problem, weight: Float[AnyArray, " n"]) -> Float[np.ndarray, "n p"]:
    if problem.pretreated and (learning := problem.pretreated.learning):
        return np.asarray(learn_and_apply(*learning, weight / weight.sum())[1])
    return np.asarray(problem.x.values)


def _about_row(block: np.ndarray, row: int = 0) -> Stored:
    shift = block[row].astype(np.float64)
    return Stored(block - shift, shift)


def _scalings(problem: Problem, columns: Int[np.ndarray, " k"]) -> tuple[Scaling, Scaling]:
    x, y = problem.scalings
    return x if x.weight is None else x._replace(weight=x.weight[columns]), y


def scaled_coef(
    problem: Problem, columns: Int[np.ndarray, " k"], rows: Bool[np.ndarray, " n"], count: int
) -> Float[np.ndarray, " k"] | None:
    """As `Estimates.scaled` gives them for a fit on some rows and columns. None is a doubt."""
    weight = np.asarray(problem.sample_weight) * rows
    trains, count = np.flatnonzero(weight), min(count, len(columns))
    with np.errstate(all="ignore"):
        x = _about_row(_pretreated(problem, weight).take(columns, axis=1).take(trains, axis=0))
        y, weight = _about_row(np.asarray(problem.y.values)[trains]), weight[trains].astype(float)
        training = training_on(x, y, weight, _scalings(problem, columns), _ROTATIONS)
        found = extract_components(problem.options.method, training, count)
    x, y = training.x.columns, training.y.columns
    coef = y.slopes(found.y.loadings)[:, 0] @ found.x.rotations * x.multiplier
    return np.asarray(coef * x.scale / y.scale) if found.trusted else None


class IntervalProducts:
    """Cross-validation of a subset that changes a few columns at a time.

    XX' of a set of columns is the sum of its parts', so each fold keeps that of the subset.
    """

    def __init__(self, problem: Problem, folds: Resample) -> None:
        (n, p, _), columns = problem.shape, np.flatnonzero(problem.columns_in_use)
        weight = np.broadcast_to(folds.weights(problem.sample_weight), (len(folds.number), n))
        self.held, self.held_weight = folds.held, folds.held.weights(weight)[:, None]
        self.y, training = np.asarray(problem.y.values, np.float64), folds.for_training(weight)
        self.weight = training.astype(np.float64)
        # Folds share X unless they learn steps. The last column pads intervals to one width.
        learns = bool(problem.pretreated and problem.pretreated.learning)
        self.x = np.zeros((len(weight) if learns else 1, p + 1, n))
        self.gain, self.terms = np.zeros((2, len(weight), p + 1))
        self.trusted, scalings = True, _scalings(problem, columns)
        for copy, served in enumerate(np.split(np.arange(len(weight)), len(self.x))):
            with np.errstate(all="ignore"):
                rows = _pretreated(problem, training[copy]).take(columns, axis=1)
                x = _about_row(rows, int(training[copy].argmax()))
                found = training_on(x, _about_row(self.y), self.weight[served], scalings).x.columns
                self.x[copy, columns] = x.values.T
                self.trusted &= bool(np.all(found.trusted))
                self.gain[served[:, None], columns] = found.multiplier**2
                self.terms[served[:, None], columns] = found.term_rms**2
        self.products = np.zeros((len(weight), n, n))
        self.mask, self.ever_in = np.zeros((2, p + 1), bool)

    @staticmethod
    def pays(problem: Problem, folds: Resample) -> bool:
        n, p, _ = problem.shape
        fits_memory = len(folds.number) * n * (n + p) <= _MOST_ELEMENTS
        return has_shortcut(problem) and n < 2 * p and fits_memory

    def held_out(
        self, mask: Bool[np.ndarray, " p"], changes: Bool[np.ndarray, "k p"], count: int
    ) -> tuple[HeldOut, Bool[np.ndarray, " k"]]:
        """For `mask ^ change` of each change, and whether it is to be trusted."""
        widths = changes.sum(axis=1)
        columns = np.full((len(changes), widths.max()), len(mask))
        columns[np.arange(widths.max()) < widths[:, None]] = changes.nonzero()[1]
        with np.errstate(all="ignore"):
            self._move_to(np.append(mask, False))
            products = self._with_flipped(columns)
            weight = np.broadcast_to(self.weight[:, None], products.squares.shape)
            fit = refit_on_products(
                products, _about_row(self.y, int(self.weight[0].argmax())), weight, True, count
            )
            scores = take_last(fit.scores, self.held.numbers[:, None, None])
            path = prediction_path(scores, fit.slopes, fit.y_mean)[..., 0]
            errors = path.swapaxes(0, 1) - self.held.of(self.y[:, 0])[:, None]
            press = np.vecdot(np.where(self.held_weight == 0, 0, errors) ** 2, self.held_weight)
        scores, slopes, mean = (part.swapaxes(0, 1) for part in (scores, fit.slopes, fit.y_mean))
        held_out = HeldOut(scores, slopes, mean, press[..., None], np.ones(press.shape[:2], bool))
        return held_out, np.asarray(np.all(fit.trusted, axis=0) & self.trusted)

    def _move_to(self, mask: Bool[np.ndarray, " p+1"]) -> None:
        columns = np.flatnonzero(mask ^ self.mask)
        changed, gain = self.x[:, columns], self.gain[:, columns] * np.where(mask[columns], 1, -1)
        self.products += changed.mT @ (gain[..., None] * changed)
        self.mask, self.ever_in = mask, self.ever_in | mask

    def _with_flipped(self, columns: Int[np.ndarray, "k w"]) -> RowProducts:
        """For each fold and each set of `columns`."""
        (n_copies, _, n), k = self.x.shape, len(columns)

        def by_copy(of_folds: np.ndarray) -> Float[np.ndarray, "copies k served m"]:
            return of_folds.reshape(n_copies, -1, k, of_folds.shape[-1]).swapaxes(1, 2)

        blocks = self.x.take(columns, axis=1)
        gain = by_copy(self.gain[:, columns] * np.where(self.mask[columns], -1, 1))

        def times(rows: Float[AnyArray, "folds k 1 n"]) -> Float[AnyArray, "folds k 1 n"]:
            change = ((by_copy(np.asarray(rows)) @ blocks.mT) * gain) @ blocks
            products = rows[:, :, 0] @ self.products + change.swapaxes(1, 2).reshape(-1, k, n)
            return products[:, :, None]

        # Columns that have left again have left their rounding.
        terms = (self.terms @ self.ever_in)[:, None] + self.terms[:, columns].sum(axis=-1)
        return RowProducts(times, np.repeat(terms[..., None], n, axis=-1))
