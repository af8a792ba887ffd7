"""Choose routes and batch sizes from a rough model of their cost."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._operators.covariance_route import CovarianceRoute, FoldCovarianceRoute
from .._operators.data_route import DataRoute, PrivateDataRoute
from .._operators.observed_route import ObservedRoute
from .._operators.training_set import Route
from .staging import round_up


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


_CPU = Machine(5e10, 3e9, 2e-4, 1e6, 4e7, 2**18)


def plan_routes(work: Workload, device: Any) -> tuple[Route, ...]:
    """The cheapest route for `work`, then those that it falls back on."""
    return _plan(work, _describe(device, work.dtype))


@lru_cache(maxsize=256)
def _plan(work: Workload, machine: Machine) -> tuple[Route, ...]:
    n, p, q, a, n_folds, m = work[:6]
    block_rows = max(machine.block_elements // (p + q), min(max(4 * n_folds, 32), 256))
    if work.has_split_rows:  # A block of rows would lie on one device.
        block_rows = n
    vectors = (3 * a + 4 * q + 8) * p

    def batch_size(state: float, least: int = 1) -> int:
        fitting = min(max(machine.batch_elements / state, least), machine.memory_elements / state)
        padded = n_folds if n_folds <= 16 else round_up(n_folds, 4)
        return -(-padded // -(-padded // max(int(fitting), 1)))

    def products(rows: int, columns: int, width: int) -> float:
        """Seconds to multiply a matrix by `width` vectors."""
        per_element = max(1 / machine.elements_per_second, width / machine.multiply_adds_per_second)
        return rows * columns * per_element

    def stream(elements: float) -> float:
        return elements / machine.elements_per_second

    refresh_ratio = 8.0 if work.keeps_vectors else float(np.finfo(work.dtype).eps ** -0.25)
    careful = work.keeps_vectors or work.dtype != np.float64
    data_state = (a + 3 * q + 4) * n + (vectors if careful else (4 * q + 8) * p)
    if work.has_holes:
        size = batch_size(
            data_state + q * (a + 2) * (n + p) + (m + a * a) * p + 6 * m * a * a, least=16
        )
        return (
            ObservedRoute(size, block_rows, refresh_ratio, is_private=False),
            ObservedRoute(1, block_rows, refresh_ratio, is_private=True),
        )
    data = DataRoute(
        batch_size(data_state, least=64),
        block_rows,
        refresh_ratio,
        keeps_weights_orthogonal=careful,
    )
    own_work = n_folds * a * stream((2 * a + 3 * q) * n + 4 * q * p)
    data_seconds = own_work + n_folds / data.batch_size * (
        (2 * a + 3) * products(n, p, data.batch_size) + products(n, p, q * data.batch_size)
    )

    private_seconds = own_work + n_folds * (2 * a + 8) * stream(n * p) / 2
    if private_seconds < machine.negligible_seconds:
        return (PrivateDataRoute(batch_size(data_state + n * p), block_rows, refresh_ratio),)
    plan = data, PrivateDataRoute(1, block_rows, refresh_ratio)
    gram = (p + q) ** 2
    if work.dtype != np.float64 or gram > machine.memory_elements:
        return plan

    def sums(rows: int) -> float:
        return products(rows, p + q, int(0.7 * (p + q))) + stream(3 * rows * (p + q) + 6 * gram)

    block_rows = max(block_rows, 256)  # Each block adds to the whole Gram matrix.
    own_work = n_folds * a * stream((a + 4 * q) * p)
    shared = CovarianceRoute(batch_size(vectors + 2 * m * (p + q), least=32), block_rows)
    shared_seconds = (
        sums(n)
        + own_work
        + n_folds * a * (products(p, p, shared.batch_size) / shared.batch_size + stream(2 * m * p))
    )
    if work.keeps_vectors:  # The data route is the more accurate, so it wins where it is close.
        data_seconds = 0.8 * data_seconds - machine.negligible_seconds
    candidates: list[tuple[float, tuple[Route, ...]]] = [(data_seconds, plan)]
    if not (work.has_split_rows and m == n):
        candidates.append((shared_seconds, (shared, *plan)))
    if m > 1 and n_folds * gram <= machine.memory_elements:
        per_fold = FoldCovarianceRoute(batch_size(vectors + gram), block_rows, work.n_covering)
        seconds = n_folds * (sums(m) + stream((a + 2) * gram)) + own_work
        candidates.append((seconds + (0 if work.n_covering else sums(n)), (per_fold, *plan)))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _describe(device: Any, dtype: np.dtype) -> Machine:
    if device.platform == "cpu":
        return _CPU
    statistics = device.memory_stats()
    free = max(statistics["bytes_limit"] - statistics["bytes_in_use"], 2**20)
    # A power of two, so that small changes in what is free lead to the same programs.
    memory = 2 ** int(np.log2(free / 4)) // dtype.itemsize
    return Machine(2e13, 3e11, 2e-5, memory, memory, memory)
