"""Routes for steps that learn, which each resample has to learn from its own training rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

from jaxtyping import Float, PyTree

from .._backend.arrays import Absent, AnyArray, namespace, vecdot, vecmat
from .._routes.columns import ColumnMoments, Scaling, describe_columns
from .._routes.data import (
    CANCELLATION_LIMIT,
    DataBlock,
    DataRoute,
    DataTrainingSet,
    Keeps,
    training_weights,
)
from .._routes.dataset import Dataset, Stored
from .._routes.resample import Resample, Rows
from .._routes.training_set import Route, TrainingSet
from ..steps import EMSC, MSC, Step
from ..steps._chain import apply, learn_and_apply


class Learning(NamedTuple):
    """The steps from the first that learns, as all rows taught them, and what goes into them."""

    steps: tuple[Step, ...]
    rows: Float[AnyArray, "n k"]

    @property
    def only_rescales(self) -> bool:
        """Whether another training set only multiplies each row by a number, and adds a row."""
        first, *others = self.steps
        return type(first) in (MSC, EMSC) and all(s.is_linear and not s.learns for s in others)


@dataclass(frozen=True, kw_only=True)
class RelearningRoute(Route):
    """Each resample pretreats its own copy of X, and fits it on another route."""

    inner: Route
    """It must be the private route if a batch has more than one resample."""
    is_crossed_with_rows: bool
    """Whether what a resample is crossed with changes the training rows too."""

    @classmethod
    def around(cls, inner: Route, is_crossed_with_rows: bool, n_threads: int) -> Self:
        return cls(
            input_eps=inner.input_eps,
            block_elements=inner.block_elements,
            crossed_batch_size=1 if is_crossed_with_rows else inner.crossed_batch_size,
            n_threads=n_threads,
            inner=inner,
            is_crossed_with_rows=is_crossed_with_rows,
        )

    @property
    def needs_float64(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.inner.needs_float64

    def prepare(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> PyTree:
        return None if self.is_crossed_with_rows else self._relearnt(data, resample, scalings)

    def training_set(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        data, shared = shared or self._relearnt(data, resample, scalings)
        return self.inner.training_set(data, shared, resample, scalings)

    def _relearnt(
        self, data: Dataset, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> tuple[Dataset, PyTree]:
        steps, rows = data.learning
        share = training_weights(data, resample)[1]
        if share.ndim == 1:
            data = data._replace(x=learn_and_apply(steps, rows, share)[1])
        else:  # A step learns from one set of weights at a time.
            copies = [learn_and_apply(steps, rows, each)[1] for each in share]
            data = data._replace(x=namespace(rows).stack(copies))
        return data, self.inner.prepare(data, self.inner.share(data, None), resample, scalings)


@dataclass(slots=True)
class RescaledBlock(DataBlock):
    """A centred block whose row i is `ratio[i] * stored[i] + excess[i] * level`."""

    ratio: Float[AnyArray, "... n"] | Absent = None
    excess: Float[AnyArray, "... n"] | Absent = None
    level: Float[AnyArray, " p"] | Absent = None

    def scores(self, weights: Float[AnyArray, "... p"]) -> Float[AnyArray, "... n"]:
        along = vecdot(weights * self.columns.multiplier, self.level)[..., None]
        return self.ratio * DataBlock.scores(self, weights) + self.excess * along

    def products_with_each(
        self, weighted: Float[AnyArray, "... k n"]
    ) -> Float[AnyArray, "... k p"]:
        along = vecdot(weighted, self.excess[..., None, :])[..., None]
        products = DataBlock.products_with_each(self, weighted * self.ratio[..., None, :])
        return products + along * (self.level * self.columns.multiplier)[..., None, :]

    def stored_rows(self, rows: Rows) -> Float[AnyArray, "... h p"]:
        ratio, excess = (rows.of(part)[..., None] for part in (self.ratio, self.excess))
        return ratio * rows.of_block(self.stored.values) + excess * self.level

    def working_columns(self) -> Float[AnyArray, "... p n"]:
        every_row = Rows(None, self.ratio == self.ratio)
        return self.centred_rows(every_row).mT * self.columns.multiplier[..., None]


@dataclass(frozen=True, kw_only=True)
class RescaledRoute(DataRoute):
    """After MSC or EMSC, resamples still share the products with one matrix."""

    def training_set(
        self, data: Dataset, shared: PyTree, resample: Resample, scalings: tuple[Scaling, Scaling]
    ) -> TrainingSet:
        weight, share, n_rows = training_weights(data, resample)
        x, y = self.stored(data, shared, resample, share)
        x_block = self._rescaled(x, data.learning, share, n_rows, scalings[0])
        y_block = self.block(y, share, n_rows, scalings[1], Keeps())
        return DataTrainingSet(x_block, y_block, n_rows, weight, self.refresh_ratio)

    def _rescaled(
        self, x: Stored, learning: PyTree, share: AnyArray, n_rows: AnyArray, scaling: Scaling
    ) -> RescaledBlock:
        (of_all, *linear_steps), rows = learning
        of_fold = of_all.learn(rows, share)

        def baseline(step: EMSC) -> Float[AnyArray, "... p"]:
            added = step.baseline.reshape(-1, rows.shape[1])
            for linear_step in linear_steps:
                added = apply(linear_step, added)
            return added.reshape(*step.reference.shape[:-1], -1)

        ratio, level = of_all.multiples(rows) / of_fold.multiples(rows), x.shift - baseline(of_all)
        mean_ratio = vecdot(share, ratio)[..., None]
        excess, weighted = ratio - mean_ratio, share * ratio
        terms = self._mean_square(x.values, weighted * ratio)
        terms = terms + vecdot(share * excess, excess)[..., None] * level * level
        mean, with_excess = vecmat(
            namespace(weighted).stack([weighted, weighted * excess]), x.values
        )
        moments = ColumnMoments(mean, terms + 2 * level * with_excess, terms, n_rows[..., None])
        x = Stored(x.values, mean_ratio * level + baseline(of_fold))
        columns = describe_columns(x, moments, scaling, CANCELLATION_LIMIT, self.input_eps)
        return RescaledBlock(
            x, columns, share, n_rows, True, self.keeps, ratio=ratio, excess=excess, level=level
        )
