import jax
import jax.numpy as jnp
import numpy as np
import pytest
import textbook
from helpers import assert_close, counting_compiles, latent_data

import jaxpls

X, Y = latent_data(n=200)


@pytest.fixture(autouse=True)
def on_the_cpu():
    """A GPU compiles for each component count, so that its loop has a fixed length."""
    with jax.default_device(jax.devices("cpu")[0]):
        yield


def test_the_counter_counts():
    with counting_compiles() as compiled:
        jax.jit(lambda a: a + 1)(np.ones(3))
    assert len(compiled) == 1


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


def test_predicting_1_to_200_rows_of_a_jax_array():
    model = jaxpls.fit(X[:30], Y[:30], 6)
    with counting_compiles() as compiled:
        for n in range(1, 201):
            model.predict(jax.device_put(X[:n]))
            assert len(compiled) <= 10


def test_fitting_many_row_and_component_counts():
    with counting_compiles() as compiled:
        for n in range(10, 65):
            jaxpls.fit(X[:n], Y[:n], 6 + n % 3, scale=n % 2, center=n % 5 > 0)
    assert len(compiled) <= 2


def test_cross_validating_many_row_and_component_counts():
    with counting_compiles() as compiled:
        for n in range(12, 33):
            jaxpls.cross_validate(X[:n], Y[:n], 6 + n % 3, random_state=n)
    assert len(compiled) <= 2  # The folds are padded to one of two widths.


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
