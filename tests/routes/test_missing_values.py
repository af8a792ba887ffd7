import jax
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, latent_data, process_improve_file

import jaxpls

X, Y = latent_data(30, 8, 3)


def with_holes(block, share, seed=0):
    return np.where(np.random.default_rng(seed).random(block.shape) < share, np.nan, block)


def nipals_on_observed_cells(X, Y, n_components):
    def regress(block, vector):
        return np.nansum(block * vector, axis=1) / (~np.isnan(block) @ vector**2)

    E, F = ((b - np.nanmean(b, axis=0)) / np.nanstd(b, axis=0, ddof=1) for b in (X, Y))
    total, found = np.nansum(E**2), []
    for _ in range(n_components):
        u = np.nan_to_num(F[:, 0])
        for _ in range(500):
            w = regress(E.T, u)
            w = w / np.linalg.norm(w) * np.sign(w[np.abs(w).argmax()])
            t = regress(E, w)
            c = regress(F.T, t)
            u = regress(F, c)
        p = regress(E.T, t)
        E, F = E - np.outer(t, p), F - np.outer(t, c)
        found.append((w, p, c, 1 - np.nansum(E**2) / total))
    return [np.array(part).T for part in zip(*found, strict=True)]


def test_fit_is_nipals_on_the_observed_cells():
    holey = with_holes(X, 0.1), with_holes(Y, 0.1, seed=1)
    model = jaxpls.fit(*holey, 3, missing="skip")
    actual = model.x_weights, model.x_loadings, model.y_loadings, model.r2x[1:]
    for found, expected in zip(actual, nipals_on_observed_cells(*holey, 3), strict=True):
        assert_close(found, expected)


@pytest.mark.slow
def test_complete_data_gives_the_ordinary_model_under_a_trace_too():
    expected = jaxpls.fit(X, Y, 3).coef
    assert_close(jaxpls.fit(X, Y, 3, missing="skip").coef, expected)
    with jax.enable_x64(True):
        traced = jax.jit(lambda X: jaxpls.fit(X, Y, 3, missing="skip").coef)(X)
    assert_close(traced, expected)


def test_a_row_with_one_hole_gets_trimmed_score_regression():
    model = jaxpls.fit(X, Y, 3)
    scaled = (X - model.x_mean) / model.x_scale
    trimmed = np.delete(scaled, 2, axis=1) @ np.delete(model.x_rotations, 2, axis=0)
    expected = trimmed @ np.linalg.lstsq(trimmed, model.transform(X))[0]
    holey = np.where(np.arange(8) == 2, np.nan, X)
    assert_close(model.transform(holey, missing="skip"), expected)
    with pytest.raises(ValueError, match='missing="skip"'):
        model.predict(holey)


def test_regression_on_trimmed_scores_beats_filling_in_means():
    model, holey = jaxpls.fit(X, Y, 3), with_holes(X, 0.3)
    by_regression = model.predict(holey, missing="skip")
    by_means = model.predict(np.where(np.isnan(holey), model.x_mean, holey))
    complete = model.predict(X)
    assert np.linalg.norm(by_regression - complete) < 0.7 * np.linalg.norm(by_means - complete)


def test_a_column_seen_only_in_held_out_rows_is_out_of_that_fold():
    holey, labels = X.copy(), np.arange(30) % 3
    holey[labels != 0, 4] = np.nan
    result = jaxpls.cross_validate(holey, Y, 3, cv=labels, missing="skip")
    without = np.delete(X, 4, axis=1)
    refit = jaxpls.fit(without[labels != 0], Y[labels != 0], 3)
    assert_close(result.predictions[:, labels == 0], refit.predict_path(without[labels == 0]))


def test_kamyr_from_a_data_frame_to_a_chosen_model():
    frame = pd.read_csv(process_improve_file("kamyr.csv"), header=None)
    choice = jaxpls.select_n_components(frame.iloc[:, 1:], frame.iloc[:, 0], missing="skip")
    assert frame.isna().sum().sum() == 53
    assert choice.n_components >= 1
    assert choice.cv.q2_total[choice.n_components] > 0.3
    assert np.isfinite(choice.model.predict(frame)).all()


def test_empty_rows_and_columns_are_named():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    with pytest.raises(ValueError, match="X has no value in column 'c'"):
        jaxpls.fit(frame.assign(c=np.nan), Y, 2, missing="skip")
    empty_row = np.where(np.arange(30)[:, None] == 7, np.nan, X)
    with pytest.raises(ValueError, match="X has no value in row 7"):
        jaxpls.fit(empty_row, Y, 2, missing="skip")
    with pytest.raises(ValueError, match="X has no value in row 7"):
        jaxpls.fit(X, Y, 2).predict(empty_row, missing="skip")


def test_infinities_and_methods_without_a_form_for_holes_are_refused():
    with pytest.raises(ValueError, match="infinite value at row 0, column 0"):
        jaxpls.fit(np.where(X[0, 0] == X, np.inf, X), Y, 2, missing="skip")
    with pytest.raises(ValueError, match="SIMPLS has no form for data with holes"):
        jaxpls.fit(with_holes(X, 0.1), Y, 2, missing="skip", method=jaxpls.SIMPLS())


def test_a_held_out_outlier_leaves_its_fold_mates_alone():
    holey, labels = with_holes(X, 0.1), np.arange(30) % 3
    spoiled = np.where(np.arange(30)[:, None] == 0, holey * 1e12, holey)
    found, expected = (
        jaxpls.cross_validate(rows, Y[:, 0], 3, cv=labels, missing="skip").predictions[:, 3::3]
        for rows in (spoiled, holey)
    )
    assert_close(found, expected)
