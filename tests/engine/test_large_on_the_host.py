"""Data large enough for threads, for sums without a copy, and for a late search for NaN."""

import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data
from threadpoolctl import threadpool_info

import jaxpls

X, Y = latent_data(40_000, 12)
WEIGHT = np.arange(len(X)) % 3


@pytest.fixture(autouse=True)
def on_the_cpu():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, np.round, np.int32])
def test_a_weighted_fit(layout):
    x = layout(X + 1e6)
    expected = textbook.fit(x.astype(float), Y, 4, sample_weight=WEIGHT)
    assert_close(jaxpls.fit(x, Y, 4, sample_weight=WEIGHT).coef, expected.coef)


def test_a_tall_fit_makes_no_copy_of_x():
    x = np.tile(X, (10, 4)) + np.random.default_rng(0).random((400_000, 48))
    y = np.tile(Y, (10, 1))
    jaxpls.fit(x, y, 4)
    tracemalloc.start()
    jaxpls.fit(x, y, 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2


@pytest.mark.parametrize(("value", "word"), [(np.nan, "a missing"), (np.inf, "an infinite")])
@pytest.mark.parametrize("row", [0, 3, 4], ids=["in the shift", "no weight", "ordinary"])
@pytest.mark.filterwarnings("error")
def test_a_bad_value_is_named_on_every_route(value, word, row, route):
    x = X[:6000].copy()
    x[row, 5] = value
    for function in jaxpls.fit, jaxpls.cross_validate:
        with pytest.raises(ValueError, match=f"X has {word} value at row {row}, column 5"):
            function(x, Y[:6000], 4, sample_weight=WEIGHT[:6000], scale=False)


@pytest.mark.filterwarnings("error")
def test_a_bad_value_is_named_in_wide_data_and_in_a_constant_under_jit():
    x = X.reshape(20, -1).copy()
    x[7, 9] = np.inf
    with pytest.raises(ValueError, match="row 7, column 9"):
        jaxpls.cross_validate(x, Y[:20], 4, cv="loo", scale=False)
    with pytest.raises(ValueError, match="row 7, column 9"):
        jax.jit(lambda y: jaxpls.fit(x, y, 4))(Y[:20])


@pytest.mark.parametrize("kind", [np.asarray, pytest.param(jnp.asarray, marks=pytest.mark.slow)])
@pytest.mark.parametrize("route", ["fold covariance"], indirect=True)
def test_float32_is_summed_in_float64_but_keeps_its_type_and_its_rounding(kind, route):
    x, y = X[:6000].astype(np.float32), Y[:6000].astype(np.float32)
    flicker = np.where(WEIGHT[:6000], np.float32(0.1), np.nextafter(np.float32(0.1), 1))
    model = jaxpls.fit(kind(np.column_stack([x, flicker])), kind(y), 8)
    assert model.coef.dtype == np.float32
    assert not model.coef[-1].any()
    assert_close(model.coef[:-1], textbook.fit(x.astype(float), y.astype(float), 8).coef, 1e-6)
    result = jaxpls.cross_validate(kind(x), kind(y), 8)
    assert {leaf.dtype.itemsize for leaf in jax.tree.leaves(result)} == {1, 4}
    assert_close(result.press, jaxpls.cross_validate(x.astype(float), y, 8).press, 1e-5)


def test_fits_in_several_threads_agree_and_leave_blas_as_it_was():
    expected, before = jaxpls.fit(X, Y, 4).coef, threadpool_info()
    with ThreadPoolExecutor(4) as threads:
        for model in threads.map(lambda _: jaxpls.fit(X, Y, 4), range(12)):
            assert_close(model.coef, expected)
    assert threadpool_info() == before


@pytest.mark.slow
def test_a_custom_method_follows_jax_s_precision(route):
    class Tilted(jaxpls.Regression):
        def choose(self, *arguments):
            direction, memory = super().choose(*arguments)
            return direction._replace(x=direction.x * jnp.ones(len(direction.x))), memory

    x, y = jax.device_put((X[:600], Y[:600]), jax.devices("cpu")[0])
    coef = jaxpls.fit(x, y, 2, method=Tilted()).coef
    assert coef.dtype == np.float32
    assert coef.committed
    assert_close(coef, textbook.fit(X[:600], Y[:600], 2).coef, 1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_process_and_a_thread_that_outlives_the_main_one():
    script = """
import multiprocessing, threading, numpy as np, jaxpls
X = np.random.default_rng(0).random((300_000, 3))
arguments = np.tile(X, 20) ** np.arange(60), X[:, :2] ** 2, 2
jaxpls.fit(*arguments)
child = multiprocessing.get_context("fork").Process(target=jaxpls.cross_validate, args=arguments)
child.start()
child.join(60)
assert child.exitcode == 0
def later():
    threading.main_thread().join()
    print(jaxpls.fit(*arguments).predict(arguments[0]).shape)
threading.Thread(target=later).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "(300000, 2)\n"
