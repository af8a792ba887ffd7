import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close

import jaxpls

EXAMPLE = Path(__file__).parents[3] / "examples" / "distributed.py"


@pytest.mark.slow
def test_two_processes_match_one():
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "no_proxy": "127.0.0.1"}
    run = subprocess.run(
        [sys.executable, EXAMPLE], env=environment, capture_output=True, text=True, timeout=300
    )
    assert run.returncode == 0, run.stderr
    printed = dict(line.partition(" ")[::2] for line in run.stdout.splitlines())

    simulate = runpy.run_path(str(EXAMPLE))["simulate"]
    X, y = map(np.concatenate, zip(simulate(0), simulate(1), strict=True))
    assert_close(json.loads(printed["coef"]), jaxpls.fit(X, y, 4).coef)
    assert_close(json.loads(printed["rmsecv"]), jaxpls.cross_validate(X, y, 4).rmsecv_total)
