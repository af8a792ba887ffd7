"""Which columns a step takes from a data frame, and what it says when it cannot go on."""

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import jaxpls
from jaxpls import steps

WAVELENGTHS = np.arange(60, 190)


@pytest.fixture
def frame(spectra):
    return pd.DataFrame(spectra[0], columns=[f"nm{w}" for w in WAVELENGTHS]), spectra[1]


def kept(X, y, *chain):
    return jaxpls.fit(X, y, 2, steps=list(chain)).feature_names


@pytest.mark.parametrize("is_named", [True, False])
def test_a_sorted_mask_is_matched_by_its_index(frame, is_named):
    X, y = frame if is_named else (frame[0].to_numpy(), frame[1])
    vip = jaxpls.fit(X, y, 2).to_frame("vip").iloc[:, 0]
    wanted = list(vip.index[vip > 1])
    assert 0 < len(wanted) < len(vip)
    mask = vip.sort_values() > 1
    assert kept(X, y, steps.Keep(mask)) == wanted
    found, expected = (
        jaxpls.fit(X, y, 2, blocks={"a": each, "b": ~each}).coef
        for each in (mask, (vip > 1).to_numpy())
    )
    assert_close(found, expected)


def test_a_mask_without_names_goes_by_position_and_one_with_others_is_refused(frame):
    X, y = frame
    assert kept(X, y, steps.Keep(pd.Series(WAVELENGTHS < 63))) == ["nm60", "nm61", "nm62"]
    with pytest.raises(ValueError, match="no entry for 'nm60'"):
        kept(X, y, steps.Keep(pd.Series(WAVELENGTHS < 63, WAVELENGTHS)))


def test_the_steps_of_a_saved_model_keep_the_same_names_of_other_data(frame, tmp_path):
    X, y = frame
    chain = [steps.Keep(slice("nm100", "nm150")), steps.MSC(), steps.Keep(slice(5, 9))]
    jaxpls.save(tmp_path / "model.npz", model := jaxpls.fit(X, y, 2, steps=chain))
    again = jaxpls.load(tmp_path / "model.npz").steps
    for other in X.iloc[:, 20:], X.iloc[:, ::-1], X.to_numpy():
        assert_close(jaxpls.fit(other, y, 2, steps=again).coef, model.coef)


def test_several_slices_and_float_names(frame):
    X, y = frame[0].set_axis(WAVELENGTHS.astype(float), axis=1), frame[1]
    names = kept(X, y, steps.Keep([slice("61", "62"), slice(100.0, 101.0), "180"]))
    assert names == ["61.0", "62.0", "100.0", "101.0", "180.0"]


def test_a_slice_of_integers_that_are_also_names_is_refused(frame):
    X, y = frame
    with pytest.raises(ValueError, match="positions or names"):
        kept(X.set_axis(WAVELENGTHS, axis=1), y, steps.Keep(slice(70, 120)))
    assert kept(X.set_axis(range(1, 131), axis=1), y, steps.Keep(slice(2, 4))) == ["3", "4"]


def test_an_offset_for_each_column_is_matched_by_name_and_saved(frame, tmp_path):
    X, y = frame
    offset = 1 - X.min()
    jaxpls.save(tmp_path / "model.npz", jaxpls.fit(X, y, 2, steps=[steps.Log(offset[::-1])]))
    assert_close(
        jaxpls.load(tmp_path / "model.npz").coef, jaxpls.fit(np.log(X + offset), y, 2).coef
    )


@pytest.mark.parametrize("step", [steps.MSC, steps.EMSC, steps.PQN])
def test_a_reference_that_a_fit_would_replace_is_refused(step):
    with pytest.raises(TypeError, match="reference"):
        step(reference=np.ones(5))


