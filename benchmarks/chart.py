"""Draw the ratios in a page of benchmark tables: python -m benchmarks.chart PAGE.md IMAGE.png."""

import argparse
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from matplotlib.figure import Figure

FIRST_CALLS = "First calls"
WARM_SECTIONS = "Cross-validation", "Resampling", "One fit", "New rows", "Many small models"
TICKS = 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000


def read_ratios(page: str, sections: Sequence[str]) -> list[tuple[str, str, float]]:
    """The section, case and ratio of each row."""
    ratios, section, columns = [], "", []
    for line in page.splitlines():
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if line.startswith("## "):
            section = line.removeprefix("## ")
        elif cells[0] == "Case":
            columns = cells
        elif line.startswith("|") and section in sections and "Ratio" in columns:
            ratio = cells[columns.index("Ratio")]
            if ratio.endswith(" x"):
                ratios.append((section, cells[0], float(ratio[:-2].replace(",", ""))))
    return ratios


def draw(ratios: list[tuple[str, str, float]], axis_label: str) -> Figure:
    figure = Figure(figsize=(9, 0.22 * len(ratios) + 1.2), layout="constrained")
    axes = figure.subplots()
    for section, rows in groupby(enumerate(ratios), lambda row: row[1][0]):
        places, values = zip(*((place, row[2]) for place, row in rows), strict=True)
        bars = axes.barh(places, [value - 1 for value in values], left=1, label=section)
        axes.bar_label(bars, [f"{value:.3g}" for value in values], padding=3, fontsize=8)
    axes.set_xscale("log")
    axes.set_xticks(TICKS, map(str, TICKS))
    values = [1, *(value for *_, value in ratios)]
    axes.set_xlim(min(values) / 2, max(values) * 2)
    axes.set_yticks(range(len(ratios)), [case for _, case, _ in ratios], fontsize=8)
    axes.set_ylim(len(ratios), -1)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel(axis_label)
    if len({section for section, *_ in ratios}) > 1:
        axes.legend(loc="lower right", frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("image", type=Path)
    parser.add_argument("--first", action="store_true", help="the first calls, not the warm times")
    arguments = parser.parse_args()
    sections, axis_label = WARM_SECTIONS, "Times as fast as the fastest peer"
    if arguments.first:
        sections, axis_label = [FIRST_CALLS], "Times as fast as ikpls, on the first call"
    if not (ratios := read_ratios(arguments.page.read_text(), sections)):
        parser.error(f"{arguments.page} has no ratios under {', '.join(sections)}.")
    draw(ratios, axis_label).savefig(arguments.image, dpi=110)


if __name__ == "__main__":
    main()
