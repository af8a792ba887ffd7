"""Fits and cross-validation against the textbook, for each option on each route."""

import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, shuffled_pairs

import jaxpls

X, Y = latent_data()
ROW_WEIGHT = np.resize([0.5, 2, 0, 1.3], 30)
COLUMN_WEIGHT = np.array([1, 0, 2, 0.5, 1, 3, 1, 0.1])
OPTIONS = {
    "defaults": {},
    "uncentred": {"center": False},
    "unscaled": {"scale": False},
    "raw": {"center": False, "scale": False},
    "only X scaled": {"scale_y": False},
    "only Y scaled": {"scale": 0, "scale_y": 1},
    "Pareto": {"scale": 0.5},
    "row weights": {"sample_weight": ROW_WEIGHT},
    "column weights": {"feature_weight": COLUMN_WEIGHT},
    "everything": {
        "center": False,
        "scale": 0.5,
        "scale_y": 1.5,
        "sample_weight": ROW_WEIGHT,
        "feature_weight": COLUMN_WEIGHT,
    },
}
CASES = [pytest.param(False, options, id=name) for name, options in OPTIONS.items()] + [
    pytest.param(True, options, id=f"canonical, {name}")
    for name, options in OPTIONS.items()
    if options.get("scale") != 0.5
]


def method_and_count(canonical):
    return (jaxpls.Canonical(), 2) if canonical else (jaxpls.Regression(), 6)


@pytest.mark.parametrize(("canonical", "options"), CASES)
def test_fit(route, canonical, options):
    method, count = method_and_count(canonical)
    model = jaxpls.fit(X, Y, count, method=method, **options)
    expected = textbook.fit(X, Y, count, canonical=canonical, **options)

    for member in "x_weights", "x_loadings", "x_rotations", "y_loadings", "coef":
        assert_close(getattr(model, member), getattr(expected, member))
    assert_close(model.y_weights, expected.y_weights if canonical else expected.y_loadings)
    assert_close(model.intercept, expected.intercept)
    assert_close(model.transform(X), expected.x_scores)
    assert_close(model.predict_path(X + 1), expected.predict_path(X + 1))

    for block, left in ("x", expected.x_left), ("y", expected.y_left):
        assert_close(getattr(model, f"r2{block}"), 1 - left.sum(axis=1) / left[0].sum())
        per_column = (left[0] - left) / np.where(left[0] > 0, left[0], 1)
        assert_close(getattr(model, f"r2{block}_per_column"), per_column)


@pytest.mark.parametrize(("canonical", "options"), CASES)
def test_cross_validate(route, canonical, options):
    method, count = method_and_count(canonical)
    result = jaxpls.cross_validate(X, Y, count, method=method, **options)
    pairs = shuffled_pairs(30)
    refit = {"canonical": canonical, **options}
    assert_close(result.press, textbook.refit_press(X, Y, count, pairs, **refit))
    paths = textbook.refit_predictions(X, Y, count, pairs, **refit)
    for (_, test), path in zip(pairs, paths, strict=True):
        assert_close(result.predictions[:, test], path)


def test_a_zero_feature_weight_drops_the_column(route):
    mask = np.array([1, 0, 1, 1, 0, 1, 1, 1], bool)
    model = jaxpls.fit(X, Y, 5, feature_weight=mask)
    assert_close(model.coef[mask], textbook.fit(X[:, mask], Y, 5).coef)
    assert not model.coef[~mask].any()
    assert not model.vip[~mask].any()
    assert_close(np.mean(model.vip[mask] ** 2), 1.0)
