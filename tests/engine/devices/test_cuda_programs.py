"""The programs for a GPU: what they contain, and their results. Neither needs a GPU."""

import math
import re
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, shuffled_pairs

import jaxpls
from jaxpls._engine import costs


class Card(SimpleNamespace):
    __hash__ = object.__hash__


@pytest.fixture(autouse=True)
def plan_for_a_gpu(monkeypatch):
    card = Card(platform="gpu", memory_stats=lambda: {"bytes_limit": 6e10, "bytes_in_use": 0})
    machine_for = costs.machine_for
    monkeypatch.setattr(costs, "machine_for", lambda _, dtype: machine_for(card, dtype))


def lowered(function, n, p, q, dtype):
    shapes = jax.ShapeDtypeStruct((n, p), dtype), jax.ShapeDtypeStruct((n, q), dtype)
    with jax.enable_x64(True):
        return jax.jit(function).trace(*shapes).lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param({"method": jaxpls.CCA(0.1)}, marks=pytest.mark.slow),
        pytest.param({"method": jaxpls.SIMPLS()}, marks=pytest.mark.slow),
        pytest.param({"method": jaxpls.Sparse(5)}, marks=pytest.mark.slow),
        pytest.param({"missing": "skip"}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_float32_products_keep_full_precision_and_nothing_calls_the_host(options):
    def error(X, Y):
        fitted = jaxpls.fit(X, Y, 3, **options).predict(X).sum()
        return fitted + jaxpls.cross_validate(X, Y, 3, **options).q2_total[-1]

    program = lowered(jax.value_and_grad(error), 200, 30, 3, np.float32)
    products = [line for line in program.splitlines() if "stablehlo.dot_general" in line]
    assert products
    assert [line for line in products if "precision = [HIGHEST, HIGHEST]" not in line] == []
    assert "callback" not in program


def test_every_loop_of_a_regression_has_a_fixed_length():
    program = lowered(lambda X, Y: jaxpls.cross_validate(X, Y, 5).press, 9000, 50, 3, np.float64)
    conditions = re.findall(r"cond \{(.*?)\} do", program, re.DOTALL)
    assert conditions
    for condition in conditions:
        assert re.findall(r"stablehlo\.(\w+)", condition) == ["constant", "compare", "return"]


def test_no_array_holds_a_matrix_for_every_fold():
    n, p = 5000, 700
    program = lowered(lambda X, Y: jaxpls.cross_validate(X, Y, 5, cv="loo").press, n, p, 2, float)
    shapes = {tuple(map(int, s.split("x"))) for s in re.findall(r"tensor<([\dx]+)xf64>", program)}
    assert max(map(math.prod, shapes)) < n * p * p / 10
    assert [s for s in shapes if s[-2:] in ((p, p), (n, p)) and math.prod(s[:-2]) > 1] == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", [np.asarray, jax.numpy.asarray])
@pytest.mark.parametrize("route", ["data", "fold covariance"], indirect=True)
def test_data_that_is_staged_on_the_device(kind, route):
    X, Y = latent_data()
    options = {"sample_weight": np.arange(30) % 3}
    with jax.enable_x64(True):
        press = np.asarray(
            jaxpls.cross_validate(kind(X), kind(Y), 3, backend="jax", **options).press
        )
        streamed = jaxpls.fit_batches([(kind(X), kind(Y))], 3).coef
    assert_close(press, textbook.refit_press(X, Y, 3, shuffled_pairs(30), **options))
    assert_close(streamed, textbook.fit(X, Y, 3).coef)


@pytest.mark.slow
def test_wide_data_that_is_narrowed_on_the_device():
    X, Y = latent_data(30, 9000, noise=1e-3)
    press = jaxpls.cross_validate(X, Y, 7, scale=False, backend="jax").press
    assert_close(press, textbook.refit_press(X, Y, 7, shuffled_pairs(30), scale=False), 1e-9)
