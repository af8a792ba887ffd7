import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, pairs_from_labels

LABELS = np.arange(30) % 5


@pytest.mark.parametrize("pattern", [[1, 2, 3, 4], [0, 1, 1], [3, 0, 1, 2]], ids=str)
def test_weights_repeat_and_drop_rows(run, pattern):
    X, Y = latent_data()
    times = np.resize(pattern, 30)
    rows = np.repeat(np.arange(30), times)

    model = run.fit(X, Y, sample_weight=times.astype(float))
    assert_close(model.predict_path(X), textbook.fit(X[rows], Y[rows], 8).predict_path(X), 1e-9)

    press = textbook.refit_press(X[rows], Y[rows], 8, pairs_from_labels(LABELS[rows]))
    result = run.cross_validate(X, Y, sample_weight=times.astype(float))
    assert_close(result.rmsecv, np.sqrt(press / len(rows)), 1e-9)
    assert_close(result.q2, 1 - press / (len(rows) * Y[rows].var(axis=0)), 1e-9)


def test_the_values_in_a_dropped_row_do_not_matter(run):
    X, Y = latent_data()
    weight = np.ones(30)
    weight[[0, 15]] = 0
    coef = run.fit(X, Y, sample_weight=weight).coef
    q2 = run.cross_validate(X, Y, sample_weight=weight).q2
    X[[0, 15]], Y[[0, 15]] = 1e12, -1e12
    assert_close(run.fit(X, Y, sample_weight=weight).coef, coef, 1e-9)
    assert_close(run.cross_validate(X, Y, sample_weight=weight).q2, q2, 1e-9)


@pytest.mark.parametrize("total", [1, 1e-30, 1e30])
def test_a_common_factor_changes_nothing(run, total):
    X, Y = latent_data()
    weight = np.resize([1.0, 2, 3, 4], 30)
    rescaled = weight * total / weight.sum()
    model, expected = (run.fit(X, Y, sample_weight=w) for w in (rescaled, weight))
    for member in "coef", "x_scale", "x_score_sd":
        assert_close(getattr(model, member), getattr(expected, member))
    result, expected = (run.cross_validate(X, Y, sample_weight=w) for w in (rescaled, weight))
    assert_close(result.press, expected.press)
