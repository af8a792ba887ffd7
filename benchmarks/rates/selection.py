"""How often each rule finds components, and how often a classifier disowns new rows."""

from dataclasses import replace

import numpy as np

import jaxpls
from jaxpls._results.rules import RULES, Sampling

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
    "belongs": 0.10,  # Two limits at 95%.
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
        f"The share of runs that choose a component: on noise / at an effect of {EFFECT}. For "
        "belongs, the share of rows disowned: new rows / noise with twice their spread."
    )
    print_heading("Selection rules", note, ["Design", *NOMINAL])
    rates = []
    for name, design in (DESIGNS | MORE_DESIGNS).items():
        errors, detections = np.stack([outcomes(design, run) for run in range(runs)], axis=-1)
        cells = []
        for (what, nominal), *found in zip(NOMINAL.items(), errors, detections, strict=True):
            rate = Rate(name, what, nominal or 1, *found)
            cells.append(f"{rate.rate:.3f}{' OVER' * rate.is_over} / {found[1].mean():.2f}")
            rates += [rate] if nominal else []
        print_row([name, *cells])
    return rates


def outcomes(design: Design, run: int) -> np.ndarray:
    """For each of `NOMINAL`: whether it erred, and whether it found what is there."""
    rng = np.random.default_rng(run)
    noise, signal, new = (design.draw(rng, effect) for effect in (0, EFFECT, EFFECT))
    errors, _ = finds_components(noise, run)
    detections, classifier = finds_components(signal, run)
    weight = new.options.get("sample_weight")
    foreign = 2 * rng.permuted(new.X, axis=0)  # The columns have a mean of 0.
    for found, rows in (errors, new.X), (detections, foreign):
        found.append(np.average(~classifier.belongs(rows), weights=weight))
    return np.array([errors, detections], float)


def finds_components(sample: Sample, run: int) -> tuple[list, jaxpls.Classifier]:
    arguments = {"max_components": MAX_COMPONENTS, "random_state": run, **sample.arguments}
    regression = jaxpls.select_n_components(sample.X, sample.y, rule="randomization", **arguments)
    classes = jaxpls.select_classifier(sample.X, sample.labels, **arguments)
    # The other rules read the same curves, and resample nothing.
    sampling = Sampling(run, sample.units, sample.units.max() + 1)
    counts = [RULES[rule](regression.cv, sampling) for rule in ("1se", "min", "q2_increment")]
    counts += [regression.n_components, classes.n_components, RULES["min"](classes.cv, sampling)]
    return [count > 0 for count in counts], classes.model
