import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_close, latent_data
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import jaxpls
from jaxpls import steps
from jaxpls._pls.kernel import Kernel
from jaxpls._pls.local import Local
from jaxpls.sklearn import CCA, PLS, PLSDA, PLSSVD, PLSCanonical, PLSRegression

VALUES, TARGETS = latent_data(40)
X, Y = pd.DataFrame(VALUES, columns=np.arange(1100.0, 1116, 2)), pd.DataFrame(TARGETS)
LABELS = pd.Series(np.where(Y[0] > Y[0].median(), "high", "low"))
KINDS = [PLSRegression, PLSCanonical, CCA, PLSSVD, PLS, PLSDA]
EVERY_KIND = pytest.mark.parametrize(
    ("kind", "y"), [(kind, LABELS if kind is PLSDA else Y) for kind in KINDS]
)


@EVERY_KIND
def test_numeric_column_names_are_matched(kind, y):
    estimator, reordered = kind(2).fit(X, y), X.iloc[:, ::-1]
    assert estimator.model_.x_names[0] == "1100.0"
    for method in "transform", "predict", "predict_proba", "decision_function":
        if apply := getattr(estimator, method, None):
            if kind is PLSDA and method == "predict":
                np.testing.assert_array_equal(apply(reordered), apply(VALUES))
            else:
                assert_close(apply(reordered), apply(VALUES))
            with pytest.raises(ValueError, match=r"no column '1100\.0'"):
                apply(X.set_axis(X.columns + 2, axis=1))


def test_text_names_follow_scikit_learn_and_numeric_ones_cannot_stand_in():
    named = X.set_axis(list("abcdefgh"), axis=1)
    for frame in named, pl.DataFrame(named.to_dict("list")):
        estimator = PLS(2).fit(frame, TARGETS)
        with pytest.raises(ValueError, match="same order"):
            estimator.predict(frame[list("hgfedcba")])
        with pytest.warns(UserWarning), pytest.raises(ValueError, match="no column 'a'"):
            estimator.predict(X)


@EVERY_KIND
def test_rows_in_another_order_are_refused(kind, y):
    shuffled = pd.Series(np.arange(40) // 2 + 1)[::-1]
    wrong = {"y": y[::-1], "sample_weight": shuffled}
    for name, value in (wrong | ({"groups": shuffled} if kind in (PLS, PLSDA) else {})).items():
        with pytest.raises(ValueError, match=f"indexes of X and {name} disagree"):
            kind(2).fit(X, **{"y": y} | {name: value})
    estimator = kind(2).fit(X, y)
    for name, value in wrong.items() if kind is not PLSSVD else ():
        with pytest.raises(ValueError, match=f"indexes of X and {name} disagree"):
            estimator.score(X, **{"y": y} | {name: value})


def test_the_columns_of_y_are_matched():
    estimator = PLSRegression().fit(X, Y)
    assert_close(estimator.score(X, Y[[1, 0]]), estimator.score(VALUES, TARGETS))
    assert_close(estimator.transform(X, Y[[1, 0]]), estimator.transform(VALUES, TARGETS))
    with pytest.raises(ValueError, match="indexes of X and y disagree"):
        estimator.transform(X, Y[::-1])


def test_a_missing_value_or_label_is_named():
    with pytest.raises(ValueError, match=r"NaN.* row 0, column '1100\.0'.*\n.*fit PLS or PLSDA"):
        PLSRegression().fit(X.mask(np.eye(40, 8, dtype=bool)), Y)
    with pytest.raises(ValueError, match="y has no label at row 4"):
        PLSDA(2).fit(X, LABELS.mask(X.index == 4))


@pytest.mark.parametrize(
    ("method", "name", "values"),
    [(jaxpls.Sparse(8), "keep_x", [1, 3, 6]), (jaxpls.CCA(), "ridge", [0.01, 10.0])],
)
def test_a_grid_search_reaches_a_methods_numbers(method, name, values):
    estimator = PLS(2, method=method)
    before = estimator.get_params()[f"method__{name}"]
    search = GridSearchCV(make_pipeline(estimator), {f"pls__method__{name}": values}).fit(X, Y)
    each = [PLS(2, method=type(method)(**{name: value})) for value in values]
    expected = [cross_val_score(candidate, X, Y).mean() for candidate in each]
    assert_close(search.cv_results_["mean_test_score"], expected)
    best = clone(search.best_estimator_[0])
    assert best.get_params()[f"method__{name}"] == values[np.argmax(expected)]
    assert estimator.get_params()[f"method__{name}"] == before


def test_a_method_and_its_numbers_are_set_together():
    estimator = PLSDA().set_params(method__keep_x=3, method=jaxpls.Sparse(5, 1))
    assert (estimator.method.keep_x, estimator.method.keep_y) == (3, 1)
    assert "method__keep_x" not in estimator.get_params(deep=False)
    with pytest.raises(ValueError, match=r"(?s)'method__ridge'.* has method__keep_x"):
        estimator.set_params(method__ridge=1)
    with pytest.raises(ValueError, match="method=None has no numbers"):
        PLS().set_params(method__keep_x=3)


@EVERY_KIND
def test_a_fitted_estimator_is_saved_as_its_model(kind, y, tmp_path):
    with pytest.raises(ValueError, match="not fitted"):
        jaxpls.save(tmp_path / "file", kind())
    estimator = kind(2).fit(X, y)
    jaxpls.save(tmp_path / "file", estimator)
    expected = estimator.classifier_ if kind is PLSDA else estimator.model_
    loaded = jaxpls.load(tmp_path / "file")
    np.testing.assert_array_equal(loaded.predict(X), expected.predict(X))


@pytest.mark.parametrize(
    "options",
    [
        {"steps": [steps.MSC(), steps.Keep(range(1, 7))]},
        {"blocks": {"low": X.columns[:3], "high": X.columns[3:]}},
    ],
    ids=["steps", "blocks"],
)
def test_steps_and_blocks_are_those_of_the_functions(options):
    regressor, classifier = (clone(kind(**options)) for kind in (PLS, PLSDA))
    expected = jaxpls.select_n_components(X, Y, **options)
    assert_close(regressor.fit(X, Y).selection_.cv.press, expected.cv.press)
    assert_close(regressor.predict(X.iloc[:, ::-1]), expected.model.predict(X))
    linear = regressor.model_.preprocess(X) @ regressor.coef_.T + regressor.intercept_
    assert_close(linear, regressor.predict(X))
    expected = jaxpls.select_classifier(X, LABELS, **options).model
    assert_close(classifier.fit(X, LABELS).predict_proba(X), expected.predict_proba(X))


def test_a_grid_search_over_steps():
    grid = [[], [steps.SNV()], [steps.MSC()]]
    search = GridSearchCV(PLS(2), {"steps": grid}, error_score="raise").fit(X, Y)
    expected = [cross_val_score(PLS(2, steps=each), X, Y).mean() for each in grid]
    assert_close(search.cv_results_["mean_test_score"], expected)
    assert len(set(expected)) == 3


@pytest.mark.parametrize(
    ("method", "change"), [(Kernel("rbf"), {"gamma": 0.3}), (Local(20), {"n_neighbors": 12})]
)
def test_methods_without_coefficients(method, change):
    weight, named = np.arange(40) % 3 + 1, {f"method__{k}": v for k, v in change.items()}
    estimator = PLS(2, method=method).set_params(**named).fit(X, Y, sample_weight=weight)
    expected = jaxpls.fit(X, Y, 2, method=type(method)(**change), sample_weight=weight)
    assert_close(estimator.predict(X), expected.predict(X))
    assert not hasattr(estimator, "coef_")
