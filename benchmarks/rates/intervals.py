"""How often the intervals of `bootstrap` and `jackknife` miss the estimator's own mean."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import jaxpls

from .designs import DESIGNS, Design
from .table import Rate, print_rates

EFFECT = 0.7
MEMBERS = "coef", "vip", "x_weights", "x_loadings"
SCHEMES = {"bootstrap": partial(jaxpls.bootstrap, n_resamples=400), "jackknife": jaxpls.jackknife}
_FITS_FOR_THE_MEAN = 1000


def main(runs: int) -> list[Rate]:
    note = (
        "The share of 95% intervals that miss the mean estimate over many data sets. Power is the "
        "share that exclude zero, among the quarter of the coefficients furthest from it."
    )
    return print_rates("Bootstrap and jackknife", note, _rates(runs))


def _rates(runs: int) -> Iterator[Rate]:
    for name, design in DESIGNS.items():
        means = mean_estimates(design)
        for scheme, resample in SCHEMES.items():
            misses, detections = outcomes(design, resample, means, runs)
            for member in MEMBERS:
                power = detections if member == "coef" else None
                yield Rate(name, f"{scheme} {member}", 0.05, misses[member], power)


def mean_estimates(design: Design) -> dict[str, np.ndarray]:
    samples = design.samples(_FITS_FOR_THE_MEAN, EFFECT, seed=1)
    models = [jaxpls.fit(sample.X, sample.y, 2, **sample.options) for sample in samples]
    return {name: np.mean([_of(m, name, getattr(m, name)) for m in models], 0) for name in MEMBERS}


def _of(model: jaxpls.PLSModel, name: str, values: np.ndarray) -> np.ndarray:
    """Of the vectors, the first, signed so that its scores rise with y."""
    return values[:, 0] * np.sign(model.y_loadings[0, 0]) if name.startswith("x_") else values


def outcomes(
    design: Design, resample: Callable, means: dict[str, np.ndarray], runs: int
) -> tuple[dict[str, list[float]], list[float]]:
    misses, detections = {name: [] for name in MEMBERS}, []
    is_large = abs(means["coef"]) >= np.quantile(abs(means["coef"]), 0.75)
    for run, sample in enumerate(design.samples(runs, EFFECT)):
        scheme = sample.scheme if resample is jaxpls.jackknife else {"groups": sample.units}
        result = resample(sample.X, sample.y, 2, random_state=run, **scheme, **sample.options)
        for name, mean in means.items():
            interval = getattr(result, name)
            ends = [_of(result.model, name, end) for end in (interval.lower, interval.upper)]
            lower, upper = np.sort(ends, axis=0)
            misses[name].append(np.mean((mean < lower) | (mean > upper)))
        detections.append(np.mean(result.coef.excludes_zero[is_large]))
    return misses, detections
