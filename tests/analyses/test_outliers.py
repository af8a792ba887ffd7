"""`find_outliers`."""

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, latent_data

import jaxpls
from jaxpls import find_outliers

SPIKED, MISREAD = [4, 25, 51], 33


def spectra(seed, n=60):
    rng = np.random.default_rng(seed)
    peaks = np.exp(-(((np.linspace(0, 1, 120) - np.linspace(0.1, 0.9, 5)[:, None]) / 0.12) ** 2))
    amounts = rng.uniform(size=(n, 5))
    x = amounts @ peaks + 0.005 * rng.normal(size=(n, 120))
    return x, 10 * amounts[:, 0] + 0.1 * rng.normal(size=n)


def spoilt(columns=(20, 60, 90), size=0.5):
    x, y = spectra(0)
    x[SPIKED, columns] += size
    y[MISREAD] += 1.5
    return x, y


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("size", [0.15, 50])
@pytest.mark.parametrize("columns", [(20, 60, 90), (60, 60, 60)], ids=["apart", "alike"])
def test_three_spikes_and_a_wrong_reference_value_are_all_found(columns, size, scale):
    found = find_outliers(*spoilt(columns, size), 8, scale=scale)
    assert found.spe_flagged[SPIKED].all() and found.y_flagged[MISREAD]
    assert found.y_residual[MISREAD] > found.y_limit
    assert found.flagged.sum() <= 5


def test_spikes_in_one_column_of_noisy_data_do_not_hide_behind_its_scale():
    for seed in range(3):
        x, y = latent_data(60, 200, 1, seed, noise=0.5)
        x[SPIKED, 50] += 300
        assert find_outliers(x, y, 4).spe_flagged[SPIKED].all()


def test_under_one_clean_row_in_50_is_flagged():
    sets = [data for seed in range(15) for data in (spectra(seed), latent_data(60, seed=seed))]
    assert np.mean([find_outliers(x, y, 6).flagged for x, y in sets]) < 1 / 50


def test_a_fold_that_misses_a_factor_does_not_flag_its_rows():
    found = find_outliers(*spoilt(), 5, cv=np.arange(60) % 6)
    assert np.flatnonzero(found.flagged).tolist() == sorted([*SPIKED, MISREAD])


def test_statistics_are_those_of_refits_without_the_outliers():
    (x, y), folds = spoilt(), np.arange(60) % 6
    found, expected = find_outliers(x, y, 6, cv=folds), np.empty((3, 60))
    for k in range(6):
        train, test = (folds != k) & ~found.flagged, folds == k
        model = jaxpls.fit(x[train], y[train], 6)
        inflation = np.sqrt(1 + 1 / train.sum() + model.leverage(x[test]))
        errors = (y[test] - model.predict(x[test])) / inflation
        expected[:, test] = model.t2(x[test]), model.spe(x[test]), errors
    second = jaxpls.fit(x[~found.flagged], y[~found.flagged], 6).spe(x)
    expected[1, found.flagged] = np.minimum(expected[1], second)[found.flagged]
    assert_close([found.t2, found.spe] / expected[:2], np.ones((2, 60)), 1e-7)
    sd = expected[2, MISREAD] / found.y_residual[MISREAD]
    assert_close(found.y_residual * sd, expected[2], 1e-7)
    assert sd == pytest.approx(expected[2, ~found.flagged].std(), rel=0.1)


def test_replicates_of_a_bad_sample_do_not_vouch_for_each_other():
    (x, y), samples = spoilt(), np.arange(60).repeat(3)
    x = x[samples] + 0.001 * np.random.default_rng(1).normal(size=(180, 120))
    flagged = find_outliers(x, y[samples], 8, groups=samples).flagged
    assert flagged[np.isin(samples, [*SPIKED, MISREAD])].all() and flagged.sum() <= 15


def test_a_row_or_target_with_nothing_to_judge_has_nan():
    x, y = latent_data(40)
    x[0], x[5, 2], y[7, 1] = 1e30, np.nan, np.nan
    found = find_outliers(x, y, 2, sample_weight=np.arange(40) > 0, missing="skip", n_repeats=2)
    assert np.argwhere(np.isnan(found.y_residual)).tolist() == [[0, 0], [0, 1], [7, 1]]
    assert np.flatnonzero(np.isnan(found.spe)).tolist() == [0]
    assert not found.flagged[[0, 5, 7]].any()


def test_an_exact_fit_flags_no_rounding():
    x = latent_data(40, 3)[0][:, [0, 1, 2, 0, 1]]
    found = find_outliers(x, x.sum(axis=1), 3)
    assert not (found.spe_flagged | found.y_flagged).any()


def test_class_labels():
    x, y = spoilt()
    found = find_outliers(x, np.array(["low", "mid", "high"])[np.digitize(y, [3, 7])], 5)
    assert found.y_residual.shape == (60, 3) and found.flagged[SPIKED].all()
    assert found.flagged.sum() <= 5


def test_prints_and_converts_under_the_frames_index():
    x, y = spoilt()
    index = pd.date_range("2020-01-01", periods=60, name="day")
    found = find_outliers(pd.DataFrame(x, index), pd.DataFrame({"<fat>": y}, index), 8)
    assert "2020-01-05" in repr(found) and "residual <fat>" in repr(found)
    assert "&lt;fat&gt;" in found._repr_html_()
    table = found.to_frame()
    pd.testing.assert_index_equal(table.index, index)
    assert_close(table["y_residual <fat>"], found.y_residual[:, 0])
    assert found.to_frame("polars")["flagged"].to_list() == found.flagged.tolist()


def test_errors():
    x, y = spectra(0)
    with pytest.raises(ValueError, match="6 independent rows or groups"):
        find_outliers(x, y, 2, groups=np.arange(60) % 6)
    with pytest.raises(TypeError, match="cannot be traced"):
        jax.jit(lambda x: find_outliers(x, y, 2).t2)(x)
