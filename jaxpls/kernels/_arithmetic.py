"""Arithmetic that every layer shares. It keeps NumPy arrays in NumPy and JAX arrays in JAX."""

from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

AnyArray: TypeAlias = Array | np.ndarray


def namespace(*arrays: Any) -> Any:
    """`jax.numpy` if any of `arrays` is a JAX array or a tracer, otherwise `numpy`."""
    return jnp if any(isinstance(array, jax.Array) for array in arrays) else np


def matmul(left: Any, right: Any) -> Any:
    """`left @ right` at full precision."""
    if namespace(left, right) is np:
        return left @ right
    # A GPU would round float32 to TF32. Elsewhere "highest" gains nothing, and with JAX 0.12 it
    # makes a CPU's products with a vector six times slower.
    if jnp.result_type(left, right) == jnp.float64:
        return _PLAIN_MATMUL(left, right)
    return _narrow_matmul(left, right)


_PLAIN_MATMUL = partial(jnp.matmul, precision=jax.lax.Precision.DEFAULT)


@jax.jit(inline=True)
def _narrow_matmul(left: Array, right: Array) -> Array:
    highest = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)
    return jax.lax.platform_dependent(left, right, cpu=_PLAIN_MATMUL, default=highest)


def matmul_in_order(large: Any, small: Any) -> Any:
    """`large @ small`. To save a transpose XLA would swap them, and repack the large one."""
    return jax.lax.optimization_barrier(matmul(large, small))


def safe_divide(numerator: Any, denominator: Any) -> Any:
    """Divide, giving zero and a finite derivative where the denominator is zero."""
    xp = namespace(numerator, denominator)
    zero = denominator == 0
    return xp.where(zero, 0, numerator / xp.where(zero, 1, denominator))


def safe_sqrt(value: Any) -> Any:
    """Square root, giving zero and a finite derivative where `value` is not positive."""
    xp = namespace(value)
    zero = value <= 0
    return xp.where(zero, 0, xp.sqrt(xp.where(zero, 1, value)))


def total(terms: Any, axis: int | tuple[int, ...], keepdims: bool = False) -> Any:
    """A sum of many terms. Along an outer axis NumPy adds them one by one, which float32 fails."""
    if namespace(terms) is np:
        return terms.sum(axis, np.float64, keepdims=keepdims).astype(terms.dtype)
    return terms.sum(axis, keepdims=keepdims)


def running_total(terms: Any, axis: int) -> Any:
    """The sums of the first 0, 1, 2, ... terms along `axis`."""
    xp = namespace(terms)
    if xp is np:
        return np.cumulative_sum(terms, axis=axis, include_initial=True)
    # JAX's `include_initial` fails on an explicit mesh.
    before = [(int(other == axis % terms.ndim), 0) for other in range(terms.ndim)]
    return jnp.pad(jnp.cumsum(terms, axis=axis), before)


def epsilon(array: Any) -> float:
    """The relative spacing of `array`'s floating-point type."""
    return float(jnp.finfo(array.dtype).eps)


@jax.custom_batching.custom_vmap
def any_in_batch(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    """`flag`, or under `vmap` whether any member of the batch has it set.

    A `cond` on a batched flag runs both branches. On this one it still skips work.
    """
    return flag


@any_in_batch.def_vmap
def _any_over_mapped_axis(
    _size: int, _batched: list[bool], flags: Bool[Array, "..."]
) -> tuple[Bool[Array, ""], bool]:
    return any_in_batch(jnp.any(flags)), False
