"""How often `nested_cross_validate` says that a model of noise is better than guessing."""

from collections.abc import Iterator

from scipy import stats

import jaxpls

from .designs import DESIGNS, Design
from .table import Rate, print_rates, runs_for_power

LEVEL = 0.05
EFFECT = 0.7
GUESSING = {"q2": 1.0, "balanced_error": 0.5}


def main(runs: int) -> list[Rate]:
    note = (
        "The share of runs on noise whose loss is under that of guessing, by a one-sided t test "
        f"with its own standard error. Power is that share at an effect of {EFFECT}."
    )
    return print_rates("Nested cross-validation", note, _rates(runs))


def _rates(runs: int) -> Iterator[Rate]:
    for name, design in DESIGNS.items():
        for statistic in GUESSING:
            on_noise = claims(design, statistic, runs, 0.0)
            on_effect = claims(design, statistic, runs_for_power(runs), EFFECT)
            yield Rate(name, statistic, LEVEL, on_noise, on_effect)


def claims(design: Design, statistic: str, runs: int, effect: float) -> list[bool]:
    def claim(result: jaxpls.NestedCVResult) -> bool:
        margin = stats.t.isf(LEVEL, result.cv.n_folds - 1) * result.loss_standard_error
        return bool(result.loss + margin < GUESSING[statistic] - 1e-12)

    return [
        claim(
            jaxpls.nested_cross_validate(
                sample.X,
                sample.y if statistic == "q2" else sample.labels,
                4,
                inner_repeats=2,
                random_state=run,
                **sample.arguments,
            )
        )
        for run, sample in enumerate(design.samples(runs, effect))
    ]
