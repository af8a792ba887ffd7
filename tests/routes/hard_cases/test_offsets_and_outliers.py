import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data

HELD = np.arange(30) % 5 == 0


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e8), (np.float32, 1e3)])
def test_a_large_offset(run, dtype, offset):
    X, Y = latent_data()
    X = (X / X.std(axis=0) + offset).astype(dtype)
    Y = Y.astype(dtype)
    input_rounding = offset * np.finfo(dtype).eps
    run.assert_fit_is_textbook(X, Y, tolerance=input_rounding)
    run.assert_cv_is_refit(X, Y, tolerance=input_rounding)
    expected = textbook.fit(X, Y, 8).predict_path(X)[8]
    assert_close(run.fit(X, Y).predict(X), expected, 4 * input_rounding)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e8), (np.float32, 1e3)])
def test_a_large_offset_in_y(run, dtype, offset):
    X, Y = latent_data()
    X, Y = X.astype(dtype), (Y / Y.std(axis=0) + offset).astype(dtype)
    input_rounding = offset * np.finfo(dtype).eps
    run.assert_fit_is_textbook(X, Y, tolerance=input_rounding)
    run.assert_cv_is_refit(X, Y, tolerance=input_rounding)


@pytest.mark.parametrize("row", [0, 10, 15])
@pytest.mark.parametrize(
    ("dtype", "factor", "tolerance"), [(np.float64, 1e8, 1e-9), (np.float32, 1e4, 1e-5)]
)
def test_an_outlier_does_not_reach_its_fold_mates(run, dtype, factor, tolerance, row):
    X, Y = (block.astype(dtype) for block in latent_data())
    X[row] *= factor
    Y[row] *= factor
    mates = HELD & (np.arange(30) != row)
    expected = textbook.fit(X[~HELD], Y[~HELD], 8).predict_path(X[mates])
    assert_close(run.cross_validate(X, Y).predictions[:, mates], expected, tolerance)


@pytest.mark.parametrize(
    "change",
    [np.negative, np.zeros_like, lambda a: a + 1e3, lambda a: a + 1e9, lambda a: a * 1e100],
    ids=["negated", "zeroed", "moved", "moved far", "huge"],
)
def test_held_out_rows_do_not_change_their_folds_model(run, change):
    X, Y = latent_data()
    before = run.cross_validate(X, Y).predictions[:, 5]
    changed = HELD & (np.arange(30) != 5)
    X[changed], Y[HELD] = change(X[changed]), change(Y[HELD])
    assert_close(run.cross_validate(X, Y).predictions[:, 5], before, 1e-9)
