"""Callers' own threads and processes. Where a fault would hang, it does so in a subprocess."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import assert_close, latent_data
from threadpoolctl import threadpool_info

import jaxpls
from jaxpls._backend.threads import in_threads


def output_of(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.check_output(command, text=True, timeout=300)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["numpy", "jax"])
def test_two_threads_cross_validate_cca(backend):
    script = """
import sys, numpy as np, jaxpls
from concurrent.futures import ThreadPoolExecutor
X, noise = np.random.default_rng(0).standard_normal((2, 200, 50))
def press(_):
    options = {"method": jaxpls.CCA(), "n_repeats": 10, "backend": sys.argv[1]}
    return jaxpls.cross_validate(X, (X + noise)[:, :10], 5, **options).press
alone = press(0)
print(sum(np.allclose(found, alone) for found in ThreadPoolExecutor(2).map(press, range(12))))
"""
    assert output_of(script, backend) == "12\n"


def test_a_fit_does_not_wait_for_the_threads_of_another_call():
    X, Y = latent_data(40_000, 12)
    expected, started, released = jaxpls.fit(X, Y, 4).coef, threading.Event(), threading.Event()

    def long_batch(_):
        started.set()
        return released.wait(30)

    with ThreadPoolExecutor(1) as other:
        long_call = other.submit(lambda: list(in_threads(long_batch, range(4), 4)))
        started.wait()
        coef = jaxpls.fit(X, Y, 4).coef
        released.set()
        assert all(long_call.result())
    assert_close(coef, expected)


def test_each_worker_has_one_blas_thread():
    def blas_threads(_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    assert set().union(*in_threads(blas_threads, range(2), 2)) <= {1}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_pool_after_a_fit():
    script = """
import multiprocessing, numpy as np, jaxpls
X = np.random.default_rng(0).standard_normal((60, 10))
def q2(count):
    return jaxpls.permutation_test(X, X[:, 0] + X[:, 1] ** 2, count, 99).observed
jaxpls.fit(X, X[:, 0], 2).predict(X)
expected = [q2(2), q2(3)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(q2, [2, 3]).get(120) == expected)
"""
    assert output_of(script) == "True\n"
