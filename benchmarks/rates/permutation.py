"""False positives and power of `permutation_test`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import jaxpls
from jaxpls.methods import Method

from .designs import DESIGNS, Design
from .table import Rate, print_rates, runs_for_power

LEVEL = 0.05
N_PERMUTATIONS = 39  # The level is then exact: p is 1/40 or 2/40.
EFFECT = 0.7


def main(runs: int) -> list[Rate]:
    note = f"The share of p <= {LEVEL} on noise. Power is that share at an effect of {EFFECT}."
    return print_rates("Permutation tests", note, _rates(runs))


def _rates(runs: int) -> Iterator[Rate]:
    def rate(design: str, what: str, simulate: Callable[[int, float], list[bool]]) -> Rate:
        return Rate(
            design, what, LEVEL, simulate(runs, 0.0), simulate(runs_for_power(runs), EFFECT)
        )

    for name, design in DESIGNS.items():
        for statistic in "q2", "balanced_error":
            yield rate(name, statistic, partial(rejections, design, statistic))
    for method in jaxpls.SVD(), jaxpls.Canonical(), jaxpls.CCA():
        what = f"{type(method).__name__}'s second"
        yield rate("one real component", what, partial(second_rejections, method))
    for rule in "1se", "min":
        what = f"q2, count chosen by {rule}"
        yield rate("independent rows", what, partial(rejections_after_choice, rule))


def rejections(design: Design, statistic: str, runs: int, effect: float) -> list[bool]:
    tests = (
        jaxpls.permutation_test(
            sample.X,
            sample.y if statistic == "q2" else sample.labels,
            2,
            N_PERMUTATIONS,
            statistic=statistic,
            with_r2=False,
            random_state=run,
            **sample.arguments,
        )
        for run, sample in enumerate(design.samples(runs, effect))
    )
    return [bool(test.p_value <= LEVEL) for test in tests]


def second_rejections(method: Method, runs: int, effect: float) -> list[bool]:
    """One pair of columns correlates strongly, and a second pair by `effect`."""

    def rejects(run: int) -> bool:
        X, Y = np.random.default_rng(run).normal(size=(2, 60, 5))
        correlation = np.array([0.95, effect, 0, 0, 0])
        Y = correlation * X + np.sqrt(1 - correlation**2) * Y
        test = jaxpls.permutation_test(X, Y, 2, N_PERMUTATIONS, method=method, random_state=run)
        return bool(test.p_value[1] <= LEVEL)

    return [rejects(run) for run in range(runs)]


def rejections_after_choice(rule: str, runs: int, effect: float) -> list[bool]:
    """The count is chosen on the same data, and tested unless it is 0."""
    outcomes = []
    for run, (X, y, *_) in enumerate(DESIGNS["independent rows"].samples(runs, effect)):
        count = jaxpls.select_n_components(X, y, rule=rule, random_state=run).n_components
        test = count and jaxpls.permutation_test(X, y, count, N_PERMUTATIONS, random_state=run)
        outcomes.append(bool(count and test.p_value <= LEVEL))
    return outcomes
