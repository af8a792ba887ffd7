import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data


def mirrored(block):
    """Rows i and i + 15 share a fold, so this is orthogonal in any fold to a repeated block."""
    return np.vstack([block, -block])


def assert_predicts_the_mean(run, X, Y):
    model = run.fit(X, Y)
    assert model.n_effective == 0
    assert not model.coef.any()
    assert_close(model.predict(X + 1), np.tile(Y.mean(axis=0), (30, 1)))
    for member in "r2x", "r2y", "vip", "x_weights", "y_rotations":
        assert not getattr(model, member).any()

    result = run.cross_validate(X, Y)
    means = [Y[np.arange(30) % 5 != row % 5].mean(axis=0) for row in range(30)]
    assert_close(result.predictions, np.tile(means, (9, 1, 1)))
    for member in "rmsecv", "q2", "q2_total", "q2_scaled_total", "standard_error", "loss":
        assert np.isfinite(getattr(result, member)).all()


@pytest.mark.parametrize("value", [0.0, 0.1, 7e5 / 3])
def test_constant_y(run, value):
    assert_predicts_the_mean(run, latent_data()[0], np.full((30, 2), value))


@pytest.mark.parametrize("value", [0.0, 0.3])
def test_constant_x(run, value):
    assert_predicts_the_mean(run, np.full((30, 8), value), latent_data()[1])


@pytest.mark.parametrize("seed", range(3))
def test_y_orthogonal_to_x(run, seed):
    X, Y = latent_data(n=15, seed=seed)
    assert_predicts_the_mean(run, np.vstack([X, X]), mirrored(Y) + 3)


def test_y_fitted_exactly_by_one_component(run):
    X = latent_data(n=15)[0]
    X = np.hstack([mirrored(X[:, :1]), np.vstack([X, X])[:, 1:]])
    Y = X[:, :1] * [2, -0.3] + 1
    model = run.fit(X, Y)
    assert model.n_effective == 1
    assert_close(model.coef, np.outer(np.eye(8)[0], [2, -0.3]))
    assert_close(model.r2y[1:], np.ones(8))
    assert_close(run.cross_validate(X, Y).predictions[1:], np.tile(Y, (8, 1, 1)))


def test_first_target_constant(run):
    X, Y = latent_data()
    Y[:, 0] = 0.7
    run.assert_fit_is_textbook(X, Y)
    run.assert_cv_is_refit(X, Y)
    assert not run.fit(X, Y).coef[:, 0].any()


@pytest.mark.parametrize(
    ("singular_values", "angle"), [((1, 1e-3), np.pi / 2), ((1, 0.999), 0.7), ((1, 0.999), 1.57)]
)
def test_the_true_leading_pair(run, singular_values, angle):
    """At a right angle, the first target lies along the weaker direction."""
    rng = np.random.default_rng(0)
    X = np.linalg.qr(np.hstack([np.ones((30, 1)), rng.standard_normal((30, 8))]))[0][:, 1:]
    left = np.linalg.qr(rng.standard_normal((8, 2)))[0]
    right = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    Y = X @ left * singular_values @ right

    weights = run.fit(X, Y, scale=False).x_weights[:, 0]
    assert_close(weights * np.sign(weights @ left[:, 0]), left[:, 0])

    held = np.arange(30) % 5 == 0
    expected = textbook.fit(X[~held], Y[~held], 2, scale=False).predict_path(X[held])
    assert_close(run.cross_validate(X, Y, scale=False).predictions[:3, held], expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_factorial_design_has_one_component_in_any_row_order(run, dtype):
    """With orthogonal columns of one length, the first component is least squares."""
    rng = np.random.default_rng(0)
    design = (np.arange(16)[:, None] >> np.arange(4) & 1) * 2.0 - 1
    for _ in range(5):
        X = rng.permutation(design).astype(dtype)
        y = (X @ [3, 2, 1, 0.5] + 0.3 * rng.standard_normal(16)).astype(dtype)
        model = run.fit(X, y, 3)
        assert model.n_effective == 1
        assert not model.x_weights[:, 1:].any()
        assert_close(model.coef, y @ X / 16, 100 * np.finfo(dtype).eps)
