import dataclasses

import jax
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data

import jaxpls

X, Y = latent_data()
NEW = latent_data(n=11, seed=1)[0]
EXPECTED = textbook.fit(X, Y, 4)


def autoscaled(rows, like):
    return (rows - like.mean(axis=0)) / like.std(axis=0, ddof=1)


@pytest.fixture(scope="module")
def model():
    return jaxpls.fit(X, Y, 4)


def test_preprocessing_and_counts(model):
    assert_close(model.x_mean, X.mean(axis=0))
    assert_close(model.y_mean, Y.mean(axis=0))
    assert_close(model.x_scale, X.std(axis=0, ddof=1))
    assert_close(model.y_scale, Y.std(axis=0, ddof=1))
    assert (model.n_components, model.n_effective, model.n_samples) == (4, 4, 30)


def test_coefficients_are_in_original_units(model):
    assert_close(NEW @ model.coef + model.intercept, model.predict(NEW))


@pytest.mark.parametrize("count", range(5))
def test_every_count_is_nested_in_the_model(model, count):
    expected = EXPECTED.predict_path(NEW)[count]
    truncated, refitted = model.truncate(count), jaxpls.fit(X, Y, count)
    assert_close(model.predict(NEW, n_components=count), expected)
    for smaller in truncated, refitted:
        assert smaller.n_components == smaller.n_effective == count
        assert_close(smaller.predict(NEW), expected)
        assert_close(smaller.r2y, model.r2y[: count + 1])
        assert_close(smaller.transform(NEW), model.transform(NEW)[:, :count])
    for member in "vip", "y_rotations":
        assert_close(getattr(truncated, member), getattr(refitted, member))


def test_inverse_transform(model):
    scores = model.transform(NEW)
    restored = model.inverse_transform(scores)
    assert_close(autoscaled(restored, X), scores @ EXPECTED.x_loadings.T)
    assert_close(model.transform(restored), scores)


def test_a_full_model_is_least_squares_and_loses_nothing():
    model = jaxpls.fit(X, Y, 8)
    solution = np.linalg.lstsq(np.column_stack([X, np.ones(30)]), Y)[0]
    assert_close(np.vstack([model.coef, model.intercept]), solution)
    assert_close(model.inverse_transform(model.transform(NEW)), NEW)


def test_t2_and_spe(model):
    rows = autoscaled(NEW, X)
    scores = rows @ EXPECTED.x_rotations
    assert_close(model.t2(NEW), (scores**2 / EXPECTED.x_scores.var(axis=0, ddof=1)).sum(axis=1))
    assert_close(model.spe(NEW), ((rows - scores @ EXPECTED.x_loadings.T) ** 2).sum(axis=1))


def test_vip(model):
    explained = -np.diff(EXPECTED.y_left.sum(axis=1))
    assert_close(model.vip, np.sqrt(8 * EXPECTED.x_weights**2 @ explained / explained.sum()))


def test_a_vector_target_drops_the_target_axis():
    vector, column = jaxpls.fit(X, Y[:, 0], 3), jaxpls.fit(X, Y[:, :1], 3)
    expected = textbook.fit(X, Y[:, 0], 3)
    assert_close(column.coef, expected.coef)
    assert_close(column.intercept, expected.intercept)
    assert_close(column.predict_path(NEW), expected.predict_path(NEW))
    assert_close(vector.coef, expected.coef[:, 0])
    assert_close(vector.intercept, expected.intercept[0])
    assert_close(vector.predict(NEW), expected.predict_path(NEW)[3, :, 0])
    assert_close(vector.predict_path(NEW), expected.predict_path(NEW)[..., 0])
    assert_close(vector.transform_y(Y[:, 0]), column.transform_y(Y[:, :1]))
    assert vector.y_loadings.shape == (1, 3)


@pytest.mark.parametrize("method", ["predict", "transform", "t2", "spe"])
def test_a_lone_row_and_no_rows(model, method):
    apply = getattr(model, method)
    assert_close(apply(NEW[3]), apply(NEW)[3])
    assert apply(NEW[:0]).shape == (0, *apply(NEW).shape[1:])


def test_the_model_does_not_grow_with_the_rows(model):
    smaller = jaxpls.fit(X[:12], Y[:12], 4)
    assert jax.tree.map(np.shape, smaller.estimates) == jax.tree.map(np.shape, model.estimates)


def test_the_model_is_immutable(model):
    with pytest.raises((dataclasses.FrozenInstanceError, AttributeError)):
        model.coef = np.zeros((8, 2))
