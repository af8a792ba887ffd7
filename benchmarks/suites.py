"""The cases of each suite that compares speed."""

import numpy as np

from .comparison import compare
from .race import Track
from .tasks import cv, fit, many, predict, resampling

CV_SHAPES = [
    (60, 401, 1, 10, "loo"),
    (2000, 500, 1, 20, "loo"),
    (2000, 500, 10, 20, "loo"),
    (500, 1000, 1, 20, 10),
    (100_000, 500, 10, 30, 10),
    (200, 20_000, 1, 10, 10),
    (200, 20_000, 1, 10, "loo"),
]
FIT_SHAPES = [
    (100, 50, 1, 5),
    (1000, 200, 10, 10),
    (500, 1000, 1, 20),
    (5000, 300, 100, 10),
    (1_000_000, 50, 1, 10),
    (100_000, 500, 10, 30),
    (200, 20_000, 1, 10),
]


def cv_suite(track: Track) -> None:
    """Cross-validation: seven kinds of shape, shapes near them, and wide unscaled data."""
    jobs = [cv.Job(track.sized(*shape), folds) for *shape, folds in CV_SHAPES]
    compare(track, "Cross-validation", "Scaling is refitted in each fold.", map(cv.case, jobs))

    rng, nearby = np.random.default_rng(track.seed), []
    for n, p, q, count, folds in CV_SHAPES:
        n, p, count = (round(size * rng.uniform(0.6, 1.1)) for size in (n, p, count))
        shape = track.sized(n, p, q if q == 1 else int(rng.integers(2, 2 * q)), count)
        nearby.append(cv.Job(shape, folds if folds == "loo" else int(rng.integers(5, 13))))
    if track.quick:
        nearby = [nearby[number] for number in sorted(rng.choice(len(nearby), 4, replace=False))]
    note = f"Drawn from seed {track.seed}."
    compare(track, "Cross-validation, nearby shapes", note, map(cv.case, nearby))

    shapes = track.sized(200, 20_000, 1, 10), track.sized(2000, 500, 1, 20)
    unscaled = [cv.case(cv.Job(shape, "loo", scale=False)) for shape in shapes]
    compare(track, "Cross-validation, unscaled", "Centring is refitted in each fold.", unscaled)


def fit_suite(track: Track) -> None:
    """One fit: small, tall and wide."""
    cases = [fit.case(track.sized(*shape)) for shape in FIT_SHAPES]
    compare(track, "One fit", "With the coefficients in original units.", cases)


def native_suite(track: Track) -> None:
    """One fit beside fastpls and pls4all, if they are installed."""
    cases = [fit.native_case(track.sized(*shape)) for shape in FIT_SHAPES if shape[2] == 1]
    compare(track, "One fit, beside C++", "With the prediction of one row.", cases)


def predict_suite(track: Track) -> None:
    """Predictions and scores for one row and for a million."""
    shape = track.sized(1_000_000, 50, 1, 10)
    cases = [predict.case(shape, n, name) for name in ("predict", "transform") for n in (1, 10**6)]
    compare(track, "New rows", "Beside scikit-learn.", cases)


def resampling_suite(track: Track) -> None:
    """Permutation tests, the bootstrap and default selection."""
    shape, count = track.sized(200, 500, 1, 10), 10 if track.tiny else 1000
    cases = [
        resampling.permutation_case(shape, count),
        resampling.bootstrap_case(shape, count),
        resampling.selection_case(track.sized(200, 500, 1, 20)),
        resampling.selection_case(track.sized(30, 3, 1, 3)),
    ]
    note = "Beside loops over a peer. The bootstrap's answer is the estimate from all rows."
    compare(track, "Resampling", note, cases)


def many_suite(track: Track) -> None:
    """10,000 small models under vmap."""
    count = 10 if track.tiny else 10_000
    cases = [many.case(track.sized(*shape), count) for shape in [(50, 10, 1, 3), (100, 20, 3, 5)]]
    compare(track, "Many small models", "One jitted vmap, beside ikpls's JAX.", cases)


def memory_suite(track: Track) -> None:
    """The peak memory of leave-one-out on wide and on tall data."""
    shapes = track.sized(200, 20_000, 1, 10), track.sized(20_000, 500, 1, 20)
    cases = [cv.case(cv.Job(shape, "loo"))._replace(peers=()) for shape in shapes]
    compare(track, "Memory", "No peers are run.", cases)
