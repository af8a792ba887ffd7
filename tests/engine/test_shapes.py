"""The engine's jaxtyping annotations hold. Checking makes a fit far slower, so it runs apart."""

import subprocess
import sys
from pathlib import Path

CHECKED = [f"jaxpls.{name}" for name in ("kernels", "_backend", "_routes", "_pls")]
# An int may stand for a float, as for pyright. One method at a time, beartype cannot follow Self.
CHECKER = (
    "beartype.beartype(conf=beartype.BeartypeConf(is_pep484_tower=True, "
    "hint_overrides=beartype.FrozenDict({__import__('typing').Self: object})))"
)
PYTEST_WITH_CHECKS = f"""
import sys, jaxtyping, pytest
jaxtyping.install_import_hook({CHECKED}, {CHECKER!r})
sys.exit(pytest.main(sys.argv[1:]))
"""


def test_every_method_and_route_keeps_to_the_annotated_shapes():
    cases = Path(__file__).with_name("with_checked_shapes.py")
    command = [sys.executable, "-c", PYTEST_WITH_CHECKS, "-q", "--tb=short", str(cases)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-2000:]
