"""What the cost model plans, mostly for problems large enough to need batches and blocks."""

import jax
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, pairs_from_labels

import jaxpls
from jaxpls._engine import run


@pytest.mark.parametrize(
    ("n", "p", "n_folds"),
    [(3000, 110, 4), (300, 30, 300), (40, 3000, 8)],
    ids=["tall", "leave one out", "wide"],
)
def test_cross_validation(n, p, n_folds):
    X, Y = latent_data(n, p)
    labels = np.arange(n) % n_folds
    predictions = jaxpls.cross_validate(X, Y, 4, cv=labels).predictions
    pairs = pairs_from_labels(labels)
    for train, test in pairs[0], pairs[n_folds // 2], pairs[-1]:
        expected = textbook.fit(X[train], Y[train], 4).predict_path(X[test])
        assert_close(predictions[:, test], expected)


@pytest.mark.parametrize(("n", "p"), [(3000, 110), (40, 3000)], ids=["tall", "wide"])
def test_fit(n, p):
    X, Y = latent_data(n, p)
    assert_close(jaxpls.fit(X, Y, 4).coef, textbook.fit(X, Y, 4).coef)


def test_a_small_traced_problem_compiles_one_route(monkeypatch):
    plan_routes, plans = run.plan_routes, []

    def watched(*arguments):
        plans.append(plan_routes(*arguments))
        return plans[-1]

    monkeypatch.setattr(run, "plan_routes", watched)
    for analysis in jaxpls.fit, jaxpls.cross_validate:
        jax.eval_shape(lambda X, Y, analysis=analysis: analysis(X, Y, 8), *latent_data())
    assert [[route.stands_alone for route in plan.routes] for plan in plans] == [[True], [True]]
