import importlib
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, counting_compiles, latent_data
from sklearn import cross_decomposition
from sklearn.model_selection import GridSearchCV

import jaxpls.sklearn
from jaxpls.sklearn import CCA, PLSCanonical, PLSRegression

NAMES = "PLSRegression", "PLSCanonical", "CCA", "PLSSVD"
X, Y = latent_data(q=3)


def fit_both(name, X, y, n_components, **parameters):
    ours = getattr(jaxpls.sklearn, name)(n_components, **parameters)
    theirs = getattr(cross_decomposition, name)(n_components, **parameters)
    assert ours.get_params() == theirs.get_params()
    if name != "PLSSVD":
        theirs.set_params(tol=1e-28, max_iter=100_000)
    return ours.fit(X, y), theirs.fit(X, y)


def assert_same_attributes(ours, theirs):
    for name, expected in vars(theirs).items():
        if name.endswith("_") and name not in ("intercept_", "n_iter_"):
            assert_close(getattr(ours, name), expected)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_attributes_and_results_are_scikit_learns(name, scale):
    ours, theirs = fit_both(name, X, Y, 2, scale=scale)
    assert_same_attributes(ours, theirs)
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())
    scores = theirs.fit_transform(X, Y)
    assert_close(ours.fit_transform(X, Y), scores)
    if name == "PLSSVD":
        assert not hasattr(ours, "predict")
        return
    assert_close(ours.predict(X), theirs.predict(X))
    assert_close(X @ ours.coef_.T + ours.intercept_, theirs.predict(X))
    restored = ours.inverse_transform(*scores), theirs.inverse_transform(*scores)
    for actual, expected in zip(*restored, strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize("y", [Y[:, 0], Y[:, :1]])
def test_one_target_keeps_scikit_learns_shapes(y):
    ours, theirs = fit_both("PLSRegression", X.astype(np.float32), y, 3)
    assert_same_attributes(ours, theirs)
    assert ours.intercept_.shape == theirs.intercept_.shape
    assert_close(ours.predict(X), theirs.predict(X))
    assert_close(ours.transform(X, y), theirs.transform(X, y))


@pytest.mark.parametrize("scale", [True, False, 0.5])
@pytest.mark.parametrize("kind", [PLSRegression, PLSCanonical])
def test_whole_weights_are_repeated_rows(kind, scale):
    times = np.arange(18) % 3
    rows = np.repeat(np.arange(18), times)
    weighted = kind(scale=scale).fit(X[:18], Y[:18], sample_weight=times)
    repeated = kind(scale=scale).fit(X[rows], Y[rows])
    assert_close(weighted.predict(X), repeated.predict(X))
    assert_close(weighted.transform(X, Y), repeated.transform(X, Y))
    assert_close(weighted.model_.t2(X), repeated.model_.t2(X))
    assert_close(weighted.model_.r2x, repeated.model_.r2x)
    fractional = kind(scale=scale).fit(X[:18], Y[:18], sample_weight=times / times.sum())
    assert_close(fractional.predict(X), repeated.predict(X))


def test_degenerate_cca_warns_and_still_fits():
    with pytest.warns(UserWarning, match="CCA is degenerate with 7 training rows"):
        ours, theirs = fit_both("CCA", X[:7], Y[:7, 0], 1)
    assert_close(ours.x_weights_, theirs.x_weights_, 1e-6)  # The ridge is 1e-9, not zero.


def test_the_model_knows_the_column_names():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    estimator = PLSRegression().set_output(transform="pandas").fit(frame, Y)
    assert estimator.model_.x_names == list(frame.columns)
    assert list(estimator.transform(frame).columns) == ["plsregression0", "plsregression1"]


def test_copy_false_leaves_the_arrays_alone():
    x, y = X.copy(), Y.copy()
    estimator = PLSRegression(copy=False).fit(x, y)
    estimator.predict(x, copy=False), estimator.transform(x, y, copy=False)
    np.testing.assert_array_equal(x, X)
    np.testing.assert_array_equal(y, Y)


def test_a_constant_target_warns():
    with pytest.warns(UserWarning, match="constant at iteration 0"):
        estimator = PLSRegression().fit(X, np.full(30, 0.1))
    assert_close(estimator.predict(X), np.full(30, 0.1))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (PLSRegression(0), "at least 1"),
        (PLSRegression(9), "upper bound is 8"),
        (CCA(4), "upper bound is 3"),
        (PLSCanonical(algorithm="eig"), "algorithm must be"),
    ],
)
def test_bad_parameters_are_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, Y)


def test_a_grid_search_compiles_nothing():
    # 129 rows are the hard case: the refit is padded to another size than the folds are.
    X, Y = latent_data(129, 23, 1)
    search = GridSearchCV(PLSRegression(), {"n_components": range(1, 21)}, error_score="raise")
    with counting_compiles() as compiled:
        search.fit(X, Y[:, 0]).predict(X)
    assert compiled == []


def test_a_missing_scikit_learn_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.delitem(sys.modules, "jaxpls.sklearn")
    with pytest.raises(ImportError, match=r"jaxpls\[sklearn\]"):
        importlib.import_module("jaxpls.sklearn")
