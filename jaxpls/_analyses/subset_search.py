"""What selectors ask of the data, answered by the engine."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float

from .._backend.arrays import AnyArray
from .._engine.job import Detail, Fit
from .._inputs.arguments import active_rows
from .._inputs.checks import require_memory
from .._results.assemble import assemble_estimates
from .._results.cv_result import CVResult
from .._results.model import PLSModel
from .._routes.resample import stack_of
from ..selectors._base import Mask, Masks, Search
from .fit import fit_problem
from .scoring import Scorer, compiles, is_batched
from .shortcuts import IntervalProducts, has_shortcut, scaled_coef
from .study import Study, Trial, supported_count


class SubsetSearch(Search):
    def __init__(self, study: Study, trial: Trial, generator: np.random.Generator) -> None:
        self.available, self.generator = study.problem.columns_in_use, generator
        self._study, self._units = study, trial.units
        self._scorer = Scorer(study, trial.folds, trial.count)

    def loss(self, masks: Masks) -> Float[np.ndarray, "subsets counts"]:
        masks = self.read_masks(masks)
        if len(masks) == 1 and (masks[0] == self.available).all():
            return self._scorer.as_it_is(_loss)
        return self._scorer.with_weights(masks, _loss)

    def loss_of_changes(
        self, mask: Mask, changes: Bool[np.ndarray, "subsets p"]
    ) -> Float[np.ndarray, "subsets counts"]:
        (mask,), changes = self.read_masks([mask]), self.read_masks(changes)
        if self._products is None:
            return self.loss(mask ^ changes)
        losses, scorer = [], self._scorer
        padded_width = changes.sum(axis=1).max() + 2 * scorer.count
        most = max(min(len(mask) * 2 // padded_width, scorer.most_at_once), 1)
        for some in np.array_split(changes, -(-len(changes) // most)):
            held_out, trusted = self._products.held_out(mask, some, scorer.count)
            with np.errstate(all="ignore"):
                losses.append(scorer.judge(held_out, _loss))
            if not trusted.all():
                losses[-1][~trusted] = self.loss(mask ^ some[~trusted])
        return np.concatenate(losses).astype(self._study.problem.dtype)

    @cached_property
    def _products(self) -> IntervalProducts | None:
        parts = self._study.problem, self._scorer.folds
        return IntervalProducts(*parts) if IntervalProducts.pays(*parts) else None

    def fit(self, mask: Mask, n_components: int) -> PLSModel:
        problem = self._study.problem.with_columns(np.flatnonzero(self.read_masks([mask])[0]))
        return fit_problem(problem, supported_count(problem, n_components))

    def draw_rows(self, n_draws: int, share: float) -> Bool[np.ndarray, "draws n"]:
        active = active_rows(self._study.problem)
        require_memory(3.0 * n_draws * len(active), f"{n_draws:,} draws", "Use fewer.")
        units = np.unique(self._units[active])
        size = max(min(round(share * len(units)), len(units) - 1), 2)
        is_drawn = np.zeros((n_draws, self._units.max() + 1), bool)
        first = np.broadcast_to(np.arange(len(units)) < size, (n_draws, len(units)))
        is_drawn[:, units] = self.generator.permuted(first, axis=1)
        return is_drawn[:, self._units] & active

    def coefficients(
        self, mask: Mask, n_components: int, rows: Bool[np.ndarray, "draws n"]
    ) -> Float[np.ndarray, "draws p q"]:
        study, (_, p, q) = self._study, self._study.problem.shape
        require_memory(32.0 * len(rows) * p * q, f"{len(rows):,} models", "Use fewer draws.")
        coef = np.zeros((len(rows), p, q), study.problem.dtype)
        columns = np.flatnonzero(self.read_masks([mask])[0])
        # For a single small fit, the engine's checks and plans would be most of the work.
        if len(rows) == 1 and has_shortcut(study.problem):
            found = scaled_coef(study.problem, columns, rows[0], n_components)
            if found is not None:
                coef[0, columns, 0] = found
                return coef
        if compiles(study.problem):
            columns, study = np.arange(p), study.with_weight(mask)
        else:
            study = study.with_problem(study.problem.with_columns(columns))
        problem = study.problem
        count = supported_count(problem, n_components)
        if is_batched(problem):
            draws = stack_of(len(rows), row_weight=rows)
            with problem.mode.computing():
                coef[:, columns] = problem.run(_scaled_coef, count, Detail.VECTORS, draws)
            if len(failed := rows[~np.isfinite(coef).all(axis=(1, 2))]):
                raise ValueError(f"The fit on one draw of {failed[0].sum()} rows is not finite.")
            return coef
        for found, drawn in zip(coef, map(np.flatnonzero, rows), strict=True):
            model = fit_problem(study.subset(drawn, np.ones_like(drawn, bool)).problem, count)
            found[columns] = model.estimates.scaled(np.reshape(model.coef, (-1, q)))
        return coef

    def read_masks(self, masks: Masks) -> Bool[np.ndarray, "subsets p"]:
        masks, p = np.asarray(masks), len(self.available)
        if masks.dtype != bool or masks.shape[1:] != (p,):
            raise TypeError(
                f"A selector's mask must be True or False for each of the {p} columns, not "
                f"{masks.dtype} of shape {masks.shape[1:]}."
            )
        return masks


def _loss(result: CVResult) -> Float[AnyArray, "subsets counts"]:
    return result.loss


def _scaled_coef(fit: Fit) -> Float[AnyArray, "... p q"]:
    estimates = assemble_estimates(fit)
    return estimates.scaled(estimates.coef)
