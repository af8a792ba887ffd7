from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import latent_data

import jaxpls
from jaxpls import steps

DERIVATIVE = steps.SavitzkyGolay(11, 2, 1)
CHAINS = [
    [steps.SNV(), DERIVATIVE],
    [steps.MSC()],
    [steps.EMSC()],
    [steps.Log(), steps.MSC(), DERIVATIVE, steps.Keep(slice(20, 90))],
    [steps.MSC(), steps.SNV()],
    [steps.PQN()],
    [steps.Detrend(2), steps.Normalize()],
]


class LessMeanRow(steps.Step):
    """A user's step that learns, and calls JAX."""

    mean: jax.Array | None = None

    def learn(self, rows, weight):
        return replace(self, mean=weight @ rows)

    def __call__(self, rows):
        return jnp.abs(rows - self.mean)


def refitted(X, y, folds, count, sample_weight=None, **options):
    predicted = np.empty(len(y))
    for fold in np.unique(folds):
        train, held = folds != fold, folds == fold
        weight = None if sample_weight is None else sample_weight[train]
        model = jaxpls.fit(X[train], y[train], count, sample_weight=weight, **options)
        predicted[held] = model.predict(X[held])
    return predicted


def as_frame(X):
    return pd.DataFrame(X, columns=[str(900 + 2 * j) for j in range(X.shape[1])])


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("chain", [*CHAINS, [LessMeanRow()]], ids=str)
def test_cross_validation_equals_refitting_fold_by_fold(spectra, chain, scale):
    folds, options = np.arange(60) % 6, {"sample_weight": 1.0 + np.arange(60) % 7, "scale": scale}
    found = jaxpls.cross_validate(*spectra, 5, cv=folds, steps=chain, **options)
    expected = refitted(*spectra, folds, 5, steps=chain, **options)
    np.testing.assert_allclose(found.predictions[5], expected, atol=1e-9)


@pytest.mark.parametrize("chain", CHAINS[3:5], ids=str)
def test_jax_gives_what_numpy_does(spectra, chain):
    numpy, compiled = (
        jaxpls.cross_validate(*spectra, 4, steps=chain, backend=backend).press
        for backend in ("numpy", "jax")
    )
    np.testing.assert_allclose(compiled, numpy, rtol=1e-9)


@pytest.mark.parametrize("step", [steps.MSC(), steps.PQN()], ids=str)
def test_resampling_learns_the_steps_again(spectra, step):
    X, y = spectra[0][:20], spectra[1][:20]
    models = [jaxpls.fit(np.delete(X, i, 0), np.delete(y, i), 2, steps=[step]) for i in range(20)]
    expected = np.std([model.coef for model in models], axis=0) * np.sqrt(19)
    found = jaxpls.jackknife(X, y, 2, cv="loo", steps=[step])
    np.testing.assert_allclose(found.coef.standard_error, expected, rtol=1e-7)


def test_a_model_takes_raw_rows_and_keeps_the_names(spectra, tmp_path):
    X, y = as_frame(spectra[0]), spectra[1]
    model = jaxpls.fit(X, y, 4, steps=CHAINS[3])
    assert (model.x_names, model.feature_names) == (list(X), list(X)[20:90])
    assert list(model.to_frame("vip").index) == model.feature_names
    expected = model.preprocess(X) @ model.coef + model.intercept
    np.testing.assert_allclose(model.predict(X.iloc[:, ::-1]), expected)
    np.testing.assert_allclose(model.predict(X.iloc[3]), expected[3])

    jaxpls.save(tmp_path / "model.npz", model)
    np.testing.assert_array_equal(jaxpls.load(tmp_path / "model.npz").predict(X), model.predict(X))
    assert "coef" not in np.load(tmp_path / "model.npz")


def test_monitors_and_classifiers_take_raw_rows(spectra):
    (X, y), chain = spectra, CHAINS[0]
    done = jaxpls.fit(X, y, 1, steps=chain).preprocess(X)
    found, expected = jaxpls.calibrate(X, y, 3, steps=chain), jaxpls.calibrate(done, y, 3)
    np.testing.assert_allclose(found.check(X).spe, expected.check(done).spe)
    found, expected = (
        jaxpls.fit_classifier(rows, y > 1, 3, steps=each) for rows, each in ((X, chain), (done, []))
    )
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(done))


def test_columns_that_are_dropped_first_may_be_empty_or_absent(spectra):
    X, y = as_frame(spectra[0]), spectra[1]
    kept = list(X)[10:50]
    model = jaxpls.fit(X.assign(**{"900": np.nan}), y, 3, steps=[steps.Keep(kept), steps.SNV()])
    expected = jaxpls.fit(X[kept], y, 3, steps=[steps.SNV()]).predict(X[kept])
    np.testing.assert_allclose(model.predict(X[kept]), expected)


