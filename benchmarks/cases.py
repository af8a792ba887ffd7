"""What a benchmark is made of."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .data import Shape

Call: TypeAlias = Callable[[], Any]
"""Does the job once, and returns the numbers that are compared between contenders."""

IKPLS, IKPLS_JAX, SKLEARN = "ikpls", "ikpls JAX", "scikit-learn"


class Work(NamedTuple):
    """Arithmetic and memory traffic."""

    multiply_adds: float = 0
    elements: float = 0

    def seconds(self, per_second: "Work") -> float:
        return max(amount / rate for amount, rate in zip(self, per_second, strict=True))


class Contender(NamedTuple):
    """One library, with one choice of settings, doing one job."""

    library: str
    variant: str
    prepare: Callable[[np.ndarray, np.ndarray], Call]
    """Takes X and Y, and is not timed. It must be picklable."""
    guess: float = 0
    """Rough seconds. Only orders the peers, and tells `--quick` which cannot win."""
    elements: float = 0
    """Rough size of its temporaries. It is skipped if they cannot fit."""
    share: float = 1
    """The part of a long, uniform job that it does. Its time is scaled up to the whole."""

    def __str__(self) -> str:
        return f"{self.library} {self.variant}".strip()


class Case(NamedTuple):
    label: str
    shape: Shape
    ours: Contender
    peers: Sequence[Contender] = ()
    least_work: Sequence[Work] = ()
    """What each known algorithm must do at the least. The fastest sets the floor."""

    def floor(self, rates: Work) -> float:
        return min(work.seconds(rates) for work in self.least_work)
