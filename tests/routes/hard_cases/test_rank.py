import numpy as np
import pytest
from helpers import assert_close, latent_data


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_duplicate_and_dependent_columns(run, seed, scale):
    X, Y = latent_data(seed=seed)
    X[:, 6] = X[:, 0]
    X[:, 7] = 0.3 * X[:, 1] - 1.7 * X[:, 2] + 5
    run.assert_fit_is_textbook(X, Y, rank=6, scale=scale)
    run.assert_cv_is_refit(X, Y, rank=6, scale=scale)


def test_dependent_columns_in_float32(run):
    X, Y = (block.astype(np.float32) for block in latent_data())
    X[:, 6] = X[:, 0]
    X[:, 7] = 0.3 * X[:, 1] - 1.7 * X[:, 2] + 5
    run.assert_fit_is_textbook(X, Y, rank=6, tolerance=1e-4)
    run.assert_cv_is_refit(X, Y, rank=6, tolerance=1e-4)


def test_components_past_the_rank_are_zero(run):
    X, Y = latent_data()
    model = run.fit(np.tile(X[:, :2], 4), Y)
    assert (model.n_components, model.n_effective) == (8, 2)
    for member in "x_weights", "x_loadings", "x_rotations", "y_loadings", "y_rotations":
        vectors = getattr(model, member)
        assert np.abs(vectors[:, :2]).min() > 0
        assert_close(vectors, vectors * (np.arange(8) < 2))
    assert_close(model.r2x[2:], np.ones(7))


@pytest.mark.parametrize("seed", range(3))
def test_more_components_than_training_rows(run, seed):
    X, Y = latent_data(n=15, p=20, seed=seed)
    run.assert_cv_is_refit(X, Y, rank=11, count=14, tolerance=1e-8)
