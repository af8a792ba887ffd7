"""Arithmetic that keeps NumPy arrays in NumPy and JAX arrays in JAX, for any leading axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PyTree, Shaped
from numpy import ndarray  # Python cannot cache a look-up in `np`, and these are many.

if TYPE_CHECKING:
    AnyArray: TypeAlias = Array | np.ndarray
    Absent: TypeAlias = Any
else:  # NumPy gives a scalar for an array with no axes, and it acts as one.
    AnyArray = Array | np.ndarray | np.generic
    # For a part that is None unless the plan asks for it. Its readers know that it is there.
    Absent = type(None)
Flag: TypeAlias = Bool[AnyArray, "..."] | np.bool_ | bool
Tree = TypeVar("Tree")

# `isinstance(value, jax.Array)` takes as long as a small product, so these are ruled out first.
_HOST_TYPES = {np.ndarray, np.float64, np.float32, np.bool_, bool, int, float, type(None)}
# For more vectors than this BLAS gains by repacking a matrix, even one that is in the cache.
_FEW_VECTORS, _CACHED_ELEMENTS = 5, 2**20
# Up to so many vectors, BLAS's threads share a product better with the matrix on the left.
_THIN_VECTORS, _THREADED_PRODUCT = 32, 2**19
# With AVX-512, BLAS has kernels for thin products that beat both of those ways.
_HAS_THIN_KERNELS = not {"AVX512_SKX", "X86_V4"}.isdisjoint(
    np.show_config("dicts")["SIMD Extensions"].get("found", ())
)
_SHORT_AXIS = 32  # XLA reduces no more than this in one step.
_SMALL_ELEMENTS = 2**13  # A pass over these takes no longer than a few calls.


def namespace(*arrays: object) -> Any:
    """`jax.numpy` if any of `arrays` is a JAX array or a tracer, otherwise `numpy`."""
    for array in arrays:
        if type(array) not in _HOST_TYPES and isinstance(array, jax.Array):
            return jnp
    return np


def is_traced(*trees: PyTree) -> bool:
    for tree in trees:
        for leaf in () if type(tree) in _HOST_TYPES else jax.tree_util.tree_leaves(tree):
            if isinstance(leaf, jax.core.Tracer):
                return True
    return False


def is_concrete_jax(array: object) -> bool:
    return namespace(array) is not np and not isinstance(array, jax.core.Tracer)


def stop_gradient(array: AnyArray) -> Any:
    return array if type(array) in _HOST_TYPES else jax.lax.stop_gradient(array)


@cache
def limits(dtype: np.dtype) -> tuple[float, float, float]:
    """The relative spacing of a floating-point type, and its smallest and largest numbers."""
    info = jnp.finfo(dtype)
    return float(info.eps), float(info.tiny), float(info.max)


def epsilon(array: AnyArray) -> float:
    """The relative spacing of `array`'s floating-point type."""
    return limits(array.dtype)[0]


# Products. A small fit makes hundreds, so NumPy's arrays take the shortest way through each.


def matmul(left: AnyArray, right: AnyArray) -> Any:
    """`left @ right` at full precision."""
    if type(left) is type(right) is ndarray or namespace(left, right) is np:
        if left.ndim == right.ndim == 2 and left.size + right.size < _SMALL_ELEMENTS:
            return left.dot(right)  # It starts sooner, but copies what is not contiguous.
        if left.shape[-1] == 1 < right.ndim <= left.ndim and right.shape[-2] == 1:
            return left * right  # NumPy has a slow loop of its own for this.
        return left @ right
    # A GPU would round float32 to TF32. Elsewhere "highest" gains nothing, and with JAX 0.12 it
    # makes a CPU's products with a vector six times slower.
    if left.dtype == jnp.float64:
        return _PLAIN_MATMUL(left, right)
    return _narrow_matmul(left, right)


_PLAIN_MATMUL = partial(jnp.matmul, precision=jax.lax.Precision.DEFAULT)


@jax.jit(inline=True)
def _narrow_matmul(left: Array, right: Array) -> Array:
    highest = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)
    return jax.lax.platform_dependent(left, right, cpu=_PLAIN_MATMUL, default=highest)


def vecdot(left: Float[AnyArray, "... k"], right: Float[AnyArray, "... k"]) -> Any:
    if type(left) is type(right) is ndarray:
        return left.dot(right) if left.ndim == right.ndim == 1 else np.vecdot(left, right)
    terms = left * right
    return terms.sum(-1) if namespace(terms) is np else _reduce(jnp.sum, terms, 0)


