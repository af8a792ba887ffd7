"""Every feature through every interface, on shapes drawn afresh from the seed."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .cases import Case
from .comparison import compare
from .data import Shape
from .machine import installed
from .race import Track
from .tasks import batches, calibration, cv, fit, methods, predict, resampling
from .tasks.interfaces import ESTIMATOR, FRAMES, JAX_ARRAYS, JIT, NUMPY

SIZES = {
    "small": ((40, 150), (12, 60)),
    "tall": ((5000, 30_000), (40, 200)),
    "wide": ((60, 150), (2000, 8000)),
}
"""The ranges of rows and of columns."""
N_RESAMPLES = 200
FRAME = "data frame"
FUNCTIONS = NUMPY, JAX_ARRAYS, JIT, FRAME


class Feature(NamedTuple):
    case: Callable[[Shape, str], Case]
    interfaces: Sequence[str] = (*FUNCTIONS, ESTIMATOR)
    targets: Sequence[int] = (1, 10, 100)
    sizes: Sequence[str] = tuple(SIZES)


def _method(name: str, **limits: Sequence) -> Feature:
    return Feature(lambda shape, via: methods.case(name, cv.Job(shape, 10), via), **limits)


def _new_rows(member: str) -> Feature:
    return Feature(lambda shape, via: predict.case(shape, shape.n, member, via))


def _resampled(case: Callable[..., Case]) -> Feature:
    return Feature(lambda shape, via: case(shape, N_RESAMPLES, via), FUNCTIONS)


FEATURES = [
    Feature(fit.case),
    _new_rows("predict"),
    _new_rows("transform"),
    Feature(lambda shape, via: cv.case(cv.Job(shape, 10), via)),
    Feature(resampling.selection_case),
    _method("Canonical", targets=(10, 100)),
    _method("SVD", targets=(10, 100)),
    _method("CCA", targets=(10, 100), sizes=("tall",)),
    _method("SIMPLS"),
    _method("OPLS", targets=(1,)),
    _method("Sparse"),
    _method(methods.MISSING, targets=(1,)),
    Feature(calibration.case, FUNCTIONS),
    _resampled(resampling.permutation_case),
    _resampled(resampling.bootstrap_case),
    Feature(batches.case, (NUMPY, JAX_ARRAYS, FRAME), sizes=("tall",)),
    _method("MSC", targets=(1, 10)),
    _method("blocks", targets=(1, 10)),
    _method("Kernel", targets=(1, 10), sizes=("small", "wide")),
    _method("Local", targets=(1, 10), sizes=("small", "wide")),
]


def survey_suite(track: Track) -> None:
    """Each feature through each interface, on fresh shapes of every kind, in both precisions."""
    rng = np.random.default_rng(track.seed)
    cases = [case for feature in FEATURES for case in _cases(track, feature, rng)]
    compare(track, "Survey", f"Drawn from seed {track.seed}. The peers get NumPy arrays.", cases)


def _cases(track: Track, feature: Feature, rng: np.random.Generator) -> Iterator[Case]:
    """One case for each interface. Between them they meet every size, target count and type."""
    deal = partial(_dealt, rng, len(feature.interfaces))
    frames = [library for library in FRAMES if installed(library)] or [NUMPY]
    settings = map(deal, (feature.sizes, feature.targets, ("float64", "float32"), frames))
    for interface, size, q, dtype, frame in zip(feature.interfaces, *settings, strict=True):
        n, p = (round(np.exp(rng.uniform(*np.log(limits)))) for limits in SIZES[size])
        shape = track.sized(n, p, q, int(rng.integers(4, 11)), dtype)
        yield feature.case(shape, frame if interface == FRAME else interface)


def _dealt(rng: np.random.Generator, count: int, choices: Sequence) -> list:
    return [choices[number % len(choices)] for number in rng.permutation(count)]
