import jax
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data

from jaxpls import kernels

X, Y = latent_data()


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def test_center():
    centred, mean = kernels.center(X)
    assert_close(mean, X.mean(axis=0))
    assert_close(centred, X - X.mean(axis=0))
    weight = np.arange(30.0)
    assert_close(kernels.center(X, weight)[1], np.average(X, axis=0, weights=weight))


@pytest.mark.parametrize("power", [True, False, 0.5])
def test_standardize(power):
    scaled, mean, scale = kernels.standardize(X, power)
    assert_close(scale, X.std(axis=0, ddof=1) ** power)
    assert_close(mean, X.mean(axis=0))
    assert_close(scaled * scale + mean, X)


@pytest.mark.parametrize("value", [0.0, 0.1, 0.3, 0.7, 1e9 / 3])
def test_standardize_zeroes_a_constant_column(value):
    scaled, _, scale = kernels.standardize(np.where(np.arange(8) == 2, value, X), True)
    assert not np.asarray(scaled)[:, 2].any()
    assert scale[2] == 1


def test_constancy_is_relative_to_the_mean():
    mean, sd = np.array([0, 0, 1, 1e8, 1e8]), np.array([0, 1e-30, 1e-17, 1e-9, 1e-6])
    assert kernels.is_constant(mean, sd).tolist() == [True, False, True, True, False]
    assert kernels.column_scale(mean, sd).tolist() == [1, 1e-30, 1, 1, 1e-6]


@pytest.mark.parametrize("shape", [(8, 1), (8, 2), (2, 8), (1, 3)], ids=str)
@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_svd_weights_are_the_leading_pair_under_the_sign_rule(shape, size):
    cross = np.random.default_rng(0).standard_normal(shape)
    left, _, right = np.linalg.svd(cross)
    sign = np.sign(left[np.abs(left[:, 0]).argmax(), 0])
    x_weights, y_weights = kernels.svd_weights(cross * size)
    assert_close(x_weights, sign * left[:, 0])
    assert_close(y_weights, sign * right[0])


def test_a_tie_at_the_top_gives_one_of_the_leading_pairs():
    cross = np.linalg.qr(X[:8, :2])[0]
    x_weights, y_weights = kernels.svd_weights(cross)
    assert_close(cross @ np.asarray(y_weights), x_weights)
    assert_close(np.linalg.norm(x_weights), 1.0)


def test_zeros_give_zeros():
    assert_close(kernels.svd_weights(np.zeros((8, 2)))[0], np.zeros(8))
    assert_close(kernels.normalize(np.zeros(8)), np.zeros(8))
    assert_close(kernels.loadings(X, np.zeros(30)), np.zeros(8))


def test_weight_sign():
    assert kernels.weight_sign(np.array([[1.0, -2], [-1, 2], [0, 0]])).tolist() == [-1, 1, 1]


def test_loadings_are_least_squares_and_deflation_leaves_the_residual():
    scores, weight = Y[:, 0], np.arange(30.0)
    loadings = kernels.loadings(X, scores)
    assert_close(loadings, np.linalg.lstsq(scores[:, None], X)[0][0])
    assert_close(kernels.deflate(X, scores, loadings), X - np.outer(scores, loadings))
    root = np.sqrt(weight)[:, None]
    expected = np.linalg.lstsq(root * scores[:, None], root * X)[0][0]
    assert_close(kernels.loadings(X, scores, weight), expected)


def test_rotation_is_the_next_column_of_w_times_the_inverse_of_pw():
    model = textbook.fit(X, Y, 3)
    W, P = model.x_weights, model.x_loadings
    R = W @ np.linalg.inv(P.T @ W)
    assert_close(kernels.rotation(W[:, 2], P[:, :2].T @ W[:, 2], R[:, :2].T), R[:, 2])


@pytest.mark.slow
def test_kernels_map_over_a_stack():
    stack = np.stack([X.T @ Y, X[:20].T @ Y[:20]])
    expected = [textbook.leading_pair(cross)[0] for cross in stack]
    assert_close(jax.vmap(kernels.svd_weights)(stack)[0], expected)
