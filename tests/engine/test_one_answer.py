"""Functions that report the same quantity agree on it, and a row without weight reaches none."""

import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, pairs_from_labels

import jaxpls

LABELS = np.arange(40) % 5


def with_a_time_stamp():
    X, Y = latent_data(40, 12)
    X[:, 0] = np.random.default_rng(0).uniform(1.7e9, 2e9, 40)
    return X, Y


def on_a_shared_baseline():
    X, Y = latent_data(40, 60)
    return X + 1e8 * np.random.default_rng(0).standard_normal((40, 1)), Y


@pytest.mark.parametrize("n_permutations", [5, 500])  # With many, the principal axes pay.
@pytest.mark.parametrize("data", [with_a_time_stamp, on_a_shared_baseline])
def test_a_permutation_test_keeps_directions_far_smaller_than_the_largest(data, n_permutations):
    X, Y = data()
    press = textbook.refit_press(X, Y, 5, pairs_from_labels(LABELS), scale=False)
    expected = 1 - press[-1].sum() / (40 * Y.var(axis=0).sum())
    assert expected > 0.5
    options = {"cv": LABELS, "scale": False}
    assert_close(jaxpls.cross_validate(X, Y, 5, **options).q2_total[-1], expected, 1e-6)
    test = jaxpls.permutation_test(X, Y, 5, n_permutations, **options)
    assert_close(test.observed, expected, 1e-6)


def test_a_constant_target_is_left_out_of_every_overall_q2():
    X, Y = latent_data(40)
    Y[:, 0] = 0.7
    expected = jaxpls.cross_validate(X, Y[:, 1], 3, cv=LABELS).q2_total
    result = jaxpls.cross_validate(X, Y, 3, cv=LABELS)
    for curve in result.q2_total, result.q2_scaled_total, 1 - result.loss:
        assert_close(curve, expected)
    assert_close(jaxpls.permutation_test(X, Y, 3, 9, cv=LABELS).observed, expected[-1])


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-3)])
def test_fill_values_in_rows_without_weight(analysis, dtype, tolerance, scale):
    X, Y = (block.astype(dtype) for block in latent_data())
    dropped = [0, 15, 22]
    options = {"sample_weight": ~np.isin(np.arange(30), dropped), "scale": scale}
    expected = analysis(X, Y, **options)
    X[dropped], Y[dropped] = 1e36, -1e36
    for found, right in zip(analysis(X, Y, **options), expected, strict=True):
        assert_close(found, right, tolerance)


def test_a_wild_row_in_a_stream_costs_no_components():
    X, Y = latent_data(200)
    X[70] = -99999999
    model = jaxpls.fit_batches(jaxpls.row_batches(X, Y, batch_rows=50), 6)
    assert model.n_effective == 6
    assert_close(model.predict_path(X[:50]), textbook.fit(X, Y, 6).predict_path(X[:50]), 1e-6)
