"""The one cost model: roughly how long each route takes, and how much it holds for a resample."""

from typing import Any, NamedTuple

import numpy as np

from .._backend.devices import free_bytes
from .._backend.threads import N_CORES, N_THREADS
from .job import Detail


class Workload(NamedTuple):
    """All that a plan depends on. Earlier calls play no part, so a repeat gives the same bits."""

    n: int
    p: int
    q: int
    n_components: int
    detail: Detail
    dtype: np.dtype
    n_resamples: int = 1
    n_crossed: int = 1
    n_held: int = 0
    n_left_out: int = 0
    """The most rows that a resample takes out of training."""
    n_training: int = 0
    """The most that it leaves in."""
    n_covering: int = 0
    """So many leading resamples leave every row out exactly once between them. Zero if none do."""
    reweights_rows: bool = False
    reorders_y: bool = False
    crosses_only_orders: bool = False
    has_holes: bool = False
    is_autoscaled: bool = True
    reads_vectors: bool = False
    reads_cross: bool = True
    is_symmetric: bool = False
    is_rotation_invariant: bool = True
    takes_leading_pair: bool = False
    """Whether the method leaves the choice of weights to the route."""
    iterates: bool = False
    calls_lapack: bool = False
    needs_rows: bool = False
    refits: bool = False
    refits_together: bool = False
    """Whether the method can refit several folds at once on NumPy."""
    relearns: bool = False
    """Whether each resample learns the steps again."""
    only_rescales: bool = False
    crosses_rows: bool = False
    input_type: str | None = None
    is_traced: bool = False
    has_split_rows: bool = False
    has_safe_anchors: bool = False
    """Whether every training set has two of the three anchors, and keeps half the digits."""

    @property
    def n_fits(self) -> int:
        return self.n_resamples * self.n_crossed

    @property
    def needs_vectors(self) -> bool:
        """Even the predictions of a symmetric method come with scores that need them."""
        return self.detail is not Detail.PREDICTIONS or self.reads_vectors or self.is_symmetric


class Machine(NamedTuple):
    """Rates are for float64, and sizes are in array elements."""

    multiply_adds_per_second: float
    elements_per_second: float
    """Read by one pass over an array."""
    seconds_per_call: float
    """What each operation on arrays costs, however small they are."""
    batch_elements: float
    """The state of one batch should stay under this, for the cache's sake."""
    memory_elements: float
    block_elements: int
    n_threads: int = 1
    compile_seconds: float = 0
    is_cpu: bool = True

    def products(self, rows: int, columns: int, width: float) -> float:
        """Seconds to multiply a matrix by `width` vectors."""
        # With more than one vector, BLAS first repacks the matrix.
        passes = 1 if width <= 1 or not self.is_cpu else 3
        per_element = passes / self.elements_per_second + width / self.multiply_adds_per_second
        return rows * columns * per_element

    def stream(self, elements: float, n_calls: float = 0) -> float:
        return elements / self.elements_per_second + n_calls * self.seconds_per_call


NUMPY = Machine(2.2e10 * N_CORES, 6e9, 2e-6, 1.5e6, 4e7, 2**19, N_THREADS)
_XLA_CPU = Machine(2e10 * N_CORES, 6e9, 3e-7, 1e6, 4e7, 2**18, N_THREADS, compile_seconds=1)
LEAST_COMPILE_SECONDS = 1.0
TRANSFERRED_ELEMENTS_PER_SECOND = 1e9


def machine_for(device: Any, dtype: np.dtype) -> Machine:
    """What JAX can do on `device`."""
    if device.platform == "cpu":
        return _XLA_CPU
    room = free_bytes(device) // 4 // dtype.itemsize
    return Machine(2e13, 3e11, 2e-6, room, room, room, compile_seconds=2, is_cpu=False)


class Cost(NamedTuple):
    """Of one route."""

    once: float
    """Seconds."""
    each: float
    """Seconds for each fit, without products with a matrix that the batch shares."""
    state: float
    """Elements that each fit holds."""
    shared_shape: tuple[int, int] = (0, 0)
    n_products: float = 0
    """Of each fit with the shared matrix."""

    def seconds(self, work: Workload, machine: Machine, batch_size: int) -> float:
        per_batch = self.n_products * machine.products(*self.shared_shape, batch_size)
        per_batch += machine.stream(0, _CALLS_PER_FIT + _CALLS_PER_COMPONENT * work.n_components)
        return self.once + work.n_fits * (self.each + per_batch / batch_size)


_CALLS_PER_FIT, _CALLS_PER_COMPONENT = 200, 50
_PASSES_TO_RELEARN, _SQUARINGS = 30, 3
_PASSES_TO_DESCRIBE = 40  # Over each column's moments, to centre and scale it.


def on_data(work: Workload, machine: Machine, n_vectors: int, updates_cross: bool) -> Cost:
    """`n_vectors` is how many of the weights, loadings and rotations are kept."""
    n, p, q, a = work[:4]
    per_component = (3 * a + 8 * q + 12) * n + (a * n_vectors + 8 * q * work.reads_cross + 8) * p
    each = machine.stream(a * per_component + _PASSES_TO_DESCRIBE * p)
    each += a * q * p * (min(q, p) + n_vectors * a / 2) / machine.multiply_adds_per_second
    state = (2 * a + 3 * q + 4) * n + (a * n_vectors + 3 * q + 8) * p + _summary_state(work)
    n_crosses = a if work.reads_cross else 1
    afresh = a + n_crosses * q + a * (n_vectors > 1) / 4
    n_products = 2 + (2 * a + 2 * q if updates_cross else afresh)
    return Cost(machine.stream(8 * n * p), each, state, (n, p), n_products)


