"""How often new rows break a monitor's limits and intervals, and how often faulty ones do."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

import jaxpls
from jaxpls import find_outliers

from .designs import DESIGNS, N_FACTORS, Design
from .table import Rate, print_rates

LEVELS = 0.95, 0.99
STATISTICS = "T2", "SPE", "interval"
EFFECT = 0.9
NEW_COPIES = 10
STRETCH, SENSOR_FAULT, Y_FAULT = 3.0, 5.0, 4.0
DEAD_SHARE = 0.5
N_SPIKED, SPIKE = 3, 30.0


def main(runs: int) -> list[Rate]:
    note = (
        "The share of new rows over a limit or outside their interval. Power is that share when "
        f"rows are {STRETCH:g} times as far from the centre (T2), when 5% of the sensors are off "
        f"by {SENSOR_FAULT:g} (SPE), or y by {Y_FAULT:g} times its noise (interval)."
    )
    rates = print_rates("Limits and prediction intervals", note, _rates(runs))
    note = f"The share of clean rows flagged. Power is that of {N_SPIKED} rows with one spike."
    return rates + print_rates("Outliers", note, _outlier_rates(runs))


def _rates(runs: int) -> Iterator[Rate]:
    cases = {name: (design, 0.0) for name, design in DESIGNS.items()}
    cases["half the sensors dead"] = DESIGNS["independent rows"], DEAD_SHARE
    cases["wide, half the sensors dead"] = DESIGNS["wide"], DEAD_SHARE
    for name, (design, dead_share) in cases.items():
        for level in LEVELS:
            found = np.array([shares(design, level, run, dead_share) for run in range(runs)])
            for number, statistic in enumerate(STATISTICS):
                yield Rate(name, statistic, round(1 - level, 2), *found[..., number].T)


def _outlier_rates(runs: int) -> Iterator[Rate]:
    for name in "independent rows", "unequal replicates", "weights", "wide", "missing cells":
        clean, found = [], []
        for X, y, *_, options, scheme in DESIGNS[name].samples(runs, EFFECT):
            clean.append(np.mean(find_outliers(X, y, N_FACTORS, **options, **scheme).flagged))
            X[:N_SPIKED, 0] = SPIKE
            flagged = find_outliers(X, y, N_FACTORS, **options, **scheme).flagged
            found.append(np.mean(flagged[:N_SPIKED]))
        yield Rate(name, "find_outliers", 0.02, clean, found)


def shares(design: Design, level: float, run: int, dead_share: float) -> Float[np.ndarray, "2 3"]:
    """The weighted share of ordinary new rows, then of faulty ones, that each statistic flags."""
    rng = np.random.default_rng([0, run])
    training, new = design.draw(rng, EFFECT), design.draw(rng, EFFECT, NEW_COPIES)
    monitor = jaxpls.calibrate(training.X, training.y, N_FACTORS, level, **training.arguments)
    p = design.n_features
    X, sensors = new.X.copy(), rng.permutation(p)
    X[:, sensors[: int(dead_share * p)]] = np.nan
    fault = SENSOR_FAULT * np.isin(np.arange(p), sensors[-(p // 20) :])
    y_fault = Y_FAULT * (0.5 if design.paired else (1 - EFFECT**2) ** 0.5)

    lower, upper = monitor.predict_interval(X, missing="skip")
    ordinary, stretched, broken = (
        monitor.check(rows, missing="skip") for rows in (X, STRETCH * X, X + fault)
    )
    missed, found = ((y < lower) | (y > upper) for y in (new.y, new.y + y_fault))
    flags = [
        [ordinary.t2_flagged, ordinary.spe_flagged, missed],
        [stretched.t2_flagged, broken.spe_flagged, found],
    ]
    return np.average(flags, axis=-1, weights=new.options.get("sample_weight"))
