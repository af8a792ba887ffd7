"""Choose routes and batch sizes from a rough model of their cost."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._operators.covariance_route import CovarianceRoute, FoldCovarianceRoute
from .._operators.data_route import DataRoute, PrivateDataRoute
from .._operators.observed_route import ObservedRoute
from .._operators.training_set import Route
from .._resampling.overlap import N_AT_ONCE
from .padding import round_up


class Workload(NamedTuple):
    n: int
    p: int
    q: int
    n_components: int
    n_folds: int
    n_removed: int
    """Rows that a fold takes out of training."""
    n_covering: int
    keeps_vectors: bool
    """Whether weights and loadings are kept. They need more digits than predictions do."""
    dtype: np.dtype
    has_holes: bool = False
    has_split_rows: bool = False
    reads_loadings: bool = False
    iterates: bool = False
    is_on_host: bool = False
    """Whether NumPy can read the data now, and so sum its products in float64."""


class Machine(NamedTuple):
    """Only the ratios matter. Sizes are in array elements."""

    multiply_adds_per_second: float
    elements_per_second: float
    negligible_seconds: float
    """Below this, a second program's compile time outweighs anything it could save."""
    batch_elements: float
    """The state of one batch of folds should stay under this, for the cache's sake."""
    memory_elements: float
    block_elements: int
    n_at_once: int = 1
    """Batches that run side by side."""

    def products(self, rows: int, columns: int, width: float) -> float:
        """Seconds to multiply a matrix by `width` vectors."""
        per_element = max(1 / self.elements_per_second, width / self.multiply_adds_per_second)
        return rows * columns * per_element

    def stream(self, elements: float) -> float:
        return elements / self.elements_per_second


_CPU = Machine(8e10, 6e9, 1e-4, 1e6, 4e7, 2**18, N_AT_ONCE)
_HOST_SECONDS_PER_SUM = 3e-5


def plan_routes(work: Workload, device: Any) -> tuple[Route, ...]:
    """The cheapest route for `work`, then those that it falls back on."""
    return _plan(work, _describe(device, work.dtype))


def most_stacked(work: Workload, device: Any) -> int | None:
    """How many data sets to fit at a time under the caller's `vmap`. A GPU takes them all."""
    if device.platform != "cpu":
        return None
    elements = work.n_folds * (work.n * work.p + _data_state(work))
    return max(int(_CPU.batch_elements / 2 / elements), 1)


@lru_cache(maxsize=256)
def _plan(work: Workload, machine: Machine) -> tuple[Route, ...]:
    if work.has_holes:
        return _with_holes(work, machine)
    seconds, plan = _on_data(work, machine)
    if len(plan) == 1 or not (work.dtype == np.float64 or work.is_on_host):
        return plan
    seconds *= work.dtype.itemsize / 8  # Its rivals work in float64.
    if work.keeps_vectors:  # The data route is the more accurate, so it wins where it is close.
        seconds = 0.8 * seconds - 3 * machine.negligible_seconds
    rivals = [(time, (route, *plan)) for time, route in _on_covariance(work, machine)]
    return min([(seconds, plan), *rivals], key=lambda candidate: candidate[0])[1]


def _with_holes(work: Workload, machine: Machine) -> tuple[Route, ...]:
    n, p, q, a, _, m = work[:6]
    state = _data_state(work) + q * (a + 2) * (n + p) + (m + a * a) * p + 6 * m * a * a
    common = _block_rows(work, machine), _refresh_ratio(work)
    return (
        ObservedRoute(_batch_size(work, machine, state, least=16), *common, is_private=False),
        ObservedRoute(1, *common, is_private=True),
    )


