import numpy as np
import pandas as pd
import pytest
import textbook
from helpers import assert_close, latent_data, pairs_from_labels

import jaxpls
from jaxpls._analyses.fold_moments import Dealer

X, Y = latent_data(120)
WEIGHT = np.random.default_rng(1).integers(0, 4, 120).astype(float)
LABELS = Dealer(5, np.random.RandomState(0)).deal(120)
PAIRS = pairs_from_labels(LABELS)


def batches(X=X, Y=Y, weight=None, rows=37):
    return jaxpls.row_batches(X, Y, weight, batch_rows=rows)


@pytest.mark.parametrize("rows", [3, 37, 120])
def test_folds_do_not_depend_on_where_batches_end(rows):
    folds = jaxpls.fold_moments(batches(rows=rows))
    assert [fold.n_samples for fold in folds] == [24] * 5
    assert_close([fold.x_mean for fold in folds], [X[held].mean(axis=0) for _, held in PAIRS])


def test_whole_batches_can_be_dealt():
    folds = jaxpls.fold_moments(batches(rows=10), deal="batches")
    labels = np.repeat(LABELS[:12], 10)
    assert_close([fold.x_mean for fold in folds], [X[labels == k].mean(axis=0) for k in range(5)])


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("options", [{}, {"scale": False}, {"center": False}], ids=str)
def test_press_matches_refits(weight, options):
    result = jaxpls.cross_validate_batches(batches(weight=weight), 4, **options)
    assert_close(result.press, textbook.refit_press(X, Y, 4, PAIRS, weight, **options))


def test_every_curve_matches_cross_validation_in_memory():
    result = jaxpls.cross_validate_batches(batches(weight=WEIGHT), 4)
    expected = jaxpls.cross_validate(X, Y, 4, cv=LABELS, sample_weight=WEIGHT)
    per_target = "rmsecv", "q2", "fold_rmse", "standard_error"
    for curve in (*per_target, "q2_total", "q2_scaled_total", "loss", "loss_standard_error"):
        assert_close(getattr(result, curve), getattr(expected, curve))
    assert f"{np.count_nonzero(WEIGHT)} rows, 5 folds" in repr(result)


@pytest.mark.parametrize(
    "method",
    [jaxpls.SVD(), jaxpls.CCA(0.1), jaxpls.Sparse(4)],
    ids=lambda method: type(method).__name__,
)
def test_other_methods_match_cross_validation_in_memory(method):
    result = jaxpls.cross_validate_batches(batches(weight=WEIGHT), 2, method=method)
    expected = jaxpls.cross_validate(X, Y, 2, cv=LABELS, sample_weight=WEIGHT, method=method)
    for curve in "press", "loss", "loss_standard_error", *["score_correlation"] * method.symmetric:
        assert_close(getattr(result, curve), getattr(expected, curve))


def test_an_offset_leaves_q2_alone():
    x, y = X + 1e8, Y + 1e8
    result = jaxpls.cross_validate_batches(batches(x, y), 4)
    # The model's means are float64 numbers near 1e8, and so good to 1e-8.
    assert_close(result.q2, jaxpls.cross_validate_batches(batches(x - 1e8, y - 1e8), 4).q2, 1e-8)


def test_an_outlier_leaves_the_model_of_its_own_fold_alone():
    x = X.copy()
    x[PAIRS[2][1][0]] *= 1e8
    result = jaxpls.cross_validate_batches(batches(x), 4)
    assert_close(result.held_out.press[2], textbook.refit_press(x, Y, 4, PAIRS[2:3]))


def test_a_column_that_is_constant_in_training_is_left_out():
    x = np.column_stack([X[:, :7], np.where(np.arange(120) == 9, 1.1, 0.1)])
    result = jaxpls.cross_validate_batches(batches(x), 4)
    assert_close(result.press, textbook.refit_press(x, Y, 4, PAIRS))


def test_any_folds_can_be_given_with_their_columns_in_any_order():
    x = pd.DataFrame(X, columns=list("abcdefgh"))
    folds = [
        jaxpls.Moments.from_data(x[:30], Y[:30]),
        jaxpls.Moments.from_data(x.iloc[30:, ::-1], Y[30:]),
    ]
    pairs = pairs_from_labels(np.arange(120) >= 30)
    result = jaxpls.cross_validate_moments(folds, 4)
    assert_close(result.press, textbook.refit_press(X, Y, 4, pairs))


@pytest.mark.parametrize("rule", ["1se", "min", "q2_increment"])
def test_selection_matches_selection_in_memory(rule):
    choice = jaxpls.select_from_batches(batches(), 4, rule=rule)
    expected = jaxpls.select_n_components(X, Y, 4, cv=LABELS, rule=rule)
    assert choice.n_components == expected.n_components > 0
    assert_close(choice.model.coef, expected.model.coef)
    assert "<- chosen" in repr(choice)


def test_noise_gives_no_components_and_an_exact_fit_no_error():
    noise = np.random.default_rng(2).standard_normal(Y.shape)
    assert jaxpls.select_from_batches(batches(Y=noise)).n_components == 0
    exact = jaxpls.cross_validate_batches(batches(Y=X[:, :2] - X[:, 2:4]))
    assert exact.max_components == 8
    assert np.all((exact.press[8] >= 0) & (exact.press[8] < 1e-13 * exact.press[0]))


def test_what_needs_rows_says_so():
    with pytest.raises(AttributeError, match="keeps no rows"):
        _ = jaxpls.cross_validate_batches(batches(), 4).predictions
    with pytest.raises(ValueError, match="each row's error"):
        jaxpls.select_from_batches(batches(), rule="randomization")


@pytest.mark.parametrize(
    ("n", "arguments", "message"),
    [
        (120, {"cv": "loo"}, "fold count"),
        (120, {"cv": 1}, "at least 2"),
        (120, {"deal": "batches"}, "at most 4, the number of batches"),
        (120, {"deal": "columns"}, "deal must be"),
        (3, {"cv": 2}, "leaves 1 training row"),
    ],
)
def test_bad_folds_are_refused(n, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        jaxpls.cross_validate_batches(batches(X[:n], Y[:n]), **arguments)
