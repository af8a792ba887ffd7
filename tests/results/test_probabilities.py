import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import softmax

from jaxpls._results.probabilities import LABEL_DOUBT, fit_sharpness, probabilities


def drawn(sharpness, n, k):
    rng = np.random.default_rng(0)
    scores = 0.3 * rng.standard_normal((n, k))
    return scores, rng.multinomial(1, softmax(sharpness * scores, axis=1)).astype(float)


@pytest.mark.parametrize(("sharpness", "k"), [(0.5, 2), (4, 3), (200, 5)])
def test_sharpness_is_where_the_log_loss_is_flat(sharpness, k):
    scores, members = drawn(sharpness, 2000, k)
    targets = (1 - LABEL_DOUBT) * members + LABEL_DOUBT / k
    expected = brentq(lambda s: np.sum((softmax(s * scores, axis=1) - targets) * scores), 0, 1e3)
    assert fit_sharpness(scores, members) == pytest.approx(expected, rel=1e-10)


def test_the_sharpness_that_made_the_labels_is_recovered():
    assert fit_sharpness(*drawn(3, 50_000, 3)) == pytest.approx(3, rel=0.04)


def test_perfect_separation_leaves_some_doubt():
    members = np.eye(2)[[0, 1, 0, 1]]
    chance = probabilities(members, fit_sharpness(members, members))
    np.testing.assert_allclose(chance.max(axis=1), 1 - LABEL_DOUBT / 2)


def test_misleading_scores_give_even_odds_in_the_same_order():
    members = np.eye(2)[[0, 1, 0, 1]]
    chance = probabilities(1 - members, fit_sharpness(1 - members, members))
    np.testing.assert_allclose(chance, 0.5, atol=1e-3)
    np.testing.assert_array_equal(chance.argmax(axis=1), [1, 0, 1, 0])


def test_huge_scores_do_not_overflow():
    np.testing.assert_array_equal(probabilities(np.array([[1e6, -1e6]]), 10.0), [[1, 0]])
