"""False positives and power of `permutation_test`."""

from collections.abc import Iterator

import jaxpls

from .designs import DESIGNS, Design
from .table import Rate, print_rates

LEVEL = 0.05
N_PERMUTATIONS = 39  # The level is then exact: p is 1/40 or 2/40.
EFFECT = 0.7


def main(runs: int) -> list[Rate]:
    note = f"The share of p <= {LEVEL} on noise. Power is that share at an effect of {EFFECT}."
    return print_rates("Permutation tests", note, _rates(runs))


def _rates(runs: int) -> Iterator[Rate]:
    for name, design in DESIGNS.items():
        for statistic in "q2", "balanced_error":
            on_noise = rejections(design, statistic, runs, 0.0)
            yield Rate(
                name, statistic, LEVEL, on_noise, rejections(design, statistic, runs, EFFECT)
            )


def rejections(design: Design, statistic: str, runs: int, effect: float) -> list[bool]:
    tests = (
        jaxpls.permutation_test(
            sample.X,
            sample.y if statistic == "q2" else sample.labels,
            2,
            N_PERMUTATIONS,
            statistic=statistic,
            random_state=run,
            **sample.arguments,
        )
        for run, sample in enumerate(design.samples(runs, effect))
    )
    return [bool(test.p_value <= LEVEL) for test in tests]