def vecmat(vectors: Float[AnyArray, "... m"], matrices: Float[AnyArray, "... m k"]) -> Any:
    """Each vector times its matrix. A matrix that they all share takes one product."""
    if type(vectors) is not ndarray or type(matrices) is not ndarray:
        if matrices.ndim == 2 and matrices.shape[1] == 1:
            return vecdot(vectors, matrices[:, 0])[..., None]
        if matrices.ndim == 2:
            return matmul(vectors, matrices)
        return matmul(vectors[..., None, :], matrices)[..., 0, :]
    is_lone = matrices.ndim == 2 >= vectors.ndim and vectors.size == len(matrices)
    if is_lone and matrices.flags.forc:
        return vectors.dot(matrices)
    if vectors.shape[-1] == 1:
        return vectors * matrices[..., 0, :]
    if matrices.ndim > 2:
        return np.vecmat(vectors, matrices)
    (m, k), leading = matrices.shape, vectors.shape[:-1]
    rows = vectors.reshape(count := math.prod(leading), m)
    if not _HAS_THIN_KERNELS:
        if count <= _FEW_VECTORS and m * k <= _CACHED_ELEMENTS:
            return np.vecmat(vectors, matrices)
        if 1 < count <= _THIN_VECTORS and count * m * k > _THREADED_PRODUCT and k < 8 * m:
            return np.ascontiguousarray((matrices.T @ rows.T).T).reshape(*leading, k)
    return (rows @ matrices).reshape(*leading, k)


def matvec(matrices: Float[AnyArray, "... m k"], vectors: Float[AnyArray, "... k"]) -> Any:
    """Each matrix times its vector. A matrix that they all share takes one product."""
    if type(vectors) is not ndarray or type(matrices) is not ndarray:
        if matrices.shape[-2] == 1:
            return vecdot(matrices[..., 0, :], vectors)[..., None]
        if vectors.ndim == 1 and matrices.size > _SMALL_ELEMENTS:  # Faster, for one more kernel.
            return matmul(matrices, vectors)
        if matrices.ndim > 2:
            return matmul(matrices, vectors[..., None])[..., 0]
    elif vectors.ndim == 1 and matrices.ndim == 2 and matrices.flags.forc:
        return matrices.dot(vectors)
    elif matrices.ndim > 2 or vectors.ndim == 1:
        return np.matvec(matrices, vectors)
    return vecmat(vectors, matrices.T)


def times(rows: Float[AnyArray, "... a m"], matrices: Float[AnyArray, "... m k"]) -> Any:
    """`rows @ matrices`. A matrix that they all share takes one product."""
    if matrices.ndim > 2:
        return matmul(rows, matrices)
    is_few = rows.ndim == 2 and 1 < len(rows) <= _FEW_VECTORS and matrices.size <= _CACHED_ELEMENTS
    if is_few and _are_host(rows, matrices):  # One model's targets keep more digits one at a time.
        return np.vecmat(rows, matrices)
    return vecmat(rows, matrices)


def row_products(rows: Float[AnyArray, "... k m"]) -> Any:
    """`rows @ rows.mT`."""
    if type(rows) is ndarray and rows.shape[-2] <= _FEW_VECTORS:
        return np.vecdot(rows[..., None, :], rows[..., None, :, :])
    return matmul(rows, rows.mT)


def outer(left: Float[AnyArray, "... m"], right: Float[AnyArray, "... k"]) -> Any:
    return left[..., :, None] * right[..., None, :]


def scaled(vectors: Float[AnyArray, "... k"], factors: Float[AnyArray, "..."]) -> Any:
    """Each vector times its factor."""
    return vectors * (factors[..., None] if factors.ndim else factors)


def subtract_into(values: AnyArray, temporary: AnyArray) -> Any:
    """`values - temporary`. NumPy writes it over `temporary`, which is still in the cache."""
    if (
        type(temporary) is not ndarray
        or type(values) is not ndarray
        or values.size < _SMALL_ELEMENTS
    ):
        return values - temporary
    if values.shape == temporary.shape and values.dtype == temporary.dtype:
        return np.subtract(values, temporary, temporary)
    return values - temporary


def multiply_into(temporary: AnyArray, factors: AnyArray) -> Any:
    """`temporary * factors`, which NumPy writes over `temporary` if it has room for it."""
    if type(temporary) is ndarray and temporary.size >= _SMALL_ELEMENTS:
        has_room = np.broadcast(temporary, factors).shape == temporary.shape
        if has_room and type(factors) is ndarray and factors.dtype == temporary.dtype:
            return np.multiply(temporary, factors, temporary)
    return temporary * factors


def in_order(product: Tree) -> Tree:
    """To save a transpose, XLA would swap the sides of a product, and repack the large one."""
    return product if namespace(product) is np else jax.lax.optimization_barrier(product)


