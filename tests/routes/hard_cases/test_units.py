import numpy as np
import pytest
from helpers import assert_close, latent_data

PRECISIONS = [(np.float64, 1e-9), (np.float32, 1e-4)]


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize(
    ("x_unit", "y_unit"), [(1e-12, 1e-12), (1e12, 1e12), (1e-12, 1e12), (1e12, 1e-12)]
)
def test_unscaled_data_in_extreme_units(run, x_unit, y_unit, dtype, tolerance):
    X, Y = latent_data()
    plain = X.astype(dtype), Y.astype(dtype)
    converted = (X * x_unit).astype(dtype), (Y * y_unit).astype(dtype)

    model, expected = run.fit(*converted, scale=False), run.fit(*plain, scale=False)
    assert model.n_effective == 8
    assert_close(model.coef * (x_unit / y_unit), expected.coef, tolerance)
    for member in "x_weights", "r2x", "r2y", "vip":
        assert_close(getattr(model, member), getattr(expected, member), tolerance)

    result = run.cross_validate(*converted, scale=False)
    expected = run.cross_validate(*plain, scale=False)
    assert_close(result.rmsecv / y_unit, expected.rmsecv, tolerance)
    assert_close(result.standard_error / y_unit, expected.standard_error, tolerance)
    assert_close(result.q2, expected.q2, tolerance)
    assert_close(result.loss, expected.loss, tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("scale", [True, False])
def test_one_column_in_other_units(run, scale, dtype, tolerance):
    X, Y = (block.astype(dtype) for block in latent_data())
    X[:, 2] *= 1e4
    run.assert_fit_is_textbook(X, Y, tolerance=tolerance, scale=scale)
    run.assert_cv_is_refit(X, Y, tolerance=tolerance, scale=scale)
