"""The PLS algorithm: one loop for every method and route."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int

from .. import kernels
from .._operators.training_set import Factor, Remainder, TrainingSet
from ..kernels._arithmetic import epsilon, matmul
from .method import Direction, Method, State


def extract_components(
    method: Method, training: TrainingSet, capacity: int, count: Int[Array, ""] | None
) -> State:
    """Find `count` components, or `capacity` if that is None, in arrays sized for `capacity`."""

    def add_component(index: Int[Array, ""], state: State) -> State:
        # Weights.
        direction, memory = method.choose(training, state, index)
        # X scores and loadings.
        x = training.x.extract(state.x, direction.x)
        # Y scores and loadings.
        if method.deflates_y_by_own_scores:
            y = training.y.extract(state.y, direction.y)
            resolved = training.x.resolves(x) & training.y.resolves(y)
        else:
            y_loadings = training.regress_y(state.remainder, x)
            y = Factor(direction.y, y_loadings, direction.y, x.scores, x.variance)
            resolved = training.x.resolves(x)

        # A component made of rounding error is left zero, and so are all after it.
        running = state.n_effective == index
        signal = _has_signal(training, state.remainder, direction)
        supported = running & signal & (x.variance > 0) & (y.variance > 0)
        x, y = jax.tree.map(lambda part: jnp.where(supported, part, 0), (x, y))
        x_factors, y_factors = _insert(state.x, index, x), _insert(state.y, index, y)

        # Deflation.
        cross = state.remainder.cross
        cross = kernels.deflate(cross, kernels.scores(cross, direction.x), x.loadings)
        if method.deflates_y_by_own_scores:
            cross = kernels.deflate(cross, y.loadings, matmul(direction.y, cross))
        remainder = training.deflate_y(state.remainder._replace(cross=cross), y, x_factors)

        sure = jnp.where(signal, resolved, training.resolves_end(state.remainder))
        return State(
            x_factors,
            y_factors,
            remainder,
            memory,
            n_effective=state.n_effective + supported.astype(jnp.int32),
            converged=state.converged & (~supported | direction.converged),
            trusted=state.trusted & (~running | (sure & direction.resolved)),
        )

    remainder = training.start()
    start = State(
        training.x.no_factors(capacity),
        training.y.no_factors(capacity),
        remainder,
        method.start(training, remainder, capacity),
        n_effective=jnp.int32(0),
        converged=jnp.array(True),
        trusted=training.x.columns.trusted & training.y.columns.trusted,
    )
    if count is None:
        indices = jnp.arange(capacity, dtype=jnp.int32)
        end = jax.lax.scan(lambda state, i: (add_component(i, state), None), start, indices)[0]
    else:
        end = jax.lax.fori_loop(jnp.int32(0), count, add_component, start)
    return _spoil_unless(method.is_defined(training), end)


def _spoil_unless(is_defined: ArrayLike, state: State) -> State:
    if is_defined is True:
        return state
    factor = jnp.where(is_defined, 1, jnp.nan).astype(state.x.variance.dtype)
    x, y = jax.tree.map(lambda part: part * factor, (state.x, state.y))
    return state._replace(x=x, y=y)


def _has_signal(
    training: TrainingSet, remainder: Remainder, direction: Direction
) -> Bool[Array, ""]:
    """Whether some of Y is left, and it covaries with X by more than rounding."""
    x_magnitude = matmul(jnp.abs(direction.x), training.x.columns.magnitude)
    y_magnitude = matmul(jnp.abs(direction.y), remainder.y_magnitude)
    covaries = direction.covariance > 2 * epsilon(x_magnitude) * x_magnitude * y_magnitude
    return covaries & jnp.any(remainder.y_variance > training.y.columns.noise**2)


def _insert(factors: Factor, index: Int[Array, ""], factor: Factor) -> Factor:
    return jax.tree.map(
        lambda rows, row: jax.lax.dynamic_update_index_in_dim(rows, row, index, 0), factors, factor
    )
