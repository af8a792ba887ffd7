"""How often each rule finds components in noise, and how often in data that has some."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from jaxpls import select_classifier, select_n_components

from ..tables import print_heading, print_row
from .designs import DESIGNS, Design, Sample
from .table import Rate

EFFECT = 0.8
MAX_COMPONENTS = 5
# "min" and "q2_increment" are no tests, and promise no rate.
NOMINAL = {
    "1se": 0.25,
    "min": None,
    "q2_increment": None,
    "randomization": 0.01,
    "classes, 1se": 0.25,
    "classes, min": None,
}
MORE_DESIGNS = {
    "six samples in replicate": Design((8,) * 6),
    "five batches": Design((12,) * 5, x_shared=0.3, y_shared=0.3),
    "unequal replicates as fold labels": replace(DESIGNS["unequal replicates"], scheme="labels"),
    "leave-one-out, weights": Design((1,) * 24, scheme="loo", weights="random"),
    "leave-one-out, class weights": Design(
        (1,) * 60, scheme="loo", weights="classes", case_share=0.2
    ),
}


def main(runs: int) -> list[Rate]:
    note = (
        "The share of runs that choose a component: on noise, and at an effect of "
        f"{EFFECT}. A rate over nominal by three standard errors is marked."
    )
    print_heading("Selection rules", note, ["Design", *NOMINAL])
    rates = []
    for name, design in (DESIGNS | MORE_DESIGNS).items():
        cells = []
        for rule, nominal in NOMINAL.items():
            found = (finds_components(design.samples(runs, effect), rule) for effect in (0, EFFECT))
            rate = Rate(name, rule, nominal or 1, *found)
            mark = " OVER" if rate.is_over else ""
            cells.append(f"{rate.rate:.3f}{mark} / {np.mean(rate.detections):.2f}")
            rates += [rate] if nominal else []
        print_row([name, *cells])
    return rates


def finds_components(samples: Iterable[Sample], rule: str) -> list[bool]:
    kind, _, rule = rule.rpartition(", ")
    choices = (
        (select_classifier if kind else select_n_components)(
            sample.X,
            sample.labels if kind else sample.y,
            MAX_COMPONENTS,
            rule=rule,
            random_state=run,
            **sample.arguments,
        )
        for run, sample in enumerate(samples)
    )
    return [choice.n_components > 0 for choice in choices]
