"""jaxpls on an accelerator, beside ikpls's JAX on the same one and the best peer on the CPU."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from . import tables
from .cases import IKPLS_JAX, Case, Contender, Work
from .machine import describe_rates, measure_rates
from .race import Track
from .tasks import cv, fit, many, resampling
from .tasks.interfaces import JAX_ARRAYS
from .timing import Timing
from .workers import Worker

BATCH_ELEMENTS = 2**29
PEER_FOLDS = 10_000
"""Peers run leave-one-out on this many rows at most. Its cost is linear in them."""

_COLUMNS = (
    *("Case", "On device", "With transfers", "First call", "Device peak"),
    *("Of product rate", "Of bandwidth", "ikpls JAX on device", "Ratio"),
    *("Best CPU peer", "Ratio with transfers", "Difference"),
)
_NOTE = (
    "On device: JAX arrays in and out. With transfers: NumPy in and out. The shares count only the "
    "least work of any known algorithm."
)


class DeviceCase(NamedTuple):
    from_host: Case
    on_device: Contender
    device_peers: Sequence[Contender]


def gpu_suite(track: Track) -> None:
    """Large fits, cross-validation, permutations and many small models on JAX's default device."""
    with Worker() as worker:
        rates = worker.call(measure_rates, "jax", 64 if track.tiny else 4096)
    tables.print_heading("Accelerator", f"{_NOTE} {describe_rates(rates)}", _COLUMNS)
    ratios = {}
    for case in _cases(track):
        label, shape = case.from_host.label, case.from_host.shape
        if not track.wants(label):
            continue
        try:
            ours, with_transfers = track.time_ours(shape, case.on_device, case.from_host.ours)
        except RuntimeError as error:
            track.report_failure(label, error)
            continue
        rival = _fastest(track.race(shape, case.device_peers))
        track.jax_worker.stop()  # Frees the device's memory.
        cpu_peers = [peer for peer in case.from_host.peers if peer.library != IKPLS_JAX]
        cpu_rival = _fastest(track.race(shape, cpu_peers))
        if rival:
            ratios[label] = rival.seconds / ours.seconds
        checker = rival or cpu_rival
        tables.print_row(
            [
                label,
                *map(tables.duration, (ours.seconds, with_transfers.seconds, ours.first)),
                tables.memory(ours.peak_bytes),
                *_shares(case.from_host.least_work, rates, ours.seconds),
                *_beside(ours, rival),
                *_beside(with_transfers, cpu_rival),
                tables.disagreement(ours, checker) if checker else tables.ABSENT,
            ]
        )
    tables.print_summary(ratios)


def _cases(track: Track) -> list[DeviceCase]:
    """The most telling come first, in case the run is cut short."""
    small, n_models = track.sized(50, 10, 1, 3), 10 if track.tiny else 10_000
    permuted, n_orders = track.sized(200, 500, 1, 10), 10 if track.tiny else 1000
    many_on_device = many.case(small, n_models, JAX_ARRAYS)
    return [
        _cv_case(track, (1_000_000, 500, 1, 30), "loo"),
        _fit_case(track, (1_000_000, 500, 1, 30)),
        _cv_case(track, (2000, 500, 1, 20), "loo"),
        _cv_case(track, (100_000, 500, 10, 30), 10),
        DeviceCase(many.case(small, n_models), many_on_device.ours, many_on_device.peers),
        DeviceCase(
            resampling.permutation_case(permuted, n_orders),
            resampling.permutation_case(permuted, n_orders, JAX_ARRAYS).ours,
            resampling.permutation_jax_peers(permuted, n_orders, JAX_ARRAYS),
        ),
        _fit_case(track, (100_000, 500, 10, 30)),
        _cv_case(track, (200, 20_000, 1, 10), "loo"),
    ]


def _fit_case(track: Track, dimensions: tuple) -> DeviceCase:
    shape = track.sized(*dimensions)
    ours = fit.case(shape, JAX_ARRAYS).ours
    return DeviceCase(fit.case(shape), ours, fit.ikpls_jax_peers(shape, JAX_ARRAYS))


def _cv_case(track: Track, dimensions: tuple, folds: int | str) -> DeviceCase:
    job = cv.Job(track.sized(*dimensions), folds)
    case, ours = cv.case(job), cv.case(job, JAX_ARRAYS).ours
    most = 30 if track.tiny else PEER_FOLDS
    if job.n_folds <= most:
        return DeviceCase(case, ours, cv.ikpls_jax_peers(job, JAX_ARRAYS, BATCH_ELEMENTS))
    fewer = job._replace(shape=job.shape._replace(n=most))
    cpu_peers, device_peers = (
        cv.scaled_up(peers, most, job.shape.n)
        for peers in (cv.ikpls_peers(fewer), cv.ikpls_jax_peers(fewer, JAX_ARRAYS, BATCH_ELEMENTS))
    )
    return DeviceCase(case._replace(peers=cpu_peers), ours, device_peers)


def _fastest(timings: list[Timing]) -> Timing | None:
    return timings[0] if timings and math.isfinite(timings[0].seconds) else None


def _beside(ours: Timing, peer: Timing | None) -> list[str]:
    if peer is None:
        return [tables.ABSENT] * 2
    return [
        f"{tables.peer_time(peer)}, {peer.contender}",
        tables.times(peer.seconds / ours.seconds),
    ]


def _shares(least_work: Sequence[Work], rates: Work, seconds: float) -> list[str]:
    least = min(least_work, key=lambda work: work.seconds(rates))
    return [f"{amount / rate / seconds:.1%}" for amount, rate in zip(least, rates, strict=True)]
