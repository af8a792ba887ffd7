import numpy as np
import psutil
import pytest

import jaxpls
from jaxpls._backend import devices


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Writes the files of Linux's control groups, on a machine with 64 cores."""
    monkeypatch.setattr(devices, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(devices, "_GROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    "files",
    [
        {"own": "0::/", "memory.max": 10**9, "cpu.max": "250000 100000"},
        {
            "own": "0::/job/step",
            "job/memory.max": 10**9,
            "job/step/memory.max": "max",
            "job/cpu.max": "800000 100000",
            "job/step/cpu.max": "300000 100000",
        },
        {
            "own": "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n1:name=systemd:/",
            "memory/memory.limit_in_bytes": 10**9,
            "cpu/cpu.cfs_quota_us": 300000,
            "cpu/cpu.cfs_period_us": 100000,
        },
    ],
    ids=["version 2", "nested", "version 1"],
)
def test_a_containers_limits_are_the_limits(container, files):
    container(files)
    assert (devices.host_bytes(), devices.host_cores()) == (10**9, 3)


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"own": "0::/", "memory.max": "max", "cpu.max": "max 100000"},
        {
            "own": "4:memory:/\n2:cpu:/",
            "memory/memory.limit_in_bytes": 2**63 - 4096,
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
        },
    ],
)
def test_without_limits_they_are_the_machines(container, files):
    container(files)
    assert (devices.host_bytes(), devices.host_cores()) == (psutil.virtual_memory().total, 64)


@pytest.mark.parametrize("function", [jaxpls.fit_batches, jaxpls.cross_validate_batches])
@pytest.mark.parametrize("width", [4000, 43_000])
def test_a_stream_too_wide_for_the_container_is_refused(container, function, width):
    container({"own": "0::/", "memory.max": 10**9})
    with pytest.raises(MemoryError, match=r"has 1 GB\. Use fewer columns, or jaxpls\.fit"):
        function([(np.ones((3, width)), np.arange(3))], 1)
