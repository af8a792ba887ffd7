"""The numbers that make up a fitted model, and what follows from them alone."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import equinox as eqx
import numpy as np
from jaxtyping import Bool, Float, Int

from .._backend.arrays import (
    AnyArray,
    epsilon,
    is_concrete_jax,
    matmul,
    matvec,
    namespace,
    running_total,
    safe_divide,
    safe_sqrt,
)
from .._backend.module import Module, derived
from .._inputs.options import FitOptions
from .._pls.method import Method, Side
from .._pls.opls import OPLS, loading_vip
from .meaning import not_for_kernels, only_if_linear


class FittedBlock(NamedTuple):
    """X or Y. The preprocessed block is `(original - mean) * weight / scale`."""

    mean: Float[AnyArray, "... p"]
    scale: Float[AnyArray, "... p"]
    weight: Float[AnyArray, "... p"]
    """The feature weights, and zero for a constant column."""
    spread: Float[AnyArray, "... p"]
    """Root sum of squares over n - 1 of each preprocessed column."""
    side: Side
    """Nested components with orthogonal scores. A method may present them otherwise."""
    explained: Float[AnyArray, "... p a"]
    """The share of each column's sum of squares that each component removes."""
    observed_share: Float[AnyArray, "... p"]

    @property
    def gain(self) -> Float[AnyArray, "... p"]:
        return self.weight / self.scale

    @property
    def is_in_use(self) -> Bool[AnyArray, "... p"]:
        """A monitor gives a weight to constant columns too, but only to watch them."""
        return (self.weight != 0) & (self.spread != 0)

    @property
    def r2_per_column(self) -> Float[AnyArray, "... counts p"]:
        return running_total(self.explained.mT, axis=-2)

    @property
    def r2(self) -> Float[AnyArray, "... counts"]:
        return self.over_columns(self.r2_per_column)

    def over_columns(self, shares: Float[AnyArray, "... k p"]) -> Float[AnyArray, "... k"]:
        """Shares of each column's sum of squares, as shares of the whole block's."""
        relative = safe_divide(self.spread, self.spread.max(axis=-1, keepdims=True)) ** 2
        relative = relative * self.observed_share
        share = safe_divide(relative, relative.sum(axis=-1, keepdims=True))
        return (shares * share[..., None, :]).sum(axis=-1)


class Estimates(NamedTuple):
    x: FittedBlock
    y: FittedBlock
    n_samples: Int[AnyArray, "..."]
    n_effective: Int[AnyArray, "..."]
    converged: Bool[AnyArray, "..."]

    @property
    def slopes(self) -> Float[AnyArray, "... a q"]:
        """What a unit of each X score adds to each target, in original units."""
        return self.y.side.loadings.mT * self.y.scale[..., None, :]

    @property
    def coef(self) -> Float[AnyArray, "... p q"]:
        return matmul(self.x.side.rotations, self.slopes) * self.x.gain[..., None]

    @property
    def vip(self) -> Float[AnyArray, "... p"]:
        x, y = self.x, self.y
        relative_sd = safe_divide(y.side.score_sd, y.spread.max(axis=-1, keepdims=True))
        explained = ((y.side.loadings * relative_sd[..., None, :]) ** 2).sum(axis=-2)
        share = safe_divide(explained, explained.sum(axis=-1, keepdims=True))
        in_use = x.is_in_use.sum(axis=-1, keepdims=True, dtype=share.dtype)
        return safe_sqrt(in_use * matvec(x.side.weights**2, share))

    def scaled(self, coef: Float[AnyArray, "... p q"]) -> Float[AnyArray, "... p q"]:
        """The coefficients of scaled X for scaled Y."""
        return coef * self.x.scale[..., None] / self.y.scale[..., None, :]

    def intercept_for(self, coef: Float[AnyArray, "... p q"]) -> Float[AnyArray, "... 1 q"]:
        return self.y.mean[..., None, :] - matmul(self.x.mean[..., None, :], coef)

    def first(self, count: Any) -> Self:
        """Keep `count` components: drop the rest for an int, zero them for an array."""
        xp = namespace(self.n_effective, count)
        capacity = self.x.side.score_sd.shape[-1]
        if isinstance(count, int) and count == capacity:
            return self

        def cut(vectors: AnyArray) -> AnyArray:
            if isinstance(count, int):
                return vectors[..., :count]
            # A view, as JAX remembers an ndarray that it once rounded to float32.
            vectors = xp.asarray(vectors.view() if isinstance(vectors, np.ndarray) else vectors)
            kept = (xp.arange(capacity, dtype=count.dtype) < count).astype(vectors.dtype)
            factor = xp.where((count >= 0) & (count <= capacity), kept, xp.nan)
            return vectors * xp.broadcast_to(factor, vectors.shape)

        def cut_block(block: FittedBlock) -> FittedBlock:
            return block._replace(side=Side(*map(cut, block.side)), explained=cut(block.explained))

        return self._replace(
            x=cut_block(self.x),
            y=cut_block(self.y),
            n_effective=xp.minimum(self.n_effective, count).astype(self.n_effective.dtype),
        )


