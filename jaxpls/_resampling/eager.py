"""Run a sweep from Python, so that a fallback is compiled only if it is needed."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PyTree

from .._operators.dataset import Dataset, Fold
from .._operators.training_set import Route
from ..kernels._arithmetic import AnyArray
from .batches import Pooled, join, pool, repeat_last
from .overlap import overlapped
from .packing import Packed, pack, unpack
from .progress import map_with_progress
from .sweep import Program, Settings, attempt, prepare
from .xla_options import cpu_options

_CALLS_LAPACK: dict[tuple, bool] = {}


class Source(NamedTuple):
    stage: Callable[[Route], tuple[Dataset, PyTree]]
    """The data as a route wants it, and the work that its folds share."""
    require_valid: Callable[[], None]
    """Raises if bad data is why a fit is not trusted."""


class Target(NamedTuple):
    """Where the programs run, and what their results become."""

    on_cpu: bool
    to_numpy: bool
    dtype: np.dtype


class _Result(NamedTuple):
    kept: PyTree
    sums: PyTree
    trusted: Bool[AnyArray, " folds"]


def sweep_eagerly(
    plan: tuple[Route, ...],
    program: Program,
    settings: Settings,
    source: Source,
    target: Target,
    folds: Fold,
) -> PyTree:
    plan, program = prepare(plan, program)
    on_doubt = cache(source.require_valid)

    def run_route(route: Route, is_last: bool, folds: Fold) -> _Result:
        compiled = _compiled(target.on_cpu, target.dtype, is_brief=len(plan) == 1)
        with jax.enable_x64(True) if route.needs_float64 else nullcontext():
            inputs = program, settings, *source.stage(route)
            return _run_batches(compiled, route, is_last, target, inputs, folds, on_doubt)

    kept, sums, _ = _follow(plan, run_route, folds)
    return kept if sums is None else Pooled(kept, sums)


def _follow(plan: tuple[Route, ...], run_route: Callable[..., _Result], folds: Fold) -> _Result:
    """Fit on the first route, and leave the folds that it does not trust to the others."""
    result = run_route(plan[0], len(plan) == 1, folds)
    if len(plan) == 1 or result.trusted.all():
        return result
    doubted = np.flatnonzero(~result.trusted)
    refit = _follow(plan[1:], run_route, Fold(*(part[doubted] for part in folds)))
    kept = jax.tree.map(partial(_replace_rows, doubted), result.kept, refit.kept)
    return _Result(kept, _add(result.sums, refit.sums), result.trusted)


def _run_batches(
    compiled: Any,
    route: Route,
    is_last: bool,
    target: Target,
    inputs: tuple,
    folds: Fold,
    on_doubt: Callable[[], None],
) -> _Result:
    n_folds, size = len(folds.number), route.batch_size
    folds, starts = repeat_last(folds, size), range(0, n_folds, size)
    if len(starts) > 2:
        inputs = jax.tree.map(_put_if_large, inputs)

    def arguments(start: int) -> tuple:
        batch = folds if len(starts) == 1 else Fold(*(part[start : start + size] for part in folds))
        return route, is_last, target, pack((*inputs, batch, np.int32(n_folds - start)), np)

    def launch(start: int) -> Any:
        return compiled(*arguments(start))

    def finish(_: int) -> tuple[PyTree, np.ndarray]:
        nonlocal sums
        output = next(outputs)
        kept, terms, trusted = unpack(output, np.asarray) if target.to_numpy else output
        if not (trusted := np.asarray(trusted)).all():
            on_doubt()
        sums = terms if sums is None else _add(sums, terms)
        return kept, trusted

    sums = None
    overlaps = len(starts) > 1 and target.on_cpu and not _calls_lapack(compiled, *arguments(0))
    outputs = overlapped(launch, starts) if overlaps else (launch(start) for start in starts)
    with closing(outputs):
        kept, trusted = join(map_with_progress(finish, starts), n_folds)
    return _Result(kept, sums, trusted)


def _fit_batch(route: Route, is_last: bool, target: Target, arguments: Packed) -> Any:
    program, settings, data, shared, batch, n_real = unpack(arguments)
    # A route may work in a wider type than the caller's.
    program, settings = _convert((program, settings), target.dtype, data.weight.dtype)
    kept, trusted = attempt(route, program, settings, data, shared, batch)
    sums = None
    if isinstance(kept, Pooled):
        is_real = jnp.arange(len(trusted), dtype=n_real.dtype) < n_real
        kept, sums = kept.kept, pool(kept.terms, is_real & (trusted | is_last))
    result = _convert((kept, sums, trusted), data.weight.dtype, target.dtype)
    return pack(result, jnp) if target.to_numpy else result


def _convert(tree: PyTree, old: np.dtype, new: np.dtype) -> PyTree:
    if old == new:
        return tree
    return jax.tree.map(lambda leaf: leaf.astype(new) if leaf.dtype == old else leaf, tree)


@cache
def _compiled(on_cpu: bool, dtype: np.dtype, is_brief: bool) -> Any:
    options = cpu_options(dtype, is_brief) if on_cpu else None
    return jax.jit(_fit_batch, static_argnums=(0, 1, 2), compiler_options=options)


def _calls_lapack(compiled: Any, route: Route, is_last: bool, target: Target, rest: Packed) -> bool:
    """JAX's batched calls to LAPACK deadlock when two programs make them at once."""
    key = route, rest.structure, rest.kinds, tuple(map(np.shape, rest.loose))
    if key not in _CALLS_LAPACK:
        _CALLS_LAPACK[key] = "@lapack" in compiled.lower(route, is_last, target, rest).as_text()
    return _CALLS_LAPACK[key]


def _put_if_large(leaf: Any) -> Any:
    return jax.device_put(leaf) if isinstance(leaf, np.ndarray) and leaf.size > 2**15 else leaf


def _replace_rows(rows: Int[np.ndarray, " k"], whole: AnyArray, new: AnyArray) -> AnyArray:
    if isinstance(whole, Array):
        return whole.at[rows].set(new)
    whole = whole.copy()
    whole[rows] = new
    return whole


def _add(first: PyTree, second: PyTree) -> PyTree:
    return jax.tree.map(lambda one, other: one + other, first, second)
