"""Host data compiles nothing. JAX compiles once for each shape, and keeps a bounded number."""

import gc
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import textbook
from helpers import assert_close, counting_compiles, latent_data

import jaxpls
from jaxpls._backend import programs

X, Y = latent_data(n=200)


def test_the_counter_counts():
    with counting_compiles() as compiled:
        jax.jit(lambda a: a + 1)(np.ones(3))
    assert len(compiled) == 1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_no_analysis_of_host_data_reaches_jax(analysis, dtype):
    # Counting compiles alone would miss a program that an earlier test has left behind.
    with jax.transfer_guard("disallow_explicit"), counting_compiles() as compiled:
        results = analysis(X[:30].astype(dtype), Y[:30].astype(dtype))
    assert compiled == []
    assert not any(isinstance(part, jax.Array) for part in results)


def test_backward_elimination_compiles_nothing():
    X, Y = latent_data(40, 30)
    with counting_compiles() as compiled:
        while X.shape[1] > 5:
            choice = jaxpls.select_n_components(X, Y, 4, n_repeats=1)
            X = np.delete(X, choice.model.vip.argmin(), axis=1)
    assert compiled == []


def test_predicting_1_to_200_rows():
    model = jaxpls.fit(X[:30], Y[:30], 6)
    with counting_compiles() as compiled:
        for n in range(1, 201):
            model.predict(X[:n], n_components=n % 7)
    assert compiled == []


def test_predicting_1_to_200_rows_with_a_model_fitted_on_jax_arrays():
    model = jaxpls.fit(jnp.asarray(X[:30]), jnp.asarray(Y[:30]), 6)
    with counting_compiles() as compiled:
        for n in range(1, 201):
            model.predict(X[:n])
            assert len(compiled) <= 10


def test_predicting_1_to_200_rows_of_a_jax_array_on_the_cpu():
    model, cpu = jaxpls.fit(X[:30], Y[:30], 6), jax.devices("cpu")[0]
    with counting_compiles() as compiled:
        for n in range(1, 201):
            model.predict(jax.device_put(X[:n], cpu))
            assert len(compiled) <= 10


def test_new_values_in_jax_arrays_reuse_the_program():
    def fit(rows, **options):
        return jaxpls.fit(jax.device_put(X[rows]), jax.device_put(Y[rows]), 6, **options).coef

    fit(slice(30))
    weight = np.arange(30) % 3
    with counting_compiles() as compiled:
        coef = fit(slice(30, 60), sample_weight=weight)
    assert compiled == []
    assert_close(coef, textbook.fit(X[30:60], Y[30:60], 6, sample_weight=weight).coef, 1e-4)


def test_a_second_fit_gives_its_own_predictions_without_compiling():
    predict = jax.jit(jaxpls.PLSModel.predict)
    predict(jaxpls.fit(X[:30], Y[:30], 6), X)
    with counting_compiles() as compiled:
        model = jaxpls.fit(X[30:60], Y[30:60], 6)
        eager, traced = model.predict(X), predict(model, X)
    assert compiled == []
    expected = textbook.fit(X[30:60], Y[30:60], 6).predict_path(X)[6]
    assert_close(eager, expected)
    assert_close(traced, expected, 1e-5)


def test_only_the_programs_used_most_recently_are_kept():
    def negative(values):
        return -values

    def count_compiles(lengths):
        with counting_compiles() as compiled:
            for length in lengths:
                programs.call_compiled(negative, np.ones(length, np.float32))
        return len(compiled)

    most = programs.MOST_PROGRAMS
    assert count_compiles(range(most)) == most
    assert count_compiles([0, most]) == 1
    assert count_compiles([0, 2, most]) == 0
    assert count_compiles([1]) == 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_new_column_counts_on_jax_do_not_use_up_the_memory_maps():
    def maps_after(widths):
        for p in widths:
            jaxpls.fit(*latent_data(12, p, 1), 2, backend="jax")
        gc.collect()
        return Path("/proc/self/maps").read_bytes().count(b"\n")

    most = programs.MOST_PROGRAMS
    programs._program.cache_clear()
    empty, full = maps_after([]), maps_after(range(20, 20 + most))
    assert maps_after(range(20 + most, 40 + most)) - full < (full - empty) / 4


@pytest.mark.slow
def test_host_data_does_not_start_jax():
    script = """
import numpy as np, jaxpls, jax
X = np.random.default_rng(0).random((40, 9))
print(jaxpls.select_n_components(X, X[:, 0]), jaxpls.bootstrap(X, X[:, 0], 2, 20))
jax.config.update("jax_num_cpu_devices", 3)  # This raises once JAX has started.
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