@pytest.mark.parametrize(
    "names",
    [
        [f"{w} cm-1" for w in WAVELENGTHS],
        [f"{w},5" for w in WAVELENGTHS],
        np.linspace(9, -0.5, 130).round(3),
        [*WAVELENGTHS[:-1], "T"],
        [f"{10 * w:,}" for w in WAVELENGTHS],
    ],
    ids=["unit with a digit", "decimal comma", "below zero", "one other", "thousands"],
)
def test_wavelengths_must_be_in_order_however_they_are_written(frame, names):
    X, y, derivative = frame[0].set_axis(names, axis=1), frame[1], steps.SavitzkyGolay(9, deriv=1)
    assert len(kept(X, y, derivative)) == 130
    with pytest.raises(ValueError, match="wavelengths in order"):
        kept(X[sorted(X.columns, key=str)], y, derivative)


def test_a_band_that_was_bridged_by_a_line_has_no_say(spectra):
    X, y = spectra[0].copy(), spectra[1]
    X[:, 50:81] = np.linspace(X[:, 50], X[:, 80], 31).T
    model = jaxpls.fit(X, y, 3, steps=[steps.Detrend(), steps.SavitzkyGolay(9, deriv=2)])
    assert list(np.flatnonzero(model.coef == 0)) == list(range(54, 77))
    assert abs(model.predict(X.round(6)) - model.predict(X)).max() < 1e-4


def test_a_straight_row_keeps_the_derivative_of_its_filter():
    step, line = steps.SavitzkyGolay(5, deriv=2), np.linspace(1, 2, 12)[None]
    with jax.enable_x64(True):
        jacobian = np.asarray(jax.jit(jax.jacobian(step))(line))[0, :, 0]
    assert_close(jacobian, step(np.eye(12)).T)


@pytest.mark.parametrize(
    "analysis",
    [
        jaxpls.cross_validate,
        jaxpls.select_n_components,
        jaxpls.nested_cross_validate,
        jaxpls.bootstrap,
        lambda X, y, *count, **options: jaxpls.permutation_test(X, y, *count, 9, **options),
        lambda X, y, *count, **options: jaxpls.fit_classifier(X, y > 0, *count, **options),
        lambda X, y, *count, **options: jaxpls.tune(X, y, {"scale": [0, 1]}, *count, **options),
    ],
)
def test_a_step_that_fails_only_inside_a_fold_is_named(analysis):
    generator = np.random.default_rng(17)
    counts = generator.poisson(generator.gamma(0.5, 2, 40), (30, 40))
    y = np.random.default_rng(0).normal(size=30)
    assert np.isfinite(jaxpls.fit(counts, y, 2, steps=[steps.PQN()]).coef).all()
    with pytest.raises(ValueError, match=r"PQN cannot take X at row \d+"):
        analysis(counts, y, 2, steps=[steps.PQN()])


def test_a_mask_of_objects_is_matched_too_and_needs_names_to_match(frame):
    X, y = frame
    mask = pd.Series(WAVELENGTHS < 63, X.columns, dtype=object)[::-1]
    assert kept(X, y, steps.Keep(mask)) == ["nm60", "nm61", "nm62"]
    with pytest.raises(ValueError, match="names, but X has none"):
        kept(X.to_numpy(), y, steps.Keep(mask))


def test_the_steps_of_blocks_find_their_columns_in_another_order(frame):
    X, y = frame
    blocks, chains = {"a": slice(50), "b": slice(50, None)}, {"a": [steps.Keep(["nm61", "nm70"])]}
    model = jaxpls.fit(X, y, 2, blocks=blocks, steps=chains)
    assert kept(X.iloc[:, ::-1], y, *model.steps) == model.feature_names


def test_columns_with_two_levels_of_names(frame):
    X = frame[0].set_axis(pd.MultiIndex.from_product([["a", "b"], range(65)]), axis=1)
    assert kept(X, frame[1], steps.Keep([("b", 3), ("a", 1)])) == ["('b', 3)", "('a', 1)"]


def test_an_offset_finds_its_columns_in_blocks_that_share_their_names(frame):
    X, y = frame
    blocks, offset = {"early": X, "late": X[::-1].set_axis(X.index)}, X.min() / 2
    found, expected = (
        jaxpls.fit(blocks, y, 2, steps=[steps.Log(each)]).coef
        for each in (offset[::-1], offset.to_numpy())
    )
    assert_close(found, expected)
