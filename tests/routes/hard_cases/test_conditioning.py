import numpy as np
import pytest
import textbook
from helpers import assert_close

import jaxpls


def ill_conditioned(n, p):
    """Centred, with 40 singular values from 1 down to 1e-8."""
    rng = np.random.default_rng(0)
    left = np.linalg.qr(np.hstack([np.ones((n, 1)), rng.standard_normal((n, 40))]))[0][:, 1:]
    right = np.linalg.qr(rng.standard_normal((p, 40)))[0]
    X = left * np.logspace(0, -8, 40) @ right.T
    return X, X @ rng.standard_normal((p, 1))


def spectra(n=60, p=200):
    """Mixtures of broad, overlapping bands on a sloping baseline, with a little noise."""
    rng = np.random.default_rng(0)
    axis = np.linspace(0, 1, p)
    centres, widths = rng.uniform(0, 1, (12, 1)), rng.uniform(0.05, 0.2, (12, 1))
    amounts = rng.uniform(0.2, 0.4, (n, 12))
    X = amounts @ np.exp(-(((axis - centres) / widths) ** 2)) + rng.uniform(0, 1, (n, 1)) * axis
    X += 3e-4 * rng.standard_normal((n, p))
    y = amounts[:, :1] + 0.005 * rng.standard_normal((n, 1))
    return X.astype(np.float32), y.astype(np.float32)


@pytest.mark.parametrize("n", [90, 45], ids=["tall", "wide"])
def test_condition_1e8(run, n):
    X, Y = ill_conditioned(n, 60)
    expected = textbook.fit(X, Y, 40, scale=False).coef
    # Rows without weight let both shapes share programs.
    X, Y, weight = np.resize(X, (90, 60)), np.resize(Y, (90, 1)), (np.arange(90) < n) * 1.0
    assert_close(run.fit(X, Y, 40, scale=False, sample_weight=weight).coef, expected, 1e-8)


def test_cross_validation_at_condition_1e8(run):
    X, Y = ill_conditioned(90, 60)
    run.assert_cv_is_refit(X, Y, rank=40, count=40, tolerance=1e-8, scale=False)


@pytest.mark.parametrize(("n", "p"), [(2000, 50), (50, 2000)], ids=["tall", "wide"])
def test_condition_1e8_on_the_planned_route(n, p):
    X, Y = ill_conditioned(n, p)
    expected = textbook.fit(X, Y, 40, scale=False).coef
    assert_close(jaxpls.fit(X, Y, 40, scale=False).coef, expected, 1e-8)


@pytest.mark.parametrize("scale", [True, False])
def test_collinear_spectra_in_float32(run, scale):
    X, Y = spectra()
    model = run.fit(X, Y, 25, scale=scale)
    assert model.coef.dtype == np.float32
    assert_close(model.coef, textbook.fit(X, Y, 25, scale=scale).coef, 0.005)
    run.assert_cv_is_refit(X, Y, rank=25, count=25, tolerance=0.005, scale=scale)
