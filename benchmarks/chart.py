"""Draw the ratios in a page of benchmark tables: python -m benchmarks.chart PAGE.md IMAGE.png."""

import sys
from itertools import groupby
from pathlib import Path

from matplotlib.figure import Figure

SECTIONS = "Cross-validation", "Resampling", "One fit", "New rows", "Many small models"


def read_ratios(page: str) -> list[tuple[str, str, float]]:
    """The section, case and ratio of each row."""
    ratios, section, columns = [], "", []
    for line in page.splitlines():
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if line.startswith("## "):
            section = line.removeprefix("## ")
        elif cells[0] == "Case":
            columns = cells
        elif line.startswith("|") and section in SECTIONS and "Ratio" in columns:
            ratio = cells[columns.index("Ratio")]
            if ratio.endswith(" x"):
                ratios.append((section, cells[0], float(ratio[:-2].replace(",", ""))))
    return ratios


def draw(ratios: list[tuple[str, str, float]]) -> Figure:
    figure = Figure(figsize=(9, 0.22 * len(ratios) + 1.2), layout="constrained")
    axes = figure.subplots()
    for section, rows in groupby(enumerate(ratios), lambda row: row[1][0]):
        places, values = zip(*((place, row[2]) for place, row in rows), strict=True)
        bars = axes.barh(places, [value - 1 for value in values], left=1, label=section)
        axes.bar_label(bars, [f"{value:.3g}" for value in values], padding=3, fontsize=8)
    axes.set_xscale("log")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50, 100], map(str, ticks))
    axes.set_xlim(0.25, 150)
    axes.set_yticks(range(len(ratios)), [case for _, case, _ in ratios], fontsize=8)
    axes.set_ylim(len(ratios), -1)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("Times as fast as the fastest peer")
    axes.legend(loc="lower right", frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    page, image = sys.argv[1:]
    draw(read_ratios(Path(page).read_text())).savefig(image, dpi=110)
