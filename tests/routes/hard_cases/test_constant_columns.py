import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, pairs_from_labels

VALUES = 0.1, 0.3, 0.7, 0.0, -1e6 / 3


@pytest.mark.parametrize("scale", [True, False])
def test_a_constant_column_is_left_out(run, scale):
    for value in VALUES:
        # On JAX each row count is a program of its own.
        for n in [30] if run.compiles else [11, 17, 23, 30]:
            X, Y = latent_data(n)
            new_rows = X + 1
            X[:, 3] = value
            model = run.fit(X, Y, scale=scale)
            expected = textbook.fit(np.delete(X, 3, 1), Y, 7, scale=scale)
            assert model.n_effective == 7
            assert not model.coef[3].any()
            assert_close(
                model.predict(new_rows), expected.predict_path(np.delete(new_rows, 3, 1))[7], 1e-9
            )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_constant_column_is_left_out_of_every_fold(run, dtype):
    X, Y = (block.astype(dtype) for block in latent_data())
    pairs = pairs_from_labels(np.arange(30) % 5)
    expected = textbook.refit_press(np.delete(X, 3, 1), Y, 7, pairs)
    for value in VALUES:
        X[:, 3] = value
        press = run.cross_validate(X, Y).press
        assert_close(press, expected[[*range(8), 7]], 1e-10 if dtype == np.float64 else 1e-5)


@pytest.mark.parametrize("value", VALUES)
def test_a_column_that_varies_only_in_the_held_out_rows(run, value):
    X, Y = latent_data()
    held = np.arange(30) % 5 == 0
    X[~held, 3] = value
    others = np.delete(X, 3, 1)
    expected = textbook.fit(others[~held], Y[~held], 7).predict_path(others[held])
    assert_close(run.cross_validate(X, Y).predictions[:, held], expected[[*range(8), 7]], 1e-9)


@pytest.mark.parametrize("odd_row", [0, 7, 15])
def test_leave_one_out_with_a_column_that_differs_in_one_row(run, odd_row):
    X, Y = latent_data()
    X[:, 3] = 0.1
    X[odd_row, 3] = 1.1
    pairs = pairs_from_labels(np.arange(30))
    expected = np.concatenate(textbook.refit_predictions(X, Y, 7, pairs), axis=1)
    predictions = run.cross_validate(X, Y, scheme="loo").predictions
    assert_close(predictions[:8], expected, 1e-9)
    assert_close(predictions[8, odd_row], expected[7, odd_row], 1e-9)