# Division and roots whose derivatives stay finite.


def safe_divide(numerator: AnyArray | float, denominator: AnyArray) -> Any:
    """Divide, giving zero and a finite derivative where the denominator is zero."""
    xp = namespace(numerator, denominator)
    zero = denominator == 0
    if xp is np and not np.count_nonzero(zero):
        return numerator / denominator
    return xp.where(zero, 0, numerator / xp.where(zero, 1, denominator))


def reciprocal(value: AnyArray, floor: AnyArray | float = 0.0) -> Any:
    """1 / `value` where that is above `floor`, which is not negative, and zero elsewhere."""
    above = value > floor
    if type(above) is np.bool_:
        return 1.0 / value if above else 0 * value
    if type(above) is ndarray:
        return 1 / value if np.count_nonzero(above) == above.size else above / (value + ~above)
    return jnp.where(above, 1 / jnp.where(above, value, 1), 0)


def inverse_sqrt(value: AnyArray) -> Any:
    """1 / sqrt(`value`) for a sum of squares, and zero where that is zero."""
    if type(value) in _HOST_TYPES:
        return reciprocal(value) ** 0.5
    positive = value > 0
    return jnp.where(positive, jax.lax.rsqrt(jnp.where(positive, value, 1)), 0)


def safe_sqrt(value: AnyArray | float) -> Any:
    """Square root, giving zero and a finite derivative where `value` is not positive."""
    if namespace(value) is np:
        return np.sqrt(np.maximum(value, 0.0))
    zero = value <= 0
    return jnp.where(zero, 0, jnp.sqrt(jnp.where(zero, 1, value)))


# Choosing.


def choose(flag: Flag, if_true: Any, if_false: Any) -> Any:
    """`where`, which costs nothing if `flag` is known to hold everywhere. It may not broadcast."""
    if flag is False:
        return if_false
    if holds_everywhere(flag):
        return if_true
    return namespace(flag, if_true, if_false).where(flag, if_true, if_false)


def holds_everywhere(flag: Flag) -> bool:
    """Whether `flag` is all true, and that is known without waiting for a device or a trace."""
    if type(flag) is ndarray:
        return bool(np.count_nonzero(flag) == flag.size)
    return type(flag) in _HOST_TYPES and bool(flag)


def fill_unless(flag: Flag, tree: Tree, filling: float = 0) -> Tree:
    """`tree`, with its floats replaced where `flag`, which has their leading axes, is false."""
    if holds_everywhere(flag):
        return tree

    def fill(part: AnyArray) -> AnyArray:
        if not jnp.issubdtype(part.dtype, jnp.floating):
            return part
        kept = namespace(flag).reshape(flag, np.shape(flag) + (1,) * (part.ndim - np.ndim(flag)))
        return namespace(part, flag).where(kept, part, filling)

    return jax.tree.map(fill, tree)


def take_last(values: Shaped[AnyArray, "... n"], places: Int[AnyArray, "... h"]) -> Any:
    """`values[..., places]`, where the leading axes of the two go together."""
    if places.ndim == 1:  # Indexing would put the new axis first in memory.
        is_plain = type(values) is ndarray and type(places) is ndarray and values.flags.c_contiguous
        return values.take(places, -1) if is_plain else values[..., places]
    if values.ndim == 1:
        return values[places]
    if values.ndim == places.ndim == 2 and _are_host(values, places):
        return values[np.arange(len(values))[:, None], places]
    rank = max(values.ndim, places.ndim)
    values, places = (part[(None,) * (rank - part.ndim)] for part in (values, places))
    return namespace(values, places).take_along_axis(values, places, axis=-1)


def take_rows(block: Shaped[AnyArray, "... n p"], rows: Int[AnyArray, "*batch m"]) -> Any:
    """`block[..., rows, :]`, where the leading axes of the two go together."""
    if block.ndim == 2:  # NumPy's `take` is the faster, but would copy all of a strided block.
        is_plain = type(block) is ndarray and type(rows) is ndarray and block.flags.c_contiguous
        return block.take(rows, 0) if is_plain else block[rows]
    if rows.ndim == 2 and block.ndim == 3 and _are_host(block, rows):
        return block[np.arange(len(block))[:, None], rows]
    return take_last(block.mT, rows if rows.ndim == 1 else rows[..., None, :]).mT


def _are_host(first: AnyArray, second: AnyArray) -> bool:
    return type(first) is type(second) is ndarray


