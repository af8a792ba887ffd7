"""One request to the engine: data, settings, resamples, and what to keep of each fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple, TypeAlias

from jaxtyping import Float, Int, PyTree, Real

from .._backend.arrays import AnyArray
from .._pls.guards import Components
from .._pls.method import Method
from .._routes.columns import Scaling
from .._routes.resample import Resample
from .._routes.training_set import TrainingSet
from .learning import Learning

Backend: TypeAlias = Literal["auto", "numpy", "jax"]


class Detail(Enum):
    """What a summary reads. The less that is, the less the engine computes."""

    PREDICTIONS = auto()
    """Scores and Y loadings."""
    VECTORS = auto()
    """Weights, loadings and rotations too."""
    MODEL = auto()
    """The same, to the last digit that NIPALS would give."""


class Fit(NamedTuple):
    """What a summary is made from. On NumPy its arrays have leading axes for the resamples."""

    method: Method
    training: TrainingSet
    components: Components
    resample: Resample
    given: TrainingSet
    """`training` before the method changed any weights."""
    scalings: tuple[Scaling, Scaling]

    def refitted_path(self) -> Float[AnyArray, "... counts h q"]:
        """The held-out predictions of a method that `refits`."""
        count = self.components.x.variance.shape[-1]
        return self.method.held_out_path(self.given, self.scalings, self.resample.held, count)


Summarise: TypeAlias = Callable[[Fit], PyTree]


@dataclass(frozen=True)
class Request:
    """The static part of a job."""

    n_components: int
    detail: Detail
    has_holes: bool = False
    reweights: bool = True
    """False spares a method its `reweighted`, if the summary reads only `refitted_path`."""


class Task(NamedTuple):
    """What is done with each resample."""

    request: Request
    method: Method
    scalings: tuple[Scaling, Scaling]
    summarise: Summarise
    """Reduces a fit to what is kept. It may return a `Pooled`, and may be a pytree of arrays."""
    n_kept: Int[AnyArray, ""] | None = None
    """A traced count that the fit will be cut to, if any."""


class Job(NamedTuple):
    """Summaries come back stacked: an axis for `resamples`, then one for `crossed_with`."""

    x: Real[AnyArray, "n p"]
    y: Real[AnyArray, "n q"]
    weight: Float[AnyArray, " n"]
    """Its type is the one to compute in."""
    task: Task
    resamples: Resample | None = None
    """None is one fit on all rows, whose summary has no added axis."""
    crossed_with: Resample | None = None
    """Orders or weights that each of `resamples` is combined with."""
    counts: Float[AnyArray, " n"] | None = None
    """See `Dataset`."""
    backend: Backend = "auto"
    require_valid: Callable[[], None] = lambda: None
    """Raises if bad data is why a fit is not trusted."""
    learning: Learning | None = None
    require_learnable: Callable[[Float[AnyArray, " n"]], None] = lambda _: None
    """Raises if a step fails once it has learnt from rows with these weights."""
    input_type: str | None = None
    """The type that the data was rounded to, if X has been widened since."""