def test_holes_pass_through_a_logarithm(spectra):
    X, y = spectra[0].copy(), spectra[1]
    X[::7, 3::11] = np.nan
    found = jaxpls.fit(X, y, 3, steps=[steps.Log()], missing="skip").predict(X)
    np.testing.assert_allclose(
        found, jaxpls.fit(np.log(X), y, 3, missing="skip").predict(np.log(X))
    )


def test_streams_take_the_steps_that_learn_nothing(spectra):
    X, y = as_frame(spectra[0]), spectra[1]
    chain = [*CHAINS[0], steps.Keep(slice(10, 40))]
    found = jaxpls.select_from_batches(
        jaxpls.row_batches(X, y, batch_rows=16), 4, steps=chain
    ).model
    expected = jaxpls.fit(X, y, found.n_components, steps=chain)
    np.testing.assert_allclose(found.predict(X), expected.predict(X), rtol=1e-9)
    with pytest.raises(ValueError, match=r"MSC\(\) learns from all the training rows"):
        jaxpls.fit_batches([(X, y)], 2, steps=[steps.MSC()])
    with pytest.raises(ValueError, match="Steps need the rows"):
        jaxpls.fit_moments(jaxpls.Moments.from_data(X, y), 2, steps=chain)


def spoilt(X, place, value):
    X = X.copy()
    X[place] = value
    return X


@pytest.mark.parametrize(
    ("step", "place", "value", "message"),
    [
        (steps.SNV(), 7, 0.1, "SNV cannot take X at row 7 .*flat"),
        (steps.MSC(), 7, 0.1, "MSC cannot take X at row 7 .*flat"),
        (steps.Normalize(), 7, 0, "row 7 .*all zeros"),
        (steps.PQN(), 7, 0, "row 7 .*median of its quotients"),
        (steps.Log(), (7, 2), -1, "row 7, column '904' .*not above zero"),
        (DERIVATIVE, (7, 2), np.nan, "row 7, column '904'.*\nSavitzkyGolay needs whole rows"),
        (steps.MSC(), (7, 2), np.nan, "row 7, column '904'.*\nMSC needs whole rows"),
    ],
)
def test_a_bad_row_is_named_in_a_fit_and_in_a_prediction(spectra, step, place, value, message):
    X, y = spectra
    bad, model = as_frame(spoilt(X, place, value)), jaxpls.fit(as_frame(X), y, 2, steps=[step])
    with pytest.raises(ValueError, match=message):
        jaxpls.fit(bad, y, 2, steps=[step], missing="skip")
    with pytest.raises(ValueError, match=message):
        model.predict(bad)


def test_steps_that_do_not_suit_the_columns_are_refused(spectra):
    X, y = as_frame(spectra[0]), spectra[1]
    with pytest.raises(ValueError, match="window is 131, longer than the 130 columns"):
        jaxpls.fit(X, y, 2, steps=[steps.SavitzkyGolay(131)])
    with pytest.raises(ValueError, match="in order, but '900' follows '1158'"):
        jaxpls.fit(X[sorted(X)], y, 2, steps=[DERIVATIVE])
    with pytest.raises(ValueError, match="Keep has '7', which is not among the columns"):
        jaxpls.fit(X, y, 2, steps=[steps.Keep(["7"])])
    with pytest.raises(TypeError, match=r"instances such as jaxpls\.steps\.SNV\(\)"):
        jaxpls.fit(X, y, 2, steps=[steps.SNV])
    with pytest.raises(ValueError, match="window must be odd"):
        steps.SavitzkyGolay(10)


def test_whole_wavelengths_are_names_in_an_index_or_a_slice_of_text(spectra):
    X = pd.DataFrame(spectra[0][:, :30], columns=range(5, 35))

    def kept(columns):
        return jaxpls.fit(X, X[5], 1, steps=[steps.Keep(columns)]).feature_names

    assert kept(X.columns[:3]) == kept(slice("5", "7")) == kept(slice(3)) == ["5", "6", "7"]
    assert kept(slice("7", "5", -1)) == ["7", "6", "5"]
    with pytest.raises(ValueError, match=r"none of the 30 columns\. Give names as text"):
        kept(slice(1100, 1500))


def test_intervals_go_by_the_names_after_the_steps():
    x, y = latent_data(20, 5, 1)
    result = jaxpls.jackknife(pd.DataFrame(x, columns=[*"abcde"]), y, 1, steps=steps.Keep([3, 1]))
    assert result.to_frame().index.tolist() == ["d", "b"]


def test_a_flat_row_is_still_noticed_after_detrending():
    x, y = latent_data(20, 15, 1)
    x[7] = 1.1
    with pytest.raises(ValueError, match=r"SNV cannot take X at row 7.*flat"):
        jaxpls.fit(x, y, 1, steps=[steps.Detrend(), steps.SNV()])
