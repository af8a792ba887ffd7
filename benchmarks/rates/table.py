"""Rates with their standard errors, as Markdown."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..tables import ABSENT, print_heading, print_row


class Rate(NamedTuple):
    design: str
    what: str
    nominal: float
    errors: Sequence[float]
    """For each run, whether it erred, or the share of its rows or intervals that did."""
    detections: Sequence[float] | None = None
    """The same for finding what is really there. Its mean is the power."""

    @property
    def rate(self) -> float:
        return float(np.mean(self.errors))

    @property
    def standard_error(self) -> float:
        return float(np.std(self.errors, ddof=1) / len(self.errors) ** 0.5)

    @property
    def is_over(self) -> bool:
        return not self.rate <= self.nominal + 3 * self.standard_error  # NaN is over too.


def runs_for_power(runs: int) -> int:
    """Power needs fewer digits than a rate does."""
    return min(max(runs // 4, 20), runs)


def print_rates(title: str, note: str, rates: Iterable[Rate]) -> list[Rate]:
    """Print each row as it comes. A rate over nominal by three standard errors is marked."""
    print_heading(title, note, ["Design", "Of", "Nominal", "Rate", "SE", "Power"])
    printed = []
    for rate in rates:
        found = f"{rate.rate:.3f}{' OVER' if rate.is_over else ''}"
        power = ABSENT if rate.detections is None else f"{np.mean(rate.detections):.2f}"
        error = f"{rate.standard_error:.3f}"
        print_row([rate.design, rate.what, f"{rate.nominal:g}", found, error, power])
        printed.append(rate)
    return printed
