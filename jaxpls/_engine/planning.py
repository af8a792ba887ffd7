"""Choose the routes and batch sizes that the cost model finds cheapest."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._backend.arrays import limits
from .._backend.chunks import even_size
from .._routes.axes import AxesRoute
from .._routes.covariance import CovarianceRoute, FoldCovarianceRoute, OwnCovarianceRoute
from .._routes.data import DataRoute, Keeps, PrivateDataRoute
from .._routes.observed import ObservedRoute
from .._routes.training_set import Route
from .._routes.wide import WideRoute
from . import costs
from .costs import Cost, Machine, Workload
from .job import Detail
from .learning import RelearningRoute, RescaledRoute

# Under this, a job is not worth starting threads for, or compiling a second route.
_THREADED_SECONDS, _NEGLIGIBLE_SECONDS = 0.012, 1e-4
# A single model stays on the data route, the more accurate, unless that takes this much longer.
_ACCURACY_FACTOR, _ACCURACY_SECONDS = 1.1, 3e-4
_MOST_TARGETS_AFRESH = 8
_LONG_SUM, _CHEAPLY_SUMMED_ELEMENTS = 128, 2**16
_SHARED_TO_STATE = 16
_FEWEST_TO_SHARE_PAIRS, _MOST_COLUMNS_TO_PAIR = 32, 128
_SMALL_COPY_ELEMENTS, _STACKED_ELEMENTS = 2**16, 2**19


class Plan(NamedTuple):
    routes: tuple[Route, ...]
    """The cheapest, then those that it falls back on."""
    seconds: float
    device: Any = None
    """Where JAX runs it. None is NumPy."""
    is_on_cpu: bool = True
    returns_numpy: bool = True


class _Candidate(NamedTuple):
    seconds: float
    route: Route


@lru_cache(maxsize=256)
def plan_routes(work: Workload, machine: Machine) -> Plan:
    if work.relearns:
        return _plan_relearning(work, machine)
    safe, *fallbacks = _safe_routes(work, machine)
    seconds = safe.seconds * work.dtype.itemsize / 8  # Its rivals work in float64.
    plan = Plan((safe.route, *fallbacks), seconds)
    if work.detail is Detail.MODEL or work.is_traced:
        seconds = seconds / _ACCURACY_FACTOR - _ACCURACY_SECONDS
    rival = min(_on_products(work, machine), default=None, key=lambda rival: rival.seconds)
    if rival is None or rival.seconds >= seconds:
        return plan
    return Plan((rival.route, *plan.routes), rival.seconds)


def _plan_relearning(work: Workload, machine: Machine) -> Plan:
    one = work._replace(relearns=False, n_resamples=1, reweights_rows=True)
    alone = plan_routes(one._replace(n_crossed=1) if work.crosses_rows else one, machine)
    n_copies = work.n_fits if work.crosses_rows else work.n_resamples
    seconds = n_copies * (alone.seconds + costs.to_relearn(work, machine))
    has_room = 4 * work.n * work.p * machine.n_threads < machine.memory_elements
    is_threaded = seconds > _THREADED_SECONDS and has_room and not work.is_traced
    n_threads = machine.n_threads if is_threaded else 1
    inner = (replace(route, n_threads=1) for route in alone.routes)
    routes = tuple(RelearningRoute.around(route, work.crosses_rows, n_threads) for route in inner)
    is_plain = work.n_crossed == 1 and not (work.has_holes or work.refits or work.calls_lapack)
    if is_plain and not machine.compile_seconds and work.n * work.p <= _SMALL_COPY_ELEMENTS:
        # Small copies cost less in passes than in calls, so they are fitted together.
        size = even_size(work.n_resamples, _STACKED_ELEMENTS // (work.n * work.p))
        routes = (replace(routes[-1], batch_size=size),)
    if work.only_rescales and not (work.is_traced or work.needs_rows):
        shared = _on_shared_data(RescaledRoute, work, machine)[0]
        if shared.seconds < seconds:
            return Plan((shared.route, *routes), shared.seconds)
    return Plan(routes, seconds)


def _on_shared_data(
    kind: type[DataRoute], work: Workload, machine: Machine
) -> tuple[_Candidate, Cost]:
    ratio = _refresh_ratio(work, machine)
    keeps = _keeps(work, machine, ratio)
    cost = costs.on_data(work, machine, sum(keeps[:3]), ratio is not None)
    route = kind(**_common(work, machine), keeps=keeps, refresh_ratio=ratio)
    return _sized(route, cost, work, machine), cost


def _safe_routes(work: Workload, machine: Machine) -> tuple[_Candidate, *tuple[Route, ...]]:
    """Those that keep the digits of NIPALS."""
    common = _common(work, machine)
    if work.has_holes:
        route = ObservedRoute(**common, is_private=False)
        shared = _sized(route, costs.with_holes(work, machine), work, machine)
        return shared, replace(route, is_private=True)

    ratio = _refresh_ratio(work, machine)
    keeps, (shared, cost) = _keeps(work, machine, ratio), _on_shared_data(DataRoute, work, machine)
    last = PrivateDataRoute(
        **common, keeps=keeps._replace(weights=True, orthogonal_weights=True), refresh_ratio=ratio
    )
    private = _sized(last, costs.on_private_copies(work, machine, cost), work, machine)
    is_cheap = private.seconds < shared.seconds + _NEGLIGIBLE_SECONDS
    # A trace compiles every route of the plan, so it does best with one that needs no fallback.
    if work.is_traced and work.has_safe_anchors:
        return (shared._replace(route=replace(shared.route, stands_alone=True)),)
    if work.is_traced:
        shares_little = work.n_fits == 1 or work.calls_lapack
        return (private,) if is_cheap or shares_little else (shared, last)
    return (private,) if is_cheap and work.n_fits == 1 else (shared, private.route)


def _on_products(work: Workload, machine: Machine) -> Iterator[_Candidate]:
    """The routes that square the condition number, and so need float64."""
    can_widen = machine.is_cpu and not work.is_traced
    if work.has_holes or work.needs_rows or not (work.dtype == np.float64 or can_widen):
        return
    common, gram = _common(work, machine), (work.p + work.q) ** 2
    # Finding the axes takes a GPU far longer than the products that they save.
    fits_axes = machine.is_cpu and min(work.n, work.p) ** 2 < machine.memory_elements
    turns_freely = work.is_rotation_invariant and work.detail is Detail.PREDICTIONS
    if work.crosses_only_orders and fits_axes and turns_freely:
        route = AxesRoute(**common, keeps=Keeps(work.needs_vectors), n_training=work.n_training)
        yield _sized(route, costs.on_axes(work, machine), work, machine, most_resamples=1)
    if work.takes_leading_pair and machine.is_cpu and work.p > 2 * work.n:
        keeps = _keeps(work, machine, None)
        cost = costs.on_wide(work, machine, 3 * keeps.rotations)
        yield _sized(WideRoute(**common, keeps=keeps), cost, work, machine)
    if work.reorders_y or gram > machine.memory_elements:
        return
    common["keeps_weights"] = _keeps(work, machine, None).weights or not work.is_autoscaled
    if work.reweights_rows:
        cost = costs.on_own_covariance(work, machine)
        yield _sized(OwnCovarianceRoute(**common), cost, work, machine)
        is_narrow = work.p + work.q <= _MOST_COLUMNS_TO_PAIR
        if is_narrow and work.n_fits >= _FEWEST_TO_SHARE_PAIRS and not work.has_split_rows:
            route = OwnCovarianceRoute(**common, shares_pairs=True)
            yield _sized(route, costs.on_shared_pairs(work, machine), work, machine)
        return
    if not (work.has_split_rows and work.n_left_out == work.n):
        yield _sized(CovarianceRoute(**common), costs.on_covariance(work, machine), work, machine)
    if work.n_left_out > 1 and work.n_resamples * gram <= machine.memory_elements:
        route = FoldCovarianceRoute(**common, n_covering=work.n_covering)
        yield _sized(route, costs.on_fold_covariance(work, machine), work, machine)


def _sized(
    route: Route, cost: Cost, work: Workload, machine: Machine, most_resamples: int | None = None
) -> _Candidate:
    """`route` with batches that fit the cache, and share each reading of a large matrix."""
    shared = cost.shared_shape[0] * cost.shared_shape[1]
    size = max(
        machine.batch_elements / cost.state, min(_SHARED_TO_STATE * shared / cost.state, 128)
    )
    size = max(int(min(size, machine.memory_elements / cost.state)), 1)
    if work.refits_together and not machine.compile_seconds:
        size = max(min(size, _STACKED_ELEMENTS // (work.n * max(work.p, work.n_held))), 1)
    elif work.refits or (work.calls_lapack and machine.is_cpu and machine.compile_seconds):
        size = 1
    seconds = cost.seconds(work, machine, min(size, work.n_fits))
    n_threads = machine.n_threads if seconds > _THREADED_SECONDS and not work.is_traced else 1

    crossed_size = even_size(work.n_crossed, size)
    n_batches = -(-work.n_resamples // min(max(size // crossed_size, 1), most_resamples or size))
    if n_batches > 1 or not shared:  # Every thread gets as many.
        n_batches += -n_batches % n_threads
    else:  # BLAS's own threads share the products.
        n_threads = n_threads if route.sums_products or crossed_size < work.n_crossed else 1
    size = -(-work.n_resamples // n_batches)
    route = replace(route, batch_size=size, crossed_batch_size=crossed_size, n_threads=n_threads)
    return _Candidate(seconds, route)


def _common(work: Workload, machine: Machine) -> dict[str, Any]:
    # A block of split rows would lie on one device.
    block = 2**62 if work.has_split_rows else machine.block_elements
    return {
        "input_eps": limits(np.dtype(work.input_type or work.dtype))[0],
        "block_elements": block,
    }


def _needs_every_digit(work: Workload) -> bool:
    return work.detail is Detail.MODEL or work.dtype != np.float64


def _refresh_ratio(work: Workload, machine: Machine) -> float | None:
    """Y'X afresh costs q products, and an update costs one, for the loadings."""
    if not work.reads_cross:
        return None
    needs_every_digit = _needs_every_digit(work)
    # On a GPU a few products cost what one does, and a branch makes it wait for the host.
    if work.q <= _MOST_TARGETS_AFRESH and (work.detail is Detail.MODEL or not machine.is_cpu):
        return None
    if work.q == 1 and (needs_every_digit or not work.needs_vectors):
        return None
    return 4.0 if needs_every_digit else limits(work.dtype)[0] ** -0.25


