"""Every hard case runs on every route, on NumPy and under `jit`, and as planned on eager JAX.

Most cases have 30 rows, 8 features and 2 targets, so that they share compiled programs. Those that
compile are slow tests, except the offsets and outliers on the route that `jit` usually takes.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest
import textbook
from helpers import assert_close, pairs_from_labels, quick_jit, to_numpy

import jaxpls


def call(scheme, count, X, Y, options):
    if scheme is None:
        return jaxpls.fit(X, Y, count, **options)
    cv = "loo" if scheme == "loo" else np.arange(len(X)) % scheme
    return jaxpls.cross_validate(X, Y, count, cv=cv, **options)


@cache
def jitted_call(route, scheme, count):
    """The route is in the key because it is chosen while tracing."""
    return quick_jit(lambda X, Y, options: call(scheme, count, X, Y, options))


@cache
def jitted_on_data(scheme, count, settings):
    """With known weights and folds, a trace plans one route and no fallback."""
    options = {name: np.array(v) if isinstance(v, tuple) else v for name, v in settings}
    return quick_jit(lambda X, Y: call(scheme, count, X, Y, options))


@dataclass
class Runner:
    route: str
    engine: str

    @property
    def compiles(self):
        return self.engine != "numpy"

    def fit(self, X, Y, count=8, **options):
        return self._call(None, count, X, Y, options)

    def cross_validate(self, X, Y, count=8, scheme=5, **options):
        """Row i is held out in fold i % 5, unless `scheme` is "loo"."""
        return self._call(scheme, count, X, Y, options)

    def assert_fit_is_textbook(self, X, Y, rank=8, tolerance=1e-9, **options):
        """The first `rank` components are the textbook's, and later ones change nothing."""
        model, expected = self.fit(X, Y, **options), textbook.fit(X, Y, rank, **options)
        assert model.n_effective == rank
        assert_close(model.coef, expected.coef, tolerance)
        assert_close(model.predict_path(X), flat_after(expected.predict_path(X), 8), tolerance)

    def assert_cv_is_refit(self, X, Y, rank=8, tolerance=1e-9, count=8, scheme=5, **options):
        result = self.cross_validate(X, Y, count, scheme, **options)
        pairs = pairs_from_labels(np.arange(len(X)) % (len(X) if scheme == "loo" else scheme))
        paths = textbook.refit_predictions(X, Y, rank, pairs, **options)
        for (_, test), path in zip(pairs, paths, strict=True):
            assert_close(result.predictions[:, test], flat_after(path, count), tolerance)
        press = textbook.refit_press(X, Y, rank, pairs, **options)
        assert_close(result.press, flat_after(press, count), tolerance)

    def _call(self, scheme, count, X, Y, options):
        if self.engine != "jit":
            return call(scheme, count, X, Y, options | {"backend": self.engine})
        route = self.route
        if route == "planned":
            options = {"scale": True, **options}
            settings = tuple((k, tuple(v) if np.ndim(v) else v) for k, v in options.items())
            with jax.enable_x64(X.dtype == np.float64):
                return to_numpy(jitted_on_data(scheme, count, settings)(X, Y))
        if X.dtype == np.float32 and route != "private":
            route = "data"
        elif scheme is None and route == "fold covariance":
            route = "covariance"
        options = {"scale": True, "sample_weight": np.ones(len(X), X.dtype), **options}
        with jax.enable_x64(X.dtype == np.float64):
            return to_numpy(jitted_call(route, scheme, count)(X, Y, options))


def flat_after(path, count):
    return path[np.minimum(np.arange(count + 1), len(path) - 1)]


@pytest.fixture(params=["planned", "private", "data", "covariance", "fold covariance", "wide"])
def route(route, monkeypatch):
    if route == "planned":
        monkeypatch.undo()
    return route


@pytest.fixture(params=["numpy", "jax", "jit"])
def run(request, route):
    return Runner(route, request.param)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in list(items):
        if item.path.parent != Path(__file__).parent or "run" not in item.fixturenames:
            continue
        engine, is_planned = item.callspec.params["run"], item.callspec.params["route"] == "planned"
        is_usual = engine == "jit" and is_planned and item.path.stem == "test_offsets_and_outliers"
        if engine == "jax" and not is_planned:  # `jit` compiles those routes already.
            items.remove(item)
        elif engine != "numpy" and not is_usual:
            item.add_marker(pytest.mark.slow)
