"""Run a sweep from Python, so that a fallback is compiled only if it is needed."""

from collections.abc import Callable
from contextlib import closing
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

# These cut the time to compile by more than half, and the programs run no slower.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "tree_reduction_rewriter",  # Long sums go to a library anyway.
}
if jax.__version_info__ < (0, 11):
    _CPU_OPTIONS["xla_cpu_use_fusion_emitters"] = False

_CALLS_LAPACK: dict[tuple, bool] = {}


class Source(NamedTuple):
    """Where a sweep gets its data, and where its results go."""

    stage: Callable[[Route], tuple[Dataset, PyTree]]
    """The data as a route wants it, and the work that its folds share."""
    require_valid: Callable[[], None]
    """Raises if bad data is why a fit is not trusted."""
    on_cpu: bool
    to_numpy: bool


class _Result(NamedTuple):
    kept: PyTree
    sums: PyTree
    trusted: Bool[AnyArray, " folds"]


def sweep_eagerly(
    plan: tuple[Route, ...], program: Program, settings: Settings, source: Source, folds: Fold
) -> PyTree:
    source = source._replace(require_valid=cache(source.require_valid))
    kept, sums, _ = _follow(*prepare(plan, program), settings, source, folds)
    return kept if sums is None else Pooled(kept, sums)


def _follow(
    plan: tuple[Route, ...], program: Program, settings: Settings, source: Source, folds: Fold
) -> _Result:
    """Fit on the first route, and leave the folds that it does not trust to the others."""
    result = _run_route(plan[0], len(plan) == 1, program, settings, source, folds)
    if len(plan) == 1 or result.trusted.all():
        return result
    doubted = np.flatnonzero(~result.trusted)
    refit = _follow(plan[1:], program, settings, source, Fold(*(part[doubted] for part in folds)))
    kept = jax.tree.map(partial(_replace_rows, doubted), result.kept, refit.kept)
    return _Result(kept, _add(result.sums, refit.sums), result.trusted)


def _run_route(
    route: Route, is_last: bool, program: Program, settings: Settings, source: Source, folds: Fold
) -> _Result:
    n_folds, size = len(folds.number), route.batch_size
    folds, starts = repeat_last(folds, size), range(0, n_folds, size)
    inputs = program, settings, *source.stage(route)
    if len(starts) > 2 or not source.on_cpu:
        inputs = jax.tree.map(_put_if_large, inputs)
    run = _compiled(source.on_cpu)

    def arguments(start: int) -> tuple:
        batch = folds if len(starts) == 1 else Fold(*(part[start : start + size] for part in folds))
        everything = *inputs, batch, np.int32(n_folds - start)
        return route, is_last, source.to_numpy, pack(everything, np)

    def finish(_: int) -> tuple[PyTree, np.ndarray]:
        nonlocal sums
        output = next(outputs)
        kept, terms, trusted = unpack(output, np.asarray) if source.to_numpy else output
        if not (trusted := np.asarray(trusted)).all():
            source.require_valid()
        sums = terms if sums is None else _add(sums, terms)
        return kept, trusted

    def launch(start: int) -> Any:
        return run(*arguments(start))

    overlaps = len(starts) > 1 and source.on_cpu and not _calls_lapack(*arguments(0))
    sums = None
    outputs = overlapped(launch, starts) if overlaps else (launch(start) for start in starts)
    with closing(outputs):
        kept, trusted = join(map_with_progress(finish, starts), n_folds)
    return _Result(kept, sums, trusted)


def _fit_batch(route: Route, is_last: bool, packs: bool, arguments: Packed) -> Any:
    *inputs, n_real = unpack(arguments)
    kept, trusted = attempt(route, *inputs)
    sums = None
    if isinstance(kept, Pooled):
        is_real = jnp.arange(len(trusted), dtype=n_real.dtype) < n_real
        kept, sums = kept.kept, pool(kept.terms, is_real & (trusted | is_last))
    return pack((kept, sums, trusted), jnp) if packs else (kept, sums, trusted)


@cache
def _compiled(on_cpu: bool) -> Any:
    options = _CPU_OPTIONS if on_cpu else None
    return jax.jit(_fit_batch, static_argnums=(0, 1, 2), compiler_options=options)


def _calls_lapack(route: Route, is_last: bool, packs: bool, arguments: Packed) -> bool:
    """JAX's batched calls to LAPACK deadlock when two programs make them at once."""
    key = route, arguments.structure, arguments.kinds, tuple(map(np.shape, arguments.loose))
    if key not in _CALLS_LAPACK:
        lowered = _compiled(True).lower(route, is_last, packs, arguments)
        _CALLS_LAPACK[key] = "@lapack" in lowered.as_text()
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