def concatenate(parts: Sequence[AnyArray], axis: int) -> Any:
    """Join along a negative `axis`, and broadcast the axes before it."""
    xp = namespace(*parts)
    if len({part.shape[:axis] for part in parts}) > 1:
        leading = np.broadcast_shapes(*(part.shape[:axis] for part in parts))
        parts = [xp.broadcast_to(part, leading + part.shape[axis:]) for part in parts]
    return xp.concatenate(parts, axis=axis)


def finite_or_zero(matrix: Float[AnyArray, "..."]) -> Any:
    """NumPy's decompositions raise on NaN, where JAX's pass it on."""
    return choose(np.isfinite(matrix), matrix, 0) if namespace(matrix) is np else matrix


# Sums and other reductions.


def largest(values: Float[AnyArray, "... k"]) -> Any:
    return values.max(-1) if namespace(values) is np else _reduce(jnp.max, values, -np.inf)


def smallest(values: Float[AnyArray, "... k"]) -> Any:
    return values.min(-1) if namespace(values) is np else _reduce(jnp.min, values, np.inf)


def every(flags: Bool[AnyArray, "... k"]) -> Any:
    return flags.all(-1) if namespace(flags) is np else _reduce(jnp.all, flags, True)


@jax.jit(static_argnums=(0, 2), inline=True)
def _reduce(operation: Callable, values: AnyArray, neutral: float | bool) -> Array:
    """Along the last axis. XLA builds three kernels for a long axis, and one for two short ones."""
    *leading, length = values.shape
    if not _SHORT_AXIS < length <= _SHORT_AXIS**2 // 4:
        return operation(values, axis=-1)
    n_rows = -(-length // _SHORT_AXIS)
    padding = [(0, 0, 0)] * len(leading) + [(0, -length % n_rows, 0)]
    values = jax.lax.pad(values, values.dtype.type(neutral), padding)
    # Without the flip, XLA would join the two again.
    return operation(
        jax.lax.rev(values.reshape(*leading, n_rows, -1), [len(leading)]), axis=(-2, -1)
    )


def total(terms: AnyArray, axis: int | tuple[int, ...], keepdims: bool = False) -> Any:
    """A sum of many terms. Along an outer axis NumPy adds them one by one, which float32 fails."""
    if namespace(terms) is np:
        return terms.sum(axis, np.float64, keepdims=keepdims).astype(terms.dtype, copy=False)
    return terms.sum(axis, keepdims=keepdims)


def running_total(terms: AnyArray, axis: int) -> Any:
    """The sums of the first 0, 1, 2, ... terms along `axis`."""
    if namespace(terms) is np:
        return np.cumulative_sum(terms, axis=axis, include_initial=True)
    # JAX's `include_initial` fails on an explicit mesh.
    before = [(int(other == axis % terms.ndim), 0) for other in range(terms.ndim)]
    return jnp.pad(jnp.cumsum(terms, axis=axis), before)


def zero_at(
    values: Float[AnyArray, "... n"],
    places: Int[AnyArray, "*batch m"],
    is_real: Bool[AnyArray, "*batch m"],
) -> Any:
    """A copy of `values` for each set of `places`, with zeros at those that are real."""
    n = values.shape[-1]
    if namespace(values, places) is not np:
        return jnp.asarray(values).at[jnp.where(is_real, places, n)].set(0, mode="drop")
    kept = np.ones((*places.shape[:-1], n), values.dtype)
    starts = np.arange(0, kept.size, n).reshape(*places.shape[:-1], 1)
    kept.reshape(-1)[(places + starts)[is_real]] = 0
    return kept * values


def subtract_as(dtype: np.dtype, values: AnyArray, shift: AnyArray) -> Any:
    """`values - shift` in `dtype`, whatever the type of `values`, in one pass."""
    if namespace(values, shift) is np:
        return np.subtract(values, shift, dtype=dtype, casting="unsafe")
    return values.astype(dtype) - jnp.broadcast_to(shift, values.shape)


def known_or_ones(weight: Float[AnyArray, " n"]) -> Float[np.ndarray, " n"]:
    """The weights on the host, or ones if they are traced or lie in other processes."""
    is_known = not is_traced(weight) and getattr(weight, "is_fully_addressable", True)
    return np.asarray(weight) if is_known else np.ones(len(weight))


def sum_by_label(
    terms: Float[AnyArray, "*rows k"], labels: Int[AnyArray, "*rows"], n_labels: int
) -> Float[AnyArray, "labels k"]:
    if namespace(terms, labels) is not np:
        return jnp.zeros((n_labels, terms.shape[-1]), terms.dtype).at[labels].add(terms)
    sums = np.zeros((n_labels, terms.shape[-1]), terms.dtype)
    np.add.at(sums, labels, terms)
    return sums
