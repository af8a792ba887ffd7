import jax
import numpy as np
import pytest
from chemotools import scale, scatter
from scipy import signal

import jaxpls
from jaxpls import steps


def pretreated(step, X, new=None, **options):
    model = jaxpls.fit(X, X[:, 0], 1, steps=[step], **options)
    return model.preprocess(X if new is None else new)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10 * abs(expected).max())


@pytest.mark.parametrize("settings", [(11, 2, 0), (11, 2, 1), (15, 3, 2), (3, 1, 1), (129, 2, 1)])
def test_savitzky_golay_is_scipys(spectra, settings):
    X = spectra[0]
    assert_close(pretreated(steps.SavitzkyGolay(*settings), X), signal.savgol_filter(X, *settings))


@pytest.mark.parametrize(
    ("step", "peer"),
    [
        (steps.MSC(), scatter.MultiplicativeScatterCorrection()),
        (steps.EMSC(), scatter.ExtendedMultiplicativeScatterCorrection(order=2)),
        (steps.Normalize("l1"), scale.NormScaler(1)),
        (steps.Normalize("l2"), scale.NormScaler(2)),
    ],
    ids=str,
)
def test_new_rows_are_treated_as_chemotools_treats_them(spectra, step, peer):
    X, new = spectra[0][:40], spectra[0][40:]
    assert_close(pretreated(step, X, new), peer.fit(X).transform(new))


def test_the_other_definitions(spectra):
    X = spectra[0]
    snv = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, ddof=1, keepdims=True)
    quotients = np.median(X / np.median(X, axis=0), axis=1, keepdims=True)
    assert_close(pretreated(steps.SNV(), X), snv)
    assert_close(pretreated(steps.Detrend(), X), signal.detrend(X))
    assert_close(pretreated(steps.PQN(), X), X / quotients)
    assert_close(pretreated(steps.Log(2), X), np.log(X + 2))
    assert_close(pretreated(steps.Normalize("max"), X), X / X.max(axis=1, keepdims=True))
    assert_close(pretreated(steps.Keep([5, 2, -1]), X), X[:, [5, 2, -1]])


@pytest.mark.parametrize("step", [steps.MSC(), steps.PQN()], ids=str)
def test_a_weight_counts_as_repeats_in_what_is_learnt(spectra, step):
    X, times = spectra[0], np.arange(60) % 4
    assert_close(pretreated(step, X, sample_weight=times), pretreated(step, X.repeat(times, 0), X))


@pytest.mark.slow
def test_every_step_runs_under_jit_and_has_a_derivative(spectra):
    X, y = spectra[0][:24, :40], spectra[1][:24]

    def error(offset):
        chain = [steps.Log(offset), steps.PQN(), steps.Normalize(), steps.EMSC(1), steps.SNV()]
        chain += [steps.Detrend(), steps.SavitzkyGolay(5), steps.Keep(slice(0, None, 2))]
        return jaxpls.cross_validate(X, y, 2, cv=3, steps=chain).press[2].sum()

    with jax.enable_x64(True):
        value, slope = jax.jit(jax.value_and_grad(error))(1.0)
    assert float(value) == pytest.approx(error(1.0), rel=1e-9)
    assert float(slope) == pytest.approx((error(1 + 1e-5) - error(1 - 1e-5)) / 2e-5, rel=1e-4)


@pytest.mark.parametrize("first", [[], [steps.SNV()], [steps.MSC()], [steps.SavitzkyGolay(5)]])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_derivative_of_a_saturated_stretch_is_left_out(spectra, first, dtype):
    X, y = spectra[0].astype(dtype), spectra[0][:, 50].astype(dtype)
    X[:, :20] = 3.3
    options = {"steps": [*first, steps.SavitzkyGolay(7, 2, 1)]}
    assert not jaxpls.fit(X, y, 3, **options).coef[:15].any()
    without = jaxpls.cross_validate(X, y, 3, feature_weight=np.arange(X.shape[1]) >= 15, **options)
    np.testing.assert_allclose(jaxpls.cross_validate(X, y, 3, **options).press, without.press, 1e-3)


def test_a_window_of_one_changes_nothing(spectra):
    assert_close(pretreated(steps.SavitzkyGolay(1, 0), spectra[0]), spectra[0])
