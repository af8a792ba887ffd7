import gc
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxpls._engine import planning, run
from jaxpls._routes.covariance import CovarianceRoute, FoldCovarianceRoute, OwnCovarianceRoute
from jaxpls._routes.data import DataRoute, PrivateDataRoute
from jaxpls._routes.wide import WideRoute


@pytest.fixture(params=["private", "data", "covariance", "fold covariance", "wide"])
def route(request, monkeypatch):
    """Start on this route, with its usual fallbacks, in small batches and blocks."""

    def plan(work, machine):
        if work.has_holes:
            return planning.plan_routes(work, machine)
        common = {"input_eps": float(np.finfo(work.dtype).eps), "block_elements": 128}
        ratio = planning._refresh_ratio(work, machine)
        keeps = planning._keeps(work, machine, ratio)
        routes = [
            PrivateDataRoute(
                **common,
                keeps=keeps._replace(weights=True, orthogonal_weights=True),
                refresh_ratio=ratio,
            )
        ]
        if request.param != "private":
            routes.insert(0, DataRoute(**common, keeps=keeps, refresh_ratio=ratio))
        has_float64 = work.dtype == np.float64 or not work.is_traced
        if "covariance" in request.param and has_float64 and not work.reorders_y:
            sums = {**common, "keeps_weights": keeps.weights or not work.is_autoscaled}
            if work.reweights_rows:
                routes.insert(0, OwnCovarianceRoute(**sums, shares_pairs="fold" in request.param))
            elif request.param == "covariance" or work.n_left_out == 0:
                routes.insert(0, CovarianceRoute(**sums))
            else:
                routes.insert(0, FoldCovarianceRoute(**sums, n_covering=work.n_covering))
        if request.param == "wide" and has_float64 and work.takes_leading_pair:
            routes.insert(0, WideRoute(**common, keeps=planning._keeps(work, machine, None)))
        first = replace(routes[0], batch_size=5, crossed_batch_size=7)
        return planning.Plan((first, *routes[1:]), 0.0)

    monkeypatch.setattr(run, "plan_routes", plan)
    return request.param


@pytest.fixture(autouse=True, scope="module")
def release_programs():
    """Linux gives a process 65,530 memory maps, and XLA crashes when programs have used them up."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 25_000:
        jax.clear_caches()
        gc.collect()
