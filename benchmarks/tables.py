"""Markdown, printed a row at a time."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from .timing import Timing

ABSENT = "-"


def print_heading(title: str, note: str, columns: Sequence[str]) -> None:
    print(f"\n## {title}\n\n{note}\n")
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_summary(ratios: dict[str, float], prefix: str = "") -> None:
    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        summary = f"Geometric mean {times(mean)}. Worst case {times(ratios[worst])} ({worst})."
        print(f"\n{prefix}{summary}")


def duration(seconds: float) -> str:
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= 0.9995 * size:
            return f"{_three_digits(seconds / size)} {unit}"
    return "< 1 µs"


def times(ratio: float) -> str:
    return f"{_three_digits(ratio)} x"


def memory(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:.2f} GB"


def peer_time(timing: Timing) -> str:
    if math.isinf(timing.seconds):
        return f"> {duration(timing.stopped_after)}"
    text = ("~" if timing.contender.share < 1 else "") + duration(timing.seconds)
    if timing.as_called > 1.05 * timing.seconds:
        text += f" (+ {duration((timing.as_called - timing.seconds) * timing.contender.share)} jit)"
    return text


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


def disagreement(ours: Timing, peer: Timing) -> str:
    """A peer that did part of a job is compared on that part."""
    if ours.answer is None or peer.answer is None or not len(peer.answer):
        return ABSENT
    part = ours.answer[: len(peer.answer)]
    return f"{relative_error(part, peer.answer.reshape(part.shape)):.0e}"


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