def _keeps(work: Workload, machine: Machine, refresh_ratio: float | None) -> Keeps:
    vectors = work.needs_vectors
    has_no_fallback = work.is_traced and not work.is_autoscaled
    in_loop = work.reads_vectors or refresh_ratio is not None
    orthogonal = _needs_every_digit(work) or has_no_fallback or (vectors and not work.is_autoscaled)
    return Keeps(
        weights=vectors or orthogonal,
        orthogonal_weights=orthogonal,
        rotations=vectors,
        loadings=vectors,
        loadings_in_loop=in_loop,
        cross=work.reads_cross,
        n_partial_sums=_n_partial_sums(work, machine),
    )


def _n_partial_sums(work: Workload, machine: Machine) -> int:
    """On a CPU, XLA adds the rows one by one, which doubles a model's error beside BLAS.

    It does better unaided for several targets, unless X is small.
    """
    is_xla_cpu = machine.is_cpu and machine.compile_seconds
    if not is_xla_cpu or work.detail is not Detail.MODEL or work.n < _LONG_SUM:
        return 1
    if work.n * work.p <= _CHEAPLY_SUMMED_ELEMENTS and work.q <= _MOST_TARGETS_AFRESH:
        return 8
    return 4 if work.q == 1 else 1  # More would slow the product down.
