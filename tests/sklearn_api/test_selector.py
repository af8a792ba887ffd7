import numpy as np
import pandas as pd
import pytest
from helpers import latent_data
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import jaxpls
from jaxpls.selectors import UVE, Intervals
from jaxpls.sklearn import PLS, PLSSelector

X = np.random.default_rng(0).standard_normal((40, 12))
y = X[:, 3:6].sum(axis=1)


def test_it_keeps_what_select_features_chooses():
    rows = {"groups": np.arange(40) // 2, "sample_weight": 1 + np.arange(40) % 3}
    for target in y, np.where(y > 0, "high", "low"):
        fitted = PLSSelector(UVE(10), max_components=2).fit(X, target, **rows)
        mask = jaxpls.select_features(X, target, UVE(10), 2, outer_cv=None, **rows).mask
        np.testing.assert_array_equal(fitted.get_support(), mask)
        np.testing.assert_array_equal(fitted.transform(X), X[:, mask])


def test_in_a_pipeline_under_a_grid_search():
    pipeline = make_pipeline(PLSSelector(max_components=3), PLS(3))
    grid = {"plsselector__selector": [Intervals(1), Intervals(4)]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, y)
    assert search.best_estimator_[0].get_support(indices=True).tolist() == [3, 4, 5]


def test_frames_go_by_name():
    named = pd.DataFrame(X, columns=list("abcdefghijkl"))
    fitted = PLSSelector(Intervals(4), max_components=3).set_output(transform="pandas")
    pd.testing.assert_frame_equal(fitted.fit_transform(named, y), named[["d", "e", "f"]])

    spectra = pd.DataFrame(X, columns=range(1100, 1112))
    fitted = PLSSelector(Intervals(4), max_components=3).fit(spectra, y)
    np.testing.assert_array_equal(fitted.transform(spectra.iloc[:, ::-1]), X[:, 3:6])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_all_checks():
    results = check_estimator(PLSSelector(), on_fail=None)
    assert len(results) > 40
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


def test_a_selectors_numbers_are_parameters_and_its_classes_can_be_evaluated():
    x, y = latent_data(30, 12, 1)
    labels = np.where(y[:, 0] > np.median(y), "high", "low")
    selector = PLSSelector(jaxpls.selectors.Intervals(3), max_components=2)
    assert selector.set_params(selector__count=2).get_params()["selector__count"] == 2
    assert jaxpls.evaluate(selector.fit(x, labels), x, labels).confusion.sum() == 30
    with pytest.raises(TypeError, match="as one table"):
        selector.fit({"a": x[:, :6], "b": x[:, 6:]}, y)


@pytest.mark.parametrize("kind", [int, bool])
def test_balanced_makes_classes_of_numbers(kind):
    selector = PLSSelector(Intervals(4), max_components=2, balanced=True)
    assert selector.fit(X, (y > 0).astype(kind)).get_support(indices=True).tolist() == [3, 4, 5]
