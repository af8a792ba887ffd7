import copy
import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data

import jaxpls

X, Y = latent_data()
COEF = textbook.fit(X, Y, 6).coef


def test_importing_and_using_jaxpls_leaves_jax_and_optional_libraries_alone():
    script = """
import sys, jax, numpy as np
before = dict(jax.config.values)
import jaxpls
X = np.random.default_rng(0).standard_normal((30, 8))
assert jaxpls.fit(X, X[:, :2], 3).predict(X).dtype == np.float64
assert {name: jax.config.values[name] for name in before} == before
assert jax.numpy.ones(1).dtype == np.float32
assert not {"matplotlib", "pandas", "polars", "sklearn", "torch"} & set(sys.modules)
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def test_an_error_leaves_the_precision_as_it_was():
    with pytest.raises(ValueError, match="X has no value"):
        jaxpls.fit(X * np.nan, Y, 2)
    assert not jax.enable_x64.value


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize(
    ("x_type", "y_type", "expected"),
    [
        ("float64", "float64", "float64"),
        ("float32", "float32", "float32"),
        ("float16", "float16", "float32"),
        ("float32", "float64", "float64"),
        ("float32", "int64", "float32"),
        ("int32", "float32", "float64"),
        ("longdouble", "float32", "float64"),
    ],
)
def test_host_data_sets_the_precision(x_type, y_type, expected, x64):
    x, y = X.astype(x_type), Y.astype(y_type)
    with jax.enable_x64(x64):
        model, result = jaxpls.fit(x, y, 6), jaxpls.cross_validate(x, y, 6)
    for values in model.coef, model.vip, model.predict(x), result.q2, result.predictions:
        assert (type(values), values.dtype) == (np.ndarray, expected)
    assert_close(model.coef, textbook.fit(x, y, 6).coef, 1e3 * np.finfo(expected).eps)


@pytest.mark.parametrize(("x64", "dtype"), [(False, np.float32), (True, np.float64)])
def test_jax_arrays_follow_the_ambient_precision(x64, dtype):
    with jax.enable_x64(x64):
        model = jaxpls.fit(jnp.asarray(X), Y, 6)
        assert isinstance(model.coef, jax.Array)
        assert model.coef.dtype == model.predict(jnp.asarray(X)).dtype == dtype
        assert_close(model.coef, COEF, 1e3 * np.finfo(dtype).eps)


def test_arrays_that_a_jit_has_closed_over_keep_their_digits():
    """JAX remembers the float32 copy that it made of such an array."""
    x, y = latent_data(n=32)
    weight, column_weight = np.linspace(0.1, 1, 32), np.linspace(0.1, 1, 8)
    closure = jax.jit(lambda a: (a * x, a * y, a * weight, a * column_weight))
    assert closure(1.0)[0].dtype == np.float32
    options = {"sample_weight": weight, "feature_weight": column_weight}
    model, expected = jaxpls.fit(x, y, 6, **options), textbook.fit(x, y, 6, **options)
    assert_close(model.coef, expected.coef, 1e-12)
    assert_close(model.predict(x), expected.predict_path(x)[6], 1e-12)


@pytest.mark.parametrize("clone", [lambda a: pickle.loads(pickle.dumps(a)), copy.deepcopy])
def test_pickles_and_copies_keep_float64(clone):
    choice = jaxpls.select_n_components(X, Y, 6)
    cloned = clone(choice)
    assert cloned.model.coef.dtype == np.float64
    np.testing.assert_array_equal(cloned.model.predict(X), choice.model.predict(X))
    np.testing.assert_array_equal(cloned.cv.rmsecv, choice.cv.rmsecv)
    assert str(cloned) == str(choice)
