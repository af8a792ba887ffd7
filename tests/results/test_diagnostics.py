import numpy as np
import pytest
from helpers import assert_close, latent_data

import jaxpls

X, Y = latent_data(30, 8, 3)


@pytest.fixture(scope="module")
def model():
    return jaxpls.fit(X, Y, 3)


def test_contributions_sum_to_their_statistic(model):
    new = latent_data(5, 8, 3, seed=1)[0]
    assert_close(model.score_contributions(new).sum(axis=1), model.transform(new))
    assert_close(model.t2_contributions(new).sum(axis=1), model.t2(new))
    assert_close(model.spe_contributions(new).sum(axis=1), model.spe(new))


def test_leverage_is_the_diagonal_of_the_hat_matrix(model):
    scores = model.transform(X)
    assert_close(model.leverage(X), np.diag(scores @ np.linalg.pinv(scores)))


def test_selectivity_ratio_comes_from_target_projection(model):
    explained = np.corrcoef(X.T, model.predict(X).T)[:8, 8:] ** 2
    assert_close(model.selectivity_ratio, explained / (1 - explained))
