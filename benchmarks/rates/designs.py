"""Ways to collect data. X has three latent factors, and y follows the first two."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

N_FACTORS = 3
_DIRECTION = np.array([0.8, -0.6, 0.0])  # Of unit length.
_X_NOISE = 0.5


class Sample(NamedTuple):
    X: Float[np.ndarray, "n p"]
    y: Float[np.ndarray, " n"]
    labels: Shaped[np.ndarray, " n"]
    """Two classes, cut from y."""
    units: Int[np.ndarray, " n"]
    options: dict[str, Any]
    """`sample_weight` and `missing`, where the design has them."""
    scheme: dict[str, Any]
    """`groups` and `cv`, likewise."""

    @property
    def arguments(self) -> dict[str, Any]:
        return self.options | self.scheme


@dataclass(frozen=True)
class Design:
    sizes: tuple[int, ...] = (1,) * 40
    """The rows of each independent unit."""
    n_features: int = 20
    x_shared: float = 0.95
    """The share of the variance of X that the rows of a unit have in common."""
    y_shared: float = 1.0
    """The same for the noise in y. Below 1, each row has its own y, which follows its own X."""
    paired: bool = False
    """The rows of a unit are treated and untreated in turn, and y says which."""
    scheme: str = "groups"
    """How the analysis is told of the units: "groups", "labels", "five labels" or "loo"."""
    weights: str | None = None
    """One of "random", "classes" to balance them, or "outliers" to play down rows with wild X."""
    case_share: float = 0.5
    missing_share: float = 0.0

    def samples(self, runs: int, effect: float, seed: int = 0) -> Iterator[Sample]:
        """`effect` is the correlation of y with the factors. At 0, X says nothing of y."""
        return (self.draw(np.random.default_rng([seed, run]), effect) for run in range(runs))

    def draw(self, rng: np.random.Generator, effect: float, copies: int = 1) -> Sample:
        """With `copies` times the units. Every draw is from one population, so new rows are too."""
        units = np.arange(len(self.sizes) * copies).repeat(self.sizes * copies)
        n, p = len(units), self.n_features

        def normal(shared: float, width: int) -> Float[np.ndarray, "n width"]:
            of_unit, of_row = rng.normal(size=(units[-1] + 1, width)), rng.normal(size=(n, width))
            return shared**0.5 * of_unit[units] + (1 - shared) ** 0.5 * of_row

        if self.paired:
            y = (np.arange(n) - np.searchsorted(units, units)) % 2.0
            factors = normal(self.x_shared, N_FACTORS) + effect * np.outer(y - 0.5, _DIRECTION)
            is_case = y > 0
        else:
            factors = normal(self.y_shared, N_FACTORS)
            y = (
                effect * factors @ _DIRECTION
                + (1 - effect**2) ** 0.5 * normal(self.y_shared, 1).T[0]
            )
            is_case = y > np.quantile(y, 1 - self.case_share)
        loadings = np.random.default_rng(p).normal(size=(N_FACTORS, p))
        X = factors @ loadings + _X_NOISE * normal(self.x_shared, p)

        options: dict[str, Any] = {}
        if self.weights == "random":
            options["sample_weight"] = rng.gamma(2.0, size=n)
        elif self.weights == "classes":
            options["sample_weight"] = np.where(is_case, 1 / self.case_share - 1, 1.0)
        elif self.weights == "outliers":
            is_wild = rng.random(n) < 0.1
            X += 10 * is_wild[:, None] * rng.normal(size=(n, p))
            options["sample_weight"] = np.where(is_wild, 0.01, 1.0)
        if self.missing_share:
            X[rng.random((n, p)) < self.missing_share] = np.nan
            options["missing"] = "skip"
        schemes = {
            "groups": {"groups": units} if max(self.sizes) > 1 else {},
            "labels": {"cv": units},
            "five labels": {"cv": units % 5},
            "loo": {"cv": "loo"},
        }
        labels = np.where(is_case, "case", "control")
        return Sample(X, y, labels, units, options, schemes[self.scheme])


_UNEQUAL = (1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9, 10, 12)

DESIGNS = {
    "independent rows": Design(),
    "equal replicates": Design((4,) * 20),
    "unequal replicates": Design(_UNEQUAL),
    "unequal batches": Design(_UNEQUAL, x_shared=0.5, y_shared=0.5),
    "replicates as fold labels": Design((4,) * 20, scheme="labels"),
    "replicates in five labelled folds": Design((4,) * 20, scheme="five labels"),
    "plain fold labels": Design(scheme="five labels"),
    "pairs": Design((2,) * 20, x_shared=0.7, paired=True),
    "unequal pairs": Design((2, 2, 2, 4, 6) * 3, x_shared=0.7, paired=True),
    "weights": Design(weights="random"),
    "weights on outliers": Design(weights="outliers"),
    "unequal classes": Design((1,) * 60, case_share=0.2),
    "class weights": Design((1,) * 60, case_share=0.2, weights="classes"),
    "leave-one-out": Design((1,) * 24, scheme="loo"),
    "wide": Design((1,) * 30, n_features=300),
    "missing cells": Design(missing_share=0.1),
}
