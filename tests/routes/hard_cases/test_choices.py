import jax
import numpy as np
import pytest
from helpers import assert_close, latent_data, quick_jit, to_numpy

import jaxpls

RULES = "1se", "min", "q2_increment", "randomization"


def select_by_every_rule(X, Y):
    return [jaxpls.select_n_components(X, Y, 8, n_repeats=1, rule=rule) for rule in RULES]


def tied_from_two_components():
    factors = np.random.default_rng(0).standard_normal((30, 2))
    return factors @ latent_data(n=2)[0], factors + 0.01 * latent_data()[1]


def pure_noise():
    rng = np.random.default_rng(0)
    return rng.standard_normal((30, 8)), rng.standard_normal((30, 2))


CASES = {
    "tied errors": (*tied_from_two_components(), 2),
    "constant targets": (latent_data()[0], np.full((30, 2), 0.1), 0),
    "pure noise": (*pure_noise(), 0),
}


@pytest.mark.parametrize("case", CASES)
def test_the_fewest_components_win(route, case):
    X, Y, expected = CASES[case]
    assert [choice.n_components for choice in select_by_every_rule(X, Y)] == [expected] * 4


@pytest.mark.slow
def test_the_fewest_components_win_under_jit():
    select = quick_jit(select_by_every_rule)
    for X, Y, expected in CASES.values():
        with jax.enable_x64(True):
            choices = to_numpy(select(X, Y))
        for choice in choices:
            assert choice.n_components == choice.model.n_effective == expected
            assert_close(choice.model.predict(X), jaxpls.fit(X, Y, expected).predict(X))
