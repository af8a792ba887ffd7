"""Every analysis, as a function of X, Y and options that returns the numbers a user would read."""

import numpy as np
import pytest

import jaxpls

LABELS = np.arange(30) % 3
CLASSES = np.arange(30) // 2 % 3
NEW_ROWS = np.random.default_rng(1).standard_normal((4, 8))


def of_model(model):
    members = model.coef, model.intercept, model.x_loadings, model.vip, model.r2x, model.r2y
    return *members, model.predict(NEW_ROWS), model.t2(NEW_ROWS), model.spe(NEW_ROWS)


def of_curves(result):
    return result.rmsecv, result.q2, result.q2_scaled_total, result.standard_error


def fit(X, Y, **options):
    return of_model(jaxpls.fit(X, Y, 3, **options))


def cross_validate(X, Y, **options):
    result = jaxpls.cross_validate(X, Y, 3, cv=LABELS, with_r2x=True, **options)
    return *of_curves(result), result.loss, result.r2x


def select(X, Y, **options):
    choice = jaxpls.select_n_components(X, Y, 3, cv=LABELS, rule="randomization", **options)
    return choice.n_components, choice.cv.loss, *of_model(choice.model)


def nested(X, Y, **options):
    result = jaxpls.nested_cross_validate(X, Y, 3, cv=LABELS, inner_repeats=1, **options)
    return result.n_components, *of_curves(result)


def permutations(X, Y, **options):
    test = jaxpls.permutation_test(X, Y, 3, 9, cv=LABELS, **options)
    return test.observed, test.null, test.p_value


def of_uncertainty(found):
    return found.coef.standard_error, found.vip.upper, found.x_loadings.standard_error


def bootstrap(X, Y, **options):
    return of_uncertainty(jaxpls.bootstrap(X, Y, 3, 20, **options))


def jackknife(X, Y, **options):
    return of_uncertainty(jaxpls.jackknife(X, Y, 3, **options))


def calibrate(X, Y, **options):
    monitor = jaxpls.calibrate(X, Y, 3, cv=LABELS, **options)
    return monitor.t2_limit, monitor.spe_limit, *monitor.predict_interval(NEW_ROWS)


def classify(X, _, **options):
    classifier = jaxpls.fit_classifier(X, CLASSES, 3, cv=LABELS, **options)
    choice = jaxpls.select_classifier(X, CLASSES, 3, cv=LABELS, **options)
    return classifier.predict_proba(NEW_ROWS), choice.cv.balanced_error, choice.n_components


def holes(X, Y, **options):
    X = np.where(np.eye(30, 8, -2, bool), np.nan, X)
    result = jaxpls.cross_validate(X, Y, 3, cv=LABELS, missing="skip", **options)
    return *fit(X, Y, missing="skip", **options), *of_curves(result)


def stream(X, Y, sample_weight=None, **options):
    weight = np.ones(30) if sample_weight is None else sample_weight
    batches = [(X[rows], Y[rows], weight[rows]) for rows in np.split(np.arange(30), 3)]
    choice = jaxpls.select_from_batches(batches, 3, cv=3, deal="batches", **options)
    return *of_model(jaxpls.fit_batches(batches, 3, **options)), *of_curves(choice.cv)


@pytest.fixture(
    params=[
        fit,
        cross_validate,
        select,
        nested,
        permutations,
        bootstrap,
        jackknife,
        calibrate,
        classify,
        holes,
        stream,
    ]
)
def analysis(request):
    """It takes 30 rows of 8 features."""
    return request.param