def on_wide(work: Workload, machine: Machine, n_vectors: int) -> Cost:
    """Each fit sums the products of its rows, and finds its vectors after the loop."""
    n, p, q, a = work[:4]
    loop = on_data(work._replace(p=2 * n), machine, n_vectors, False)
    each = loop.each + machine.products(n, p, 0.8 * n) + a * machine.products(n, n, q)
    each += machine.stream((_PASSES_TO_DESCRIBE + 2 * n + a * n_vectors) * p + 8 * n * n)
    each += a * _SQUARINGS * q**3 / machine.multiply_adds_per_second
    state = loop.state + 2 * n * n + (a * n_vectors + 8) * p
    return Cost(machine.stream(8 * n * p), each, state, (n, p), 2 + a * n_vectors)


def on_private_copies(work: Workload, machine: Machine, shared: Cost) -> Cost:
    size = work.n * work.p
    each = shared.each + machine.stream((30 + shared.n_products) * size)
    return Cost(0, each, shared.state + 3 * size)


def most_stacked(work: Workload, machine: Machine) -> int:
    """How many data sets to fit at a time under the caller's `vmap`."""
    each = work.n_fits * (work.n * work.p + on_data(work, machine, 3, False).state)
    return max(int(machine.batch_elements / 2 / each), 1)


def to_relearn(work: Workload, machine: Machine) -> float:
    """Seconds for one pass of the steps."""
    return machine.stream(_PASSES_TO_RELEARN * work.n * work.p, _CALLS_PER_FIT)


def with_holes(work: Workload, machine: Machine) -> Cost:
    n, p, q, a = work[:4]
    cost, h = on_data(work, machine, 3, False), work.n_held
    state = cost.state + q * (a + 2) * (n + p) + (h + a * a) * p + 6 * h * a * a
    return cost._replace(state=state, n_products=a * (2 + q) * (a / 2 + 3))


def on_covariance(work: Workload, machine: Machine) -> Cost:
    """Folds share X'X, and correct each product for the rows that they leave out."""
    n, p, q, a = work[:4]
    m, loop = work.n_left_out, _loop_on_covariance(work, machine, p)
    each = loop.each + machine.stream((2 * a + 8) * m * p) + machine.products(m, p, q + a)
    return Cost(_sums(work, machine, n), each, loop.state + 2 * m * (p + q), (p, p), a)


def on_fold_covariance(work: Workload, machine: Machine) -> Cost:
    """Each fold subtracts the products of its rows from the whole."""
    once = work.n_resamples * _sums(work, machine, work.n_left_out)
    once += 0 if work.n_covering else _sums(work, machine, work.n)
    return _with_own_gram(work, machine)._replace(once=once)


def on_own_covariance(work: Workload, machine: Machine) -> Cost:
    cost, rows = _with_own_gram(work, machine), min(work.n, machine.block_elements // work.p)
    each = cost.each + _sums(work, machine, work.n) - machine.stream(0, _CALLS_TO_SUM)
    return cost._replace(each=each, state=cost.state + 3 * work.n + rows * work.p)


def on_shared_pairs(work: Workload, machine: Machine) -> Cost:
    """The products of all pairs of columns are made afresh for each batch."""
    cost, n_pairs = _with_own_gram(work, machine), (work.p + work.q + 2) ** 2 // 2
    each = cost.each + machine.stream(_PASSES_TO_WEIGHT * work.n)
    return Cost(0, each, cost.state + 3 * work.n + 2 * n_pairs, (work.n, n_pairs), 1)


def on_axes(work: Workload, machine: Machine) -> Cost:
    n, p, q, a = work[:4]
    rank = min(work.n_training, p)
    decompose = machine.products(n, p, 2 * rank) + machine.products(rank, rank, 40 * rank)
    once = work.n_resamples * (decompose + machine.stream(12 * n * p + 1000 * rank**2, 100))
    loop = _loop_on_covariance(work, machine, rank)
    each = loop.each + machine.stream(12 * n * q)
    return Cost(once, each, loop.state + 4 * n * q, (n, rank), q + a * work.n_held / n)


_CALLS_TO_SUM, _PASSES_TO_WEIGHT = 60, 8
_SUMMARISED_ROWS = 256  # Summaries take held-out rows in blocks.


def _sums(work: Workload, machine: Machine, n_rows: int) -> float:
    width = work.p + work.q
    passes = machine.stream(4 * n_rows * width + 12 * width**2, _CALLS_TO_SUM)
    return machine.products(n_rows, width, 0.6 * width) + passes


def _loop_on_covariance(work: Workload, machine: Machine, p: int) -> Cost:
    _, _, q, a = work[:4]
    each = machine.stream((a * (2 * a + 10 * q + 24) + _PASSES_TO_DESCRIBE) * p)
    return Cost(0, each, (3 * a + 3 * q + 8) * p + _summary_state(work))


def _with_own_gram(work: Workload, machine: Machine) -> Cost:
    loop, gram = _loop_on_covariance(work, machine, work.p), (work.p + work.q) ** 2
    each = loop.each + machine.stream((work.n_components + 4) * gram)
    each += machine.products(work.n_held, work.p, work.n_components)
    held = min(work.n_held, _SUMMARISED_ROWS) * work.p
    return Cost(0, each, loop.state + gram + held + work.n_components * work.n_held)


def _summary_state(work: Workload) -> int:
    # An iteration goes on until the slowest of its batch has converged, so those are kept small.
    iteration = 16 * work.iterates * work.q * work.p
    return (
        work.q * work.n_components * (work.n_components + min(work.n_held, _SUMMARISED_ROWS))
        + iteration
    )
