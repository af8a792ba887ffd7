"""The examples, and the code in the README and the manual, run as written."""

import re
import runpy
import sys
from pathlib import Path

import jax
import pytest

ROOT = Path(__file__).parents[1]
# distributed.py starts processes of its own.
EXAMPLES = sorted(path for path in ROOT.glob("examples/*.py") if path.name != "distributed.py")
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if PYTHON_BLOCK.search(page.read_text("utf-8"))
]

# What each example sets out to show, as a test of the variables that it leaves behind.
CLAIMS = {
    "cheddar": lambda v: v["count"] == 1 and v["model"].x_names == ["Acetic", "H2S", "Lactic"],
    "learn_filter": lambda v: v["rmsep"]["learnt filter"] < v["rmsep"]["no filter"] / 2,
    "many_models": lambda v: v["coef"].shape == (2000, 6) and v["r2"].argmin() == 123,
    "multi_omics": lambda v: v["model"].block_importance.max(axis=1).min() > 0.5,
    "nir_calibration": lambda v: v["evaluation"].r2.min() > 0.8,
    "plsda_permutation": lambda v: v["p_values"]["true"] < 0.01 < v["p_values"]["random"],
    "sweep": lambda v: v["grid"][v["ranking"][0]][2] == (40, 60),
    "w2a_step_by_step": lambda v: v["difference"] < 1e-12,
}


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setattr(sys, "argv", sys.argv[:1])
    x64 = jax.config.jax_enable_x64
    yield
    jax.config.update("jax_enable_x64", x64)


@pytest.mark.slow
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example(path, capsys):
    variables = runpy.run_path(str(path), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed
    assert not re.search(r"\bnan\b", printed)
    if path.stem in CLAIMS:
        assert CLAIMS[path.stem](variables), printed


def test_cheddar_needs_no_data_frame_library(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pandas", None)
    variables = runpy.run_path(str(ROOT / "examples" / "cheddar.py"))
    assert variables["count"] == 1
    assert "Lactic" in capsys.readouterr().out


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[] if page.parent == ROOT else pytest.mark.slow) for page in PAGES],
    ids=lambda page: page.stem,
)
def test_page(page):
    text, variables = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in PYTHON_BLOCK.finditer(text):
        # Blank lines in front make a traceback point into the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, str(page), "exec"), variables)


def test_the_api_reference_is_current():
    builder = runpy.run_path(str(ROOT / "docs" / "build_api.py"))
    assert builder["PAGE"].read_text("utf-8") == builder["build"](), "Run python docs/build_api.py"
