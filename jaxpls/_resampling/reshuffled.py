"""Fits of one X against many orders of Y's rows."""

from collections.abc import Callable
from dataclasses import replace

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from .._operators.data_route import DataRoute
from .._operators.dataset import Dataset
from .._operators.spectral_route import SpectralRoute
from .._operators.training_set import Route
from ..kernels._arithmetic import AnyArray


class Reshuffled(eqx.Module):
    """Given to a sweep as its summariser, this makes it fit each fold once for every order.

    The summaries gain an axis for the orders, after that of the folds.
    """

    summarise: Callable = eqx.field(static=True)
    orders: Int[AnyArray, "orders n"]
    moves_weights: bool = eqx.field(static=True)
    """Whether a row's weight goes with its Y, rather than staying with its X."""
    batch_size: int = eqx.field(static=True)
    n_training: int = eqx.field(static=True)
    """The most rows that a fold trains on. Zero rules out the spectral route."""
    input_type: np.dtype = eqx.field(static=True)

    def __call__(self, *fit):
        return self.summarise(*fit)

    def adapt(self, plan: tuple[Route, ...]) -> tuple[Route, ...]:
        """One fold at a time, on the routes whose shared work does not involve Y."""
        routes = [replace(route, batch_size=1) for route in plan if not route.shares_work]
        if self.n_training and isinstance(first := routes[0], DataRoute):
            settings = first.block_rows, first.refresh_ratio, self.n_training
            spectral = SpectralRoute(1, *settings, input_type=self.input_type)
            return spectral, *routes
        return tuple(routes)

    def reorder(self, data: Dataset, order: Int[Array, " n"]) -> Dataset:
        padding = jnp.arange(len(order), len(data.weight), dtype=order.dtype)
        order = jnp.concatenate([order, padding])
        return data._replace(
            y=data.y._replace(values=data.y.values[order]),
            weight=data.weight[order] if self.moves_weights else data.weight,
        )
