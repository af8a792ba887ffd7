"""What each method gets from the shared engine."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_close, counting_compiles, latent_data

import jaxpls

CASES = {
    "Regression": ({"method": jaxpls.Regression()}, 3),
    "Canonical": ({"method": jaxpls.Canonical()}, 3),
    "SVD": ({"method": jaxpls.SVD()}, 3),
    "CCA": ({"method": jaxpls.CCA(ridge=0.05)}, 3),
    "SIMPLS": ({"method": jaxpls.SIMPLS()}, 3),
    "OPLS": ({"method": jaxpls.OPLS()}, 1),
    "Sparse": ({"method": jaxpls.Sparse([5, 3, 4], keep_y=2)}, 3),
    "holes": ({"missing": "skip"}, 3),
}
LABELS = np.arange(30) % 3


@pytest.fixture(params=CASES)
def case(request):
    options, q = CASES[request.param]
    X, Y = latent_data(30, 8, q)
    if "missing" in options:
        X[[1, 4, 4, 20], [0, 3, 5, 7]] = Y[[2, 9], [0, 2]] = np.nan
    return X, Y, options


@pytest.mark.slow
def test_jit_vmap_and_derivatives(case):
    X, Y, options = case
    step = np.random.default_rng(1).standard_normal(X.shape)

    def predictions(shift):
        return jaxpls.fit(X + shift * step, Y, 3, **options).predict(X)

    def total(shift):
        return jnp.sum(predictions(shift) ** 2)

    with jax.enable_x64(True):
        values, slopes = jax.jit(jax.vmap(jax.value_and_grad(total)))(jnp.array([0.0, 0.01]))
    assert_close(values, [np.sum(predictions(shift) ** 2) for shift in (0.0, 0.01)])
    difference = np.sum(predictions(1e-5) ** 2 - predictions(-1e-5) ** 2) / 2e-5
    assert_close(np.asarray(slopes)[0], difference, 1e-6)


def test_weights_are_repeated_rows(case):
    X, Y, options = case
    if "missing" in options:  # Each column's n - 1 counts its own rows, and repeats change that.
        options = options | {"scale": False}
    times = np.tile([2, 0, 1], 10)
    weighted = jaxpls.fit(X, Y, 3, sample_weight=times, **options)
    repeated = jaxpls.fit(X.repeat(times, axis=0), Y.repeat(times, axis=0), 3, **options)
    assert_close(weighted.predict(X), repeated.predict(X))


def test_models_are_nested(case):
    X, Y, options = case
    large, small = (jaxpls.fit(X, Y, count, **options) for count in (3, 2))
    assert_close(large.predict_path(X)[2], small.predict(X))
    assert_close(large.truncate(2).transform(X), small.transform(X))


def test_presented_vectors_agree_with_predictions(case):
    X, Y, options = case
    model = jaxpls.fit(X, Y, 3, **options)
    scores = model.transform(X)
    assert_close(scores @ model.y_loadings.T * model.y_scale + model.y_mean, model.predict(X))
    assert_close(
        model.transform(model.inverse_transform(scores)),
        scores,
        1e-2 if options.get("missing") else 1e-10,
    )


def test_components_past_the_rank_are_zero(case):
    X, Y, options = case
    X = np.nan_to_num(X[:, :2]) @ np.random.default_rng(2).standard_normal((2, 8))
    model = jaxpls.fit(X, np.nan_to_num(Y), 3, **options)
    assert model.n_effective == 2
    assert_close(model.coef, model.truncate(2).coef)
    assert_close(model.transform(X), np.pad(model.truncate(2).transform(X), ((0, 0), (0, 1))))


def test_save_and_load(case, tmp_path):
    X, Y, options = case
    model = jaxpls.fit(X, Y, 3, **options)
    jaxpls.save(tmp_path / "model.npz", model)
    loaded = jaxpls.load(tmp_path / "model.npz")
    assert type(loaded.method) is type(model.method)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    np.testing.assert_array_equal(loaded.x_loadings, model.x_loadings)


def assert_cross_validation_is_refitting(X, Y, options):
    result = jaxpls.cross_validate(X, Y, 3, cv=LABELS, **options)
    expected = np.empty((4, *Y.shape))
    for held in np.arange(3)[:, None] == LABELS:
        model = jaxpls.fit(X, Y, 3, sample_weight=~held, **options)
        expected[:, held] = model.predict_path(X[held])
    assert_close(result.predictions, expected, 1e-9)
    assert_close(result.rmsecv, np.sqrt(np.nanmean((expected - Y) ** 2, axis=1)), 1e-9)


def test_cross_validation_is_refitting(case):
    assert_cross_validation_is_refitting(*case)


@pytest.mark.parametrize("name", ["SVD", "CCA", "SIMPLS", "Sparse"])
@pytest.mark.parametrize("route", ["covariance"], indirect=True)
def test_covariance_route_agrees_with_the_data_route(name, route, monkeypatch):
    options, q = CASES[name]
    X, Y = latent_data(30, 8, q)
    from_covariance = jaxpls.cross_validate(X, Y, 3, cv=LABELS, **options)
    monkeypatch.undo()
    assert_close(from_covariance.loss, jaxpls.cross_validate(X, Y, 3, cv=LABELS, **options).loss)


def fitted_and_held_out(X, Y, **options):
    model = jaxpls.fit(X, Y, 3, **options)
    result = jaxpls.cross_validate(X, Y, 3, cv=LABELS, **options)
    vectors = model.x_weights, model.x_loadings, model.y_rotations
    return model.coef, *vectors, model.r2x, model.r2y, result.predictions, result.loss


def test_host_data_compiles_nothing_and_repeats_its_bits(case):
    X, Y, options = case
    with counting_compiles() as compiled:
        first, second = (fitted_and_held_out(X, Y, **options) for _ in range(2))
    assert compiled == []
    np.testing.assert_equal(first, second)


@pytest.mark.slow
def test_the_back_ends_agree(case):
    X, Y, options = case
    results = (fitted_and_held_out(X, Y, backend=name, **options) for name in ("jax", "numpy"))
    for found, expected in zip(*results, strict=True):
        assert_close(found, expected, 1e-9)