class FittedModel(Module):
    """The members of `PLSModel` that take no data. Stacked models keep their leading axes."""

    estimates: Estimates
    options: FitOptions
    y_is_vector: bool = eqx.field(static=True)

    @property
    def method(self) -> Method:
        """The method that was fitted."""
        return self.options.method

    @property
    def is_linear(self) -> bool:
        """False for `Kernel` and `Local`, which have no `coef` or `vip`."""
        return self.method.is_linear

    @property
    def n_components(self) -> int:
        """The number of components asked for."""
        return self.estimates.x.side.score_sd.shape[-1]

    @property
    def n_predictive(self) -> int:
        """The number of components, first in order, that predict. OPLS's others are orthogonal."""
        method, count = self.method, self.n_components
        return (
            method.predictive_of(count, self.y_mean.shape[-1])
            if isinstance(method, OPLS)
            else count
        )

    @property
    def n_effective(self) -> Int[AnyArray, ""]:
        """The number of components that the data supported. The rest are zero."""
        return self.estimates.n_effective

    @property
    def n_samples(self) -> Int[AnyArray, ""]:
        """The number of training rows with a weight above zero."""
        return self.estimates.n_samples

    @property
    def converged(self) -> Bool[AnyArray, ""]:
        """False if an iterative method stopped at its iteration limit."""
        return self.estimates.converged

    @property
    def x_mean(self) -> Float[AnyArray, " p"]:
        """What is subtracted from X."""
        return self.estimates.x.mean

    @property
    def x_scale(self) -> Float[AnyArray, " p"]:
        """What centred X is divided by."""
        return self.estimates.x.scale

    @property
    def feature_weight(self) -> Float[AnyArray, " p"]:
        """What scaled X is multiplied by: the feature weights, and 0 for a constant column."""
        return self.estimates.x.weight

    @property
    def y_mean(self) -> Float[AnyArray, " q"]:
        """What is subtracted from Y."""
        return self.estimates.y.mean

    @property
    def y_scale(self) -> Float[AnyArray, " q"]:
        """What centred Y is divided by."""
        return self.estimates.y.scale

    @property
    @not_for_kernels
    def x_weights(self) -> Float[AnyArray, "p a"]:
        """W: the unit vectors that deflated X is projected on."""
        return self._x_side.weights

    @property
    @not_for_kernels
    def x_loadings(self) -> Float[AnyArray, "p a"]:
        """P: the regression of preprocessed X on its scores."""
        return self._x_side.loadings

    @property
    @not_for_kernels
    def x_rotations(self) -> Float[AnyArray, "p a"]:
        """W (P'W)^-1, which takes preprocessed X to its scores."""
        return self._x_side.rotations

    @property
    def x_score_sd(self) -> Float[AnyArray, " a"]:
        """The standard deviation of each training X score."""
        return self._x_side.score_sd

    @property
    def y_weights(self) -> Float[AnyArray, "q a"]:
        """C: the vectors that deflated Y is projected on."""
        return self._y_side.weights

    @property
    def y_loadings(self) -> Float[AnyArray, "q a"]:
        """Q: the regression of preprocessed Y on the scores that deflate it."""
        return self._y_side.loadings

    @property
    def y_rotations(self) -> Float[AnyArray, "q a"]:
        """C (Q'C)^+, which takes preprocessed Y to its scores."""
        return self._y_side.rotations

    @property
    @only_if_linear
    @derived
    def coef(self) -> Float[AnyArray, "p *q"]:
        """Coefficients in original units: `preprocess(X) @ coef + intercept` is `predict(X)`."""
        return self._like_y(self.estimates.coef)

    @property
    @only_if_linear
    @derived
    def intercept(self) -> Float[AnyArray, "*q"]:
        """The prediction for a row of zeros."""
        return self._like_y(self.estimates.intercept_for(self.estimates.coef)[..., 0, :])

    @property
    @not_for_kernels
    @derived
    def r2x(self) -> Float[AnyArray, " counts"]:
        """The share of preprocessed X's sum of squares that 0, 1, 2, ... components explain."""
        return self.estimates.x.r2

    @property
    @derived
    def r2y(self) -> Float[AnyArray, " counts"]:
        """The share of preprocessed Y's sum of squares that 0, 1, 2, ... components explain."""
        return self.estimates.y.r2

    @property
    @not_for_kernels
    @derived
    def r2x_per_column(self) -> Float[AnyArray, "counts p"]:
        """`r2x` for each column of X."""
        return self.estimates.x.r2_per_column

    @property
    @derived
    def r2y_per_column(self) -> Float[AnyArray, "counts q"]:
        """`r2y` for each column of Y."""
        return self.estimates.y.r2_per_column

    @property
    @not_for_kernels
    @derived
    def x_explained(self) -> Float[AnyArray, "p a"]:
        """The share of each column of X that each score of `transform` adds to the earlier ones."""
        return self._explained(self.estimates.x, self._x_side)

    @property
    @derived
    def y_explained(self) -> Float[AnyArray, "q a"]:
        """`x_explained` for the columns of Y."""
        return self._explained(self.estimates.y, self._y_side)

    @property
    @derived
    def r2x_per_component(self) -> Float[AnyArray, " a"]:
        """The share of all of preprocessed X that each score adds to the earlier ones."""
        return self.estimates.x.over_columns(self.x_explained.mT)

    @property
    @derived
    def r2y_per_component(self) -> Float[AnyArray, " a"]:
        """`r2x_per_component` for Y."""
        return self.estimates.y.over_columns(self.y_explained.mT)

    @property
    @derived
    def r2x_predictive(self) -> Float[AnyArray, ""]:
        """The share of X that the predictive components describe together."""
        return self.r2x_per_component[..., : self.n_predictive].sum(axis=-1)

    @property
    @derived
    def r2x_orthogonal(self) -> Float[AnyArray, " orthogonal"]:
        """The share of X that each of OPLS's orthogonal components describes."""
        return self.r2x_per_component[..., self.n_predictive :]

    @property
    @only_if_linear
    @derived
    def vip(self) -> Float[AnyArray, " p"]:
        """Variable importance in projection. Its mean square over the columns in use is 1.

        For OPLS it is that of the PLS model with as many components in all.
        """
        return self.estimates.vip

    @property
    @derived
    def vip_predictive(self) -> Float[AnyArray, " p"]:
        """For OPLS: importance in the predictive components. It is what ropls calls VIP."""
        return self._loading_vip(slice(self.n_predictive))

    @property
    @derived
    def vip_orthogonal(self) -> Float[AnyArray, " p"]:
        """For OPLS: importance in the orthogonal components, or zeros if there are none."""
        return self._loading_vip(slice(self.n_predictive, None))

    @property
    @only_if_linear
    @derived
    def selectivity_ratio(self) -> Float[AnyArray, "p *q"]:
        """Each feature's explained over residual variance, when regressed on a fitted target."""
        x, y = self.estimates.x, self.estimates.y
        # Scores are orthogonal, so a fitted target is their sum with these unit-length weights.
        fitted = (
            safe_divide(x.side.score_sd, x.side.score_sd[..., :1])[..., None, :] * y.side.loadings
        )
        fitted = safe_divide(fitted, abs(fitted).sum(axis=-1, keepdims=True))
        fitted = safe_divide(fitted, safe_sqrt((fitted**2).sum(axis=-1, keepdims=True)))
        correlation = safe_divide(
            x.side.loadings * x.side.score_sd[..., None, :], x.spread[..., None]
        )
        explained = matmul(correlation, fitted.mT) ** 2
        return self._like_y(explained / (1 - explained).clip(min=epsilon(explained)))

    @property
    def _x_side(self) -> Side:
        return self.method.present_x_beside(self.estimates.x.side, self.estimates.y.side)

    @property
    @derived
    def _y_side(self) -> Side:
        return self.method.present_y(self.estimates.y.side, self.estimates.x.side)

    @property
    def _holds_jax_arrays(self) -> bool:
        return is_concrete_jax(self.estimates.x.mean)

    def _explained(self, block: FittedBlock, shown: Side) -> Float[AnyArray, "k a"]:
        if not isinstance(self.method, OPLS) or self.n_components < 2:
            return block.explained
        # OPLS's scores span what the nested ones do, so they divide the same total anew.
        parts = (
            safe_divide(shown.loadings * self.x_score_sd[..., None, :], block.spread[..., None])
            ** 2
        )
        total = block.explained.sum(axis=-1, keepdims=True)
        return total * safe_divide(parts, parts.sum(axis=-1, keepdims=True))

    def _loading_vip(self, components: slice) -> Float[AnyArray, " p"]:
        if not isinstance(self.method, OPLS):
            raise AttributeError("Only method=OPLS() divides VIP into two parts. Use vip.")
        r2 = self.r2x_per_component, self.r2y_per_component
        return loading_vip(self.x_loadings, *r2, self.estimates.x.is_in_use, components)

    def _like_y(self, values: AnyArray) -> AnyArray:
        return values[..., 0] if self.y_is_vector else values
