import numpy as np
import pytest
from helpers import assert_close, latent_data

import jaxpls

pytestmark = pytest.mark.parametrize("rule", ["1se", "min", "q2_increment", "randomization"])


def select(X, Y, rule):
    return jaxpls.select_n_components(X, Y, 8, n_repeats=1, rule=rule)


def test_ties_go_to_the_fewer_components(route, rule):
    factors = np.random.default_rng(0).standard_normal((30, 2))
    X = factors @ latent_data(n=2)[0]
    Y = factors + 0.01 * latent_data()[1]
    choice = select(X, Y, rule)
    assert_close(choice.cv.loss[2:], np.full(7, choice.cv.loss[2]))
    assert choice.n_components == 2


def test_constant_targets_get_no_components(route, rule):
    assert select(latent_data()[0], np.full((30, 2), 0.1), rule).n_components == 0


def test_pure_noise_gets_no_components(route, rule):
    rng = np.random.default_rng(0)
    X, Y = rng.standard_normal((30, 8)), rng.standard_normal((30, 2))
    choice = select(X, Y, rule)
    assert choice.n_components == 0
    assert_close(choice.model.predict(X), np.tile(Y.mean(axis=0), (30, 1)))
