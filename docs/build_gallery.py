"""Draw the pictures of plots.md from its own code. Run it from the repository's root."""

import io
import re
from pathlib import Path

import matplotlib
from matplotlib import pyplot
from PIL import Image

PAGE = Path(__file__).with_name("plots.md")
# A block of code, and the picture that follows it, if one does.
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n!\[.*?\]\((.*?)\))?", re.DOTALL | re.MULTILINE)
WIDTH = 1300  # Pixels.
COLOURS = 96  # A palette makes the files a third of the size.


def build() -> None:
    matplotlib.use("Agg")
    variables: dict[str, object] = {}
    for code, picture in BLOCK.findall(PAGE.read_text("utf-8")):
        exec(code, variables)
        if picture:
            figure, drawn, path = pyplot.gcf(), io.BytesIO(), PAGE.parent / picture
            figure.savefig(drawn, dpi=WIDTH / figure.get_figwidth())
            path.parent.mkdir(exist_ok=True)
            small = Image.open(drawn).convert("RGB").quantize(COLOURS, Image.Quantize.FASTOCTREE)
            small.save(path, optimize=True)
        pyplot.close("all")


if __name__ == "__main__":
    build()
