"""Seeded random problems."""

import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, pairs_from_labels, shuffled_pairs

import jaxpls

pytestmark = pytest.mark.parametrize("seed", range(16))
WIDTHS = [(8, 2), (8, 1), (5, 7), (45, 3)]


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n, (p, q) = rng.choice([20, 24, 25, 28, 29, 30]), WIDTHS[seed % len(WIDTHS)]
    X, Y = latent_data(n, p, q, seed, noise=rng.uniform(0.05, 1))
    options = {name: rng.random() < 0.7 for name in ("center", "scale", "scale_y")}
    options["sample_weight"] = rng.uniform(0.1, 3, n) * (rng.random(n) < 0.9)
    options["feature_weight"] = rng.uniform(0.2, 3, p)
    return rng, X, Y, int(rng.integers(5, min(p, 10) + 1)), options


def test_fit_is_the_textbooks(seed):
    _, X, Y, count, options = random_problem(seed)
    model, expected = jaxpls.fit(X, Y, count, **options), textbook.fit(X, Y, count, **options)
    for member in "x_weights", "x_loadings", "y_loadings", "coef":
        assert_close(getattr(model, member), getattr(expected, member), 1e-9)


def test_cross_validation_is_refitting(seed):
    rng, X, Y, count, options = random_problem(seed)
    labels = rng.permutation(len(X)) % 5
    cv, pairs = [
        (5, shuffled_pairs(len(X), seed=seed)),
        (labels, pairs_from_labels(labels)),
        (pairs_from_labels(labels), pairs_from_labels(labels)),
    ][seed % 3]
    result = jaxpls.cross_validate(X, Y, count, cv=cv, random_state=seed, **options)
    assert_close(result.press, textbook.refit_press(X, Y, count, pairs, **options), 1e-9)


def test_the_order_of_rows_and_columns_does_not_matter(seed):
    rng, X, Y, count, options = random_problem(seed)
    rows, features, targets = (rng.permutation(size) for size in (*X.shape, Y.shape[1]))
    shuffled = options | {
        "sample_weight": options["sample_weight"][rows],
        "feature_weight": options["feature_weight"][features],
    }
    model = jaxpls.fit(X[rows][:, features], Y[rows][:, targets], count, **shuffled)
    assert_close(model.coef, jaxpls.fit(X, Y, count, **options).coef[features][:, targets], 1e-9)


def test_scaled_models_do_not_depend_on_units(seed):
    rng, X, Y, count, options = random_problem(seed)
    options |= {"scale": True, "scale_y": True}
    x_unit, y_unit = (10 ** rng.uniform(-9, 9, block.shape[1]) for block in (X, Y))
    model = jaxpls.fit(X * x_unit, Y * y_unit, count, **options)
    expected = jaxpls.fit(X, Y, count, **options)
    assert_close(model.predict(X * x_unit) / y_unit, expected.predict(X), 1e-9)


def test_weights_and_scores_are_orthogonal(seed):
    _, X, Y, count, options = random_problem(seed)
    model = jaxpls.fit(X, Y, count, **options)
    scores = model.transform(X) * np.sqrt(options["sample_weight"])[:, None]
    scores /= np.linalg.norm(scores, axis=0)
    assert_close(scores.T @ scores, np.eye(count))
    assert_close(model.x_weights.T @ model.x_weights, np.eye(count))


def test_models_are_nested(seed):
    _, X, Y, count, options = random_problem(seed)
    path = jaxpls.fit(X, Y, count, **options).predict_path(X)
    assert_close(jaxpls.fit(X, Y, 5, **options).predict_path(X), path[:6])
