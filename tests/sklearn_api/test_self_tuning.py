import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import assert_close, latent_data
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import jaxpls
from jaxpls.sklearn import PLS, PLSDA

X, Y = latent_data(60, 8, 1)
y = Y[:, 0]
LABELS = np.where(y > np.median(y), "high", "low")
BOTH = pytest.mark.parametrize(("kind", "target"), [(PLS, y), (PLSDA, LABELS)])
SMALL = {"max_components": 4, "n_repeats": 1}


def test_pls_is_select_n_components():
    options = {"rule": "min", "random_state": 3, "scale": False, "feature_weight": np.arange(8)}
    estimator = PLS(**SMALL, **options).fit(X, y)
    choice = jaxpls.select_n_components(X, y, **SMALL, **options)
    assert estimator.n_components_ == choice.n_components > 0
    assert_close(estimator.selection_.cv.press, choice.cv.press)
    assert_close(estimator.predict(X), choice.model.predict(X))
    assert_close(X @ estimator.coef_.T + estimator.intercept_, estimator.predict(X))


def test_plsda_is_select_classifier():
    labels = np.where(y > np.quantile(y, 0.75), "high", "low")
    estimator = PLSDA(**SMALL, balanced=True).fit(X, labels)
    classifier = jaxpls.select_classifier(X, labels, **SMALL, balanced=True).model
    assert_close(estimator.predict_proba(X), classifier.predict_proba(X))
    np.testing.assert_array_equal(estimator.predict(X), classifier.predict(X))
    second = estimator.predict(X) == estimator.classes_[1]
    np.testing.assert_array_equal(estimator.decision_function(X) > 0, second)


@BOTH
def test_a_given_count_is_kept(kind, target):
    estimator = kind(3).fit(X, target)
    assert (estimator.n_components_, estimator.selection_) == (3, None)
    assert estimator.transform(X).shape == (60, 3)
    with pytest.raises(ValueError, match='"auto" or a count'):
        kind("best").fit(X, target)


@pytest.mark.parametrize("target", [y, np.random.default_rng(1).standard_normal(60)])
def test_in_the_middle_of_a_pipeline_even_with_no_components(target):
    pipeline = make_pipeline(FunctionTransformer(np.negative), PLS(**SMALL), LinearRegression())
    pipeline.fit(X, target)
    assert (pipeline[1].n_components_ > 0) == (target is y)
    assert_close(pipeline.predict(X), pipeline[1].predict(-X))


@BOTH
def test_names_in_and_out(kind, target):
    frame = pd.DataFrame(X, columns=list("abcdefgh"), index=np.arange(60) + 100)
    estimator = kind(2).set_output(transform="pandas")
    scores = estimator.fit_transform(frame, target)
    assert list(scores.columns) == [f"{kind.__name__.lower()}{a}" for a in range(2)]
    assert scores.index.equals(frame.index)
    assert estimator.model_.x_names == list(estimator.feature_names_in_) == list(frame.columns)


def test_a_series_of_feature_weights_is_matched_by_name():
    weight = pd.Series(np.arange(8.0), index=list("hgfedcba"))
    estimator = PLS(2, feature_weight=weight).fit(pd.DataFrame(X, columns=list("abcdefgh")), y)
    assert_close(estimator.model_.feature_weight, np.arange(8.0)[::-1])


@BOTH
def test_missing_cells_need_missing_skip(kind, target):
    holed = np.where(np.eye(60, 8), np.nan, X)
    with pytest.raises(ValueError, match='missing="skip"'):
        kind(2).fit(holed, target)
    assert np.isfinite(kind(2, missing="skip").fit_transform(holed, target)).all()


@BOTH
@pytest.mark.parametrize("cv", [5, GroupKFold(5)])
def test_groups_and_weights_are_routed(kind, target, cv):
    groups, weight = np.arange(60) // 3, np.linspace(0.5, 1.5, 60)
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = kind(**SMALL, cv=cv).set_fit_request(groups=True, sample_weight=True)
        make_pipeline(estimator).fit(X, target, groups=groups, sample_weight=weight)
    result = estimator.selection_.cv
    assert_close(result.sample_weight, weight)
    held = [set(groups[rows[real]]) for rows, real in zip(result.held, result.is_held, strict=True)]
    assert sum(map(len, held)) == 20


@BOTH
def test_clones_and_pickles_agree(kind, target):
    estimator = kind(**SMALL, method=jaxpls.Regression()).fit(X, target)
    for copy in clone(estimator).fit(X, target), pickle.loads(pickle.dumps(estimator)):
        np.testing.assert_array_equal(copy.predict(X), estimator.predict(X))
        np.testing.assert_array_equal(copy.transform(X), estimator.transform(X))


@pytest.mark.slow
@BOTH
def test_two_jobs_agree_with_one(kind, target):
    parallel, serial = (cross_val_score(kind(**SMALL), X, target, n_jobs=n) for n in (2, 1))
    assert_close(parallel, serial)


@pytest.mark.parametrize("scale", [True, 0.5])
def test_whole_weights_rescale_a_classifier_and_its_limits_alike(scale):
    plain, weighted = (
        PLSDA(2, scale=scale).fit(X, y > np.median(y), sample_weight=np.full(60, k)).classifier_
        for k in (1, 3)
    )
    assert_close(weighted.model.t2(X) / weighted.t2_limit, plain.model.t2(X) / plain.t2_limit)
    assert_close(weighted.model.spe(X) / weighted.spe_limit, plain.model.spe(X) / plain.spe_limit)
