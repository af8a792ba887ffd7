import gc
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxpls._boundary import sweeps
from jaxpls._operators.covariance_route import CovarianceRoute, FoldCovarianceRoute
from jaxpls._operators.data_route import DataRoute, PrivateDataRoute


@pytest.fixture(params=["private", "data", "covariance", "fold covariance"])
def route(request, monkeypatch):
    """Start on this route, with its usual fallbacks. Small data would always go private."""

    def plan(work, device):
        size = 1 if work.n_folds == 1 else 5  # One batch size, so that schemes share programs.
        private = PrivateDataRoute(1, 16, 8.0)
        if request.param == "private":
            return (PrivateDataRoute(size, 16, 8.0),)
        lean = work.q == 1 and not work.keeps_vectors
        fallbacks = DataRoute(size, 16, 8.0, recomputes_cross=lean), private
        if request.param == "data" or not (work.dtype == np.float64 or work.is_on_host):
            return fallbacks
        if request.param == "covariance" or work.n_removed == 0:
            return CovarianceRoute(size, 16, input_type=work.dtype), *fallbacks
        return FoldCovarianceRoute(size, 16, work.n_covering, input_type=work.dtype), *fallbacks

    monkeypatch.setattr(sweeps, "plan_routes", plan)
    return request.param


@pytest.fixture(autouse=True, scope="module")
def release_programs():
    """Linux gives a process 65,530 memory maps, and XLA crashes when programs have used them up."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 25_000:
        jax.clear_caches()
        gc.collect()
