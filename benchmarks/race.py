"""Find the fastest peer without waiting for the slow ones."""

import math
import pickle
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import psutil

from .cases import IKPLS_JAX, Contender, Work
from .data import Shape, write_data
from .machine import installed, measure_rates
from .timing import Timing, time_contender
from .workers import Worker

CLEARLY_SLOWER = 1.3
IMPLAUSIBLE = 2.5
"""`--quick` skips a variant that is guessed to take this many times as long as another."""


class Track:
    """The workers and data files of one run."""

    def __init__(self, quick: bool, tiny: bool, only: str, seed: int, against: str) -> None:
        self.quick, self.tiny, self.only, self.seed = quick, tiny, only, seed
        self.against = against
        self.budget = 0.01 if tiny else 0.3 if quick else 2.0
        self.longest_call = 40.0 if quick else 300.0
        self.patience = 0.2 if quick else 5.0
        self.numpy_worker = Worker(JAX_PLATFORMS="cpu")
        # ikpls closes over X. By default JAX would copy it into the program, which is slow.
        self.jax_worker = Worker(JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS="1")
        self.root = Path(tempfile.mkdtemp(prefix="jaxpls-benchmarks-"))
        self.failed = False
        self.races: dict[bytes, list[Timing]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.numpy_worker.stop()
        self.jax_worker.stop()
        shutil.rmtree(self.root)

    @cached_property
    def cpu_rates(self) -> Work:
        return self.numpy_worker.call(measure_rates, "numpy", 64 if self.tiny else 2048)

    def wants(self, label: str) -> bool:
        return self.only.lower() in label.lower()

    def report_failure(self, label: str, error: Exception) -> None:
        """The other rows are still worth having, so the run goes on and fails at its end."""
        print(f"jaxpls failed on {label}: {str(error)[:500]}", file=sys.stderr)
        self.failed = True

    def sized(self, *dimensions: Any) -> Shape:
        shape = Shape(*dimensions)
        return shape.tiny() if self.tiny else shape

    def data(self, shape: Shape) -> Path:
        """A worker makes it, since a child inherits its parent's peak memory."""
        folder = self.root / f"{shape.n}-{shape.p}-{shape.q}-{shape.dtype}-{shape.source}"
        if not folder.exists():
            folder.mkdir()
            self.numpy_worker.call(write_data, shape, folder)
        return folder

    def time_ours(self, shape: Shape, *contenders: Contender, once: bool = False) -> list[Timing]:
        """In a fresh process, so that the first call and the peak memory are a user's."""
        folder, budget = self.data(shape), 0 if once else self.budget
        with Worker() as worker:
            return [worker.call(time_contender, c, folder, math.inf, budget) for c in contenders]

    def race(self, shape: Shape, peers: Sequence[Contender]) -> list[Timing]:
        """The peers' timings, the fastest first. Each is stopped once it has clearly lost."""
        key = pickle.dumps((shape, peers))
        if key not in self.races:
            timings, limit = [], math.inf
            for peer in self._entrants(peers):
                if timing := self._time_peer(shape, peer, limit):
                    timings.append(timing)
                    limit = min(limit, CLEARLY_SLOWER * timing.seconds + self.patience)
            self.races[key] = sorted(timings, key=lambda timing: timing.seconds)
        return self.races[key]

    def _entrants(self, peers: Sequence[Contender]) -> list[Contender]:
        room = psutil.virtual_memory().available / 3
        peers = [peer for peer in peers if installed(peer.library) and 8 * peer.elements < room]
        peers.sort(key=lambda peer: (peer.library == IKPLS_JAX, peer.guess))
        if not self.quick or not peers:
            return peers
        plausible = max(IMPLAUSIBLE * min(peer.guess for peer in peers), 0.15)
        peers = [peer for peer in peers if peer.guess <= plausible]
        compiled = [peer for peer in peers if peer.library == IKPLS_JAX]
        others = [peer for peer in peers if peer.library != IKPLS_JAX]
        return others + compiled[: 1 if others else 2]

    def _time_peer(self, shape: Shape, peer: Contender, limit: float) -> Timing | None:
        worker = self.jax_worker if peer.library == IKPLS_JAX else self.numpy_worker
        limit = min(limit, self.longest_call / peer.share)
        arguments = peer, self.data(shape), limit, self.budget
        try:
            return worker.call(time_contender, *arguments, timeout=limit * peer.share + 40)
        except TimeoutError:
            return Timing(peer, math.inf, stopped_after=limit)
        except RuntimeError as error:
            print(f"{peer} failed on {shape}: {str(error)[:200]}", file=sys.stderr)
            return None
