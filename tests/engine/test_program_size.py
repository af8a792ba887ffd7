"""How many kernels a small program has. Each adds to the compile time, or to a GPU's launches."""

import re
from collections import Counter
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxpls
from jaxpls._engine import costs

PROGRAMS = {
    "fit": lambda X, Y: jaxpls.fit(X, Y, 5).coef,
    "cv": lambda X, Y: jaxpls.cross_validate(X, Y, 5).press,
}
# A GPU fuses elementwise steps into these, each of which takes a launch at the least.
LAUNCHES = "dot_general", "reduce", "custom_call", "scatter", "dynamic_update_slice"
# For these it waits until the host has read a value.
BRANCHES = "case", "if", "while"
# This is a branch on a constant, then one on its result. XLA removes both.
CHOICE_BY_PLATFORM = r'(%\w+) = "stablehlo.case"\(%c\w*\)(.*?)"stablehlo.case"\(\1\)'


class Card(SimpleNamespace):
    __hash__ = object.__hash__


def lower(name, n, p, q, platform):
    shapes = jax.ShapeDtypeStruct((n, p), np.float64), jax.ShapeDtypeStruct((n, q), np.float64)
    with jax.enable_x64(True):
        traced = jax.jit(lambda X, Y: PROGRAMS[name](X, Y)).trace(*shapes)
        return traced.lower(lowering_platforms=(platform,))


def component_loops(program):
    """For each route, the operations in one pass of its loop."""
    program = re.sub(CHOICE_BY_PLATFORM, r"\2", program, flags=re.DOTALL)
    functions = dict(re.findall(r"func\.func \w+ @(\w+)(.*?)\n  \}", program, re.DOTALL))

    def steps(body):
        own = Counter(re.findall(r"stablehlo\.(\w+)", body))
        return sum((steps(functions[name]) for name in re.findall(r"\bcall @(\w+)", body)), own)

    bodies = re.findall(r"(?=\n( +)\} do \{(.*?)\n\1\})", program, re.DOTALL)
    # Only the components' loop normalises weights.
    return [loop for _, body in bodies if (loop := steps(body))["rsqrt"]]


@pytest.mark.skipif(jax.__version_info__[:2] != (0, 10), reason="each XLA fuses in its own way")
@pytest.mark.parametrize(("name", "most"), [("fit", 82), ("cv", 72)])
def test_fusions_on_a_cpu(name, most):
    assert 0 < lower(name, 100, 50, 1, "cpu").compile().as_text().count(" fusion(") <= most


@pytest.mark.parametrize(
    ("name", "n", "p", "q", "most"),
    [
        ("fit", 500, 2000, 1, 23),
        ("fit", 500, 2000, 3, 26),
        ("cv", 500, 2000, 3, 19),
        ("cv", 9000, 50, 3, 19),
    ],
)
def test_each_component_on_a_gpu_has_few_launches_and_no_branch(name, n, p, q, most, monkeypatch):
    card = Card(platform="gpu", memory_stats=lambda: {"bytes_limit": 6e10, "bytes_in_use": 0})
    machine_for = costs.machine_for
    monkeypatch.setattr(costs, "machine_for", lambda _, dtype: machine_for(card, dtype))
    loops = component_loops(lower(name, n, p, q, "cuda").as_text())
    assert [step for loop in loops for step in BRANCHES if loop[step]] == []
    assert 0 < max(sum(loop[step] for step in LAUNCHES) for loop in loops) <= most
