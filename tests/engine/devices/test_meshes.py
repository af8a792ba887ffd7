import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_four_simulated_devices():
    settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4", "JAX_ENABLE_X64": "1"}
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("on_four_devices.py")]
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