def _on_data(work: Workload, machine: Machine) -> tuple[float, tuple[Route, ...]]:
    n, p, q, a, n_folds = work[:5]
    common = _block_rows(work, machine), _refresh_ratio(work)
    own_work = n_folds * a * machine.stream((2 * a + 6 * q + 16) * n + (4 * q + 8) * p)
    private_seconds = own_work + n_folds * (2 * a + 8) * machine.stream(n * p) / 2
    if private_seconds < machine.negligible_seconds:
        size = _batch_size(work, machine, _data_state(work) + n * p)
        return private_seconds, (PrivateDataRoute(size, *common),)

    # An iteration goes on until the slowest fold of its batch has converged, so keep those small.
    state = _data_state(work) + 64 * work.iterates * q * p
    # Folds share each reading of X, which is worth more the larger X is beside their own state.
    is_cached = n * p <= machine.batch_elements
    least = min(8 * n * p // state, 32 if is_cached else 128)
    size = _batch_size(work, machine, state, least, splits=is_cached)
    data = DataRoute(
        size,
        *common,
        keeps_weights_orthogonal=_is_careful(work),
        recomputes_cross=q == 1 and not (work.keeps_vectors or work.reads_loadings),
    )
    per_batch = (2 * a + 6) * machine.products(n, p, size) + machine.products(n, p, q * size)
    return own_work + n_folds / size * per_batch, (data, PrivateDataRoute(1, *common))


def _on_covariance(work: Workload, machine: Machine) -> Iterator[tuple[float, Route]]:
    n, p, q, a, n_folds, m = work[:6]
    gram, vectors = (p + q) ** 2, (3 * a + 4 * q + 8) * p
    if gram > machine.memory_elements:
        return

    def sums(rows: int) -> float:
        products = machine.products(rows, p + q, 0.7 * (p + q))
        return products + machine.stream(3 * rows * (p + q) + 6 * gram)

    block_rows = max(_block_rows(work, machine), 256)  # Each block adds to the whole Gram matrix.
    own_work = n_folds * a * machine.stream((a + 4 * q + 8) * p)
    if not (work.has_split_rows and m == n):
        size = _batch_size(work, machine, vectors + 2 * m * (p + q), least=32)
        each = machine.products(p, p, size) / size + machine.stream(2 * m * p)
        start = machine.products(m, p, 4 * q) + machine.stream(6 * m * (p + q))
        route = CovarianceRoute(size, block_rows, input_type=work.dtype)
        yield sums(n) + own_work + n_folds * (start + a * each), route
    if m > 1 and n_folds * gram <= machine.memory_elements:
        size = _batch_size(work, machine, vectors + gram + (a + 3 * q) * m)
        seconds = own_work + n_folds * (sums(m) + machine.stream((a + 2) * gram))
        seconds += n_folds * work.is_on_host * _HOST_SECONDS_PER_SUM
        route = FoldCovarianceRoute(size, block_rows, work.n_covering, input_type=work.dtype)
        yield seconds + (0 if work.n_covering else sums(n)), route


def _batch_size(
    work: Workload, machine: Machine, state: float, least: int = 1, splits: bool = True
) -> int:
    """Equal batches of folds that each have `state` elements, and that keep the cores busy."""
    fitting = min(max(machine.batch_elements / state, least), machine.memory_elements / state)
    n_folds = work.n_folds if work.n_folds <= 16 else round_up(work.n_folds, 4)
    if 32 < fitting < n_folds:  # Matrix products fill their registers 32 folds at a time.
        fitting -= fitting % 32
    n_batches = -(-n_folds // max(int(fitting), 1))
    seconds = machine.stream(work.n_components * n_folds * state)
    is_long = seconds > (3 if n_folds > 16 else 20) * machine.negligible_seconds
    if n_batches > 1 or (splits and is_long):
        n_batches += -n_batches % machine.n_at_once
    return -(-n_folds // n_batches)


def _block_rows(work: Workload, machine: Machine) -> int:
    if work.has_split_rows:  # A block of rows would lie on one device.
        return work.n
    return max(machine.block_elements // (work.p + work.q), min(max(4 * work.n_folds, 32), 256))


def _data_state(work: Workload) -> int:
    n, p, q, a = work[:4]
    return (a + 3 * q + 4) * n + (3 * a * _is_careful(work) + 4 * q + 8) * p


def _is_careful(work: Workload) -> bool:
    return work.keeps_vectors or work.dtype != np.float64


def _refresh_ratio(work: Workload) -> float:
    return 8.0 if work.keeps_vectors else float(np.finfo(work.dtype).eps ** -0.25)


def _describe(device: Any, dtype: np.dtype) -> Machine:
    if device.platform == "cpu":
        return _CPU
    statistics = device.memory_stats()
    free = max(statistics["bytes_limit"] - statistics["bytes_in_use"], 2**20)
    # A power of two, so that small changes in what is free lead to the same programs.
    memory = 2 ** int(np.log2(free / 4)) // dtype.itemsize
    return Machine(2e13, 3e11, 2e-5, memory, memory, memory)
