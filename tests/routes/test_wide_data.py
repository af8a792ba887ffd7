"""Wide data is fitted from the products of its rows, where that pays and keeps the digits."""

import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, pairs_from_labels

import jaxpls
from jaxpls._engine import executors, run


@pytest.mark.parametrize(
    ("noise", "first_column", "narrowed_width"), [(1, 1, 30), (1e-4, 1, 30), (1, 1e10, 9000)]
)
def test_narrowing_changes_no_prediction(noise, first_column, narrowed_width, monkeypatch):
    X, Y = latent_data(30, 9000, 2, noise=noise)
    X[:, 0] *= first_column
    options = {"scale": False, "feature_weight": np.linspace(1, 0, 9000)}
    run_eagerly, widths = run.run_eagerly, []

    def watched(job, *arguments):
        widths.append(job.x.shape[1])
        return run_eagerly(job, *arguments)

    monkeypatch.setattr(run, "run_eagerly", watched)
    result = jaxpls.cross_validate(X + 1e4, Y, 8, cv="loo", **options)
    assert widths == [narrowed_width]
    for row in 0, 7:
        model = jaxpls.fit(X + 1e4, Y, 8, sample_weight=np.arange(30) != row, **options)
        assert_close(result.predictions[:, row], model.predict_path(X[row] + 1e4), 1e-9)


@pytest.fixture
def routes_run(monkeypatch):
    on_numpy, names = executors._on_numpy, []

    def watched(job, plan, data, route, *arguments):
        names.append(type(route).__name__)
        return on_numpy(job, plan, data, route, *arguments)

    monkeypatch.setattr(executors, "_on_numpy", watched)
    return names


@pytest.mark.parametrize("options", [{}, {"center": False}, {"sample_weight": np.arange(30) % 4}])
def test_many_targets_need_only_the_wide_route(options, routes_run):
    X, Y = latent_data(30, 3000, 40)
    model, expected = jaxpls.fit(X, Y, 6, **options), textbook.fit(X, Y, 6, **options)
    result = jaxpls.cross_validate(X, Y, 6, cv=np.arange(30) % 5, **options)
    assert routes_run == ["WideRoute"] * 2
    assert_close(model.coef, expected.coef)
    assert_close(model.x_weights.T @ model.x_weights, np.eye(6))
    assert_close(model.x_loadings.T @ model.x_rotations, np.eye(6))
    pairs = pairs_from_labels(np.arange(30) % 5)
    assert_close(result.press, textbook.refit_press(X, Y, 6, pairs, **options))


def test_the_wide_route_gives_way_to_a_column_in_far_larger_units(routes_run):
    X, Y = latent_data(30, 3000, 40)
    X[:, 0] *= 1e9
    model = jaxpls.fit(X, Y, 4, scale=False)
    assert routes_run[0] == "WideRoute" and len(routes_run) > 1
    assert_close(model.predict(X), textbook.fit(X, Y, 4, scale=False).predict_path(X)[-1], 1e-9)
