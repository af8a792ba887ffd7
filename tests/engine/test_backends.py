"""NumPy and JAX run the same code, and the choice between them depends on the call alone."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_close, latent_data

import jaxpls
from jaxpls._engine import costs, run

X, Y = latent_data()


@pytest.mark.slow
def test_the_back_ends_agree_and_jax_repeats_its_bits(analysis):
    on_jax = analysis(X, Y, backend="jax")
    for found, expected in zip(on_jax, analysis(X, Y, backend="numpy"), strict=True):
        assert_close(found, expected, 1e-9)
    np.testing.assert_equal(analysis(X, Y, backend="jax"), on_jax)


def test_a_call_gives_the_same_bits_whatever_came_before(analysis):
    first = analysis(X, Y)
    analysis(*latent_data(seed=1), scale=False)
    np.testing.assert_equal(analysis(X, Y), first)
    np.testing.assert_equal(analysis(X, Y, backend="numpy"), first)


def test_threads_give_the_same_bits_each_time():
    X, Y = latent_data(200, 60, 3)
    first, second = (jaxpls.bootstrap(X, Y, 5, 300).x_loadings.standard_error for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_the_input_decides_the_kind_of_result_and_not_the_back_end():
    from_host = jaxpls.fit(X, Y, 3, backend="jax").coef
    assert (type(from_host), from_host.dtype) == (np.ndarray, np.float64)
    assert_close(from_host, jaxpls.fit(X, Y, 3).coef)
    from_jax = jaxpls.fit(jnp.asarray(X), jnp.asarray(Y), 3, backend="numpy").coef
    assert isinstance(from_jax, jax.Array)
    assert_close(from_jax, from_host, 1e-5)


def test_back_ends_that_cannot_serve_are_refused():
    with pytest.raises(ValueError, match='backend must be "auto", "numpy" or "jax", not \'torch\''):
        jaxpls.fit(X, Y, 3, backend="torch")
    with pytest.raises(TypeError, match='backend="numpy" cannot be traced'):
        jax.eval_shape(lambda X: jaxpls.fit(X, Y, 3, backend="numpy"), X)


class Device(SimpleNamespace):
    __hash__ = object.__hash__


@pytest.mark.parametrize("statistics", [None, {}, {"bytes_in_use": 2**20}], ids=str)
def test_a_device_that_does_not_report_its_memory(statistics, monkeypatch):
    card, machine_for = Device(platform="gpu", memory_stats=lambda: statistics), costs.machine_for
    monkeypatch.setattr(costs, "machine_for", lambda _, dtype: machine_for(card, dtype))
    assert 2**20 < costs.machine_for(card, X.dtype).memory_elements < 2**30
    assert jax.eval_shape(lambda X: jaxpls.cross_validate(X, Y, 3).press, X).shape == (4, 2)


def test_a_device_without_float64(monkeypatch):
    expected = jaxpls.fit(X, Y, 3).coef
    monkeypatch.setattr(run, "device_of", lambda *_: Device(platform="METAL"))
    monkeypatch.setattr(costs, "LEAST_COMPILE_SECONDS", 0)  # As if the job were a long one.
    np.testing.assert_array_equal(jaxpls.fit(X, Y, 3).coef, expected)
    with pytest.raises(TypeError, match=r"float64, which a METAL device.*Convert it to float32"):
        jaxpls.fit(X, Y, 3, backend="jax")
