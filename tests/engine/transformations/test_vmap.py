import jax
import jax.numpy as jnp
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, quick_jit, shuffled_pairs

import jaxpls
from jaxpls._engine import costs

pytestmark = pytest.mark.usefixtures("float64")

X, Y = latent_data()
XS, YS = map(np.stack, zip(*(latent_data(seed=seed) for seed in range(3)), strict=True))


@pytest.fixture(scope="module")
def models():
    with jax.enable_x64(True):
        return quick_jit(jax.vmap(lambda X, Y: jaxpls.fit(X, Y, 3)))(XS, YS)


@pytest.fixture(scope="module")
def separate_models():
    return [jaxpls.fit(X, Y, 3) for X, Y in zip(XS, YS, strict=True)]


def test_members_of_a_stack_of_models(models, separate_models):
    members = [
        "coef",
        "intercept",
        "x_weights",
        "y_rotations",
        "r2x",
        "r2y_per_column",
        "vip",
        "n_effective",
    ]
    stacked = quick_jit(lambda models: [getattr(models, name) for name in members])(models)
    for name, values in zip(members, stacked, strict=True):
        assert_close(values, [getattr(model, name) for model in separate_models])
    assert models.n_components == 3
    assert str(models).endswith("3 component(s); a stack")


@pytest.mark.parametrize("method", ["predict", "predict_path", "transform", "t2", "spe"])
def test_a_stack_of_models_takes_shared_rows(models, separate_models, method):
    on_host = jax.tree.map(np.asarray, models)
    for rows in X, X[0]:
        expected = [getattr(model, method)(rows) for model in separate_models]
        assert_close(getattr(on_host, method)(rows), expected)


def test_a_stack_of_models_is_mapped_and_indexed(models, separate_models):
    expected = [model.predict(X) for model, X in zip(separate_models, XS, strict=True)]
    assert_close(jax.vmap(lambda model, X: model.predict(X))(models, XS), expected)
    assert_close(jax.tree.map(lambda leaf: leaf[1], models).predict(XS[1]), expected[1])


@pytest.mark.slow
@pytest.mark.parametrize("route", ["covariance"], indirect=True)
def test_a_stack_of_cv_results_in_which_one_data_set_needs_a_safer_route(route):
    Xs = XS.copy()
    Xs[1, 4] *= 1e8
    results = quick_jit(jax.vmap(lambda X, Y: jaxpls.cross_validate(X, Y, 6)))(Xs, YS)
    results = jax.tree.map(np.asarray, results)
    assert str(results).endswith("5 folds; a stack")
    for number, (X, Y) in enumerate(zip(Xs, YS, strict=True)):
        alone = jaxpls.cross_validate(X, Y, 6)
        for name in [
            "rmsecv",
            "q2_total",
            "q2_scaled_total",
            "standard_error",
            "loss",
            "predictions",
        ]:
            assert_close(getattr(results, name)[number], getattr(alone, name), 1e-7)


@pytest.mark.slow
def test_component_counts():
    model, path = jaxpls.fit(X, Y, 3), textbook.fit(X, Y, 3).predict_path(X)
    assert_close(jax.vmap(lambda k: model.predict(X, n_components=k))(jnp.arange(4)), path)
    assert_close(jax.vmap(model.truncate)(jnp.arange(4)).predict(X), path)


def test_scaling_powers():
    powers = jnp.array([0, 0.5, 1])
    q2 = quick_jit(jax.vmap(lambda s: jaxpls.cross_validate(X, Y, 6, scale=s).q2_total))(powers)
    press = [textbook.refit_press(X, Y, 6, shuffled_pairs(30), scale=s) for s in (0, 0.5, 1)]
    assert_close(q2, 1 - np.sum(press, axis=2) / (30 * Y.var(axis=0).sum()))


@pytest.mark.slow
def test_every_option_at_once():
    rng = np.random.default_rng(0)
    options = {
        "center": np.array([True, False, True]),
        "scale": np.array([False, True, True]),
        "scale_y": np.array([1, 0.5, 0]),
        "sample_weight": rng.integers(0, 4, (3, 30)),
        "feature_weight": rng.random((3, 8)) < 0.8,
    }
    coefs = quick_jit(jax.vmap(lambda options: jaxpls.fit(X, Y, 3, **options).coef))(options)
    for number, coef in enumerate(np.asarray(coefs)):
        own = {name: values[number] for name, values in options.items()}
        assert_close(coef, textbook.fit(X, Y, 3, **own).coef)


@pytest.mark.slow
def test_targets_that_share_x():
    coefs = quick_jit(jax.vmap(lambda y: jaxpls.fit(X, y, 3).coef, in_axes=1, out_axes=1))(Y)
    assert_close(coefs, np.hstack([textbook.fit(X, y, 3).coef for y in Y.T]))


@pytest.mark.slow
def test_vmap_within_and_around_other_transformations(separate_models):
    coef = jax.vmap(lambda X, Y: jaxpls.fit(X, Y, 3).coef)
    expected = np.stack([model.coef for model in separate_models])
    assert_close(quick_jit(coef)(XS, YS), expected)
    nested = quick_jit(jax.vmap(coef, (None, 0)))(XS, np.stack([YS, -YS]))
    assert_close(nested, [expected, -expected])
    # The coefficients are proportional to Y, so their slope along it is their value.
    slope = jax.grad(lambda factor, X, Y: jaxpls.fit(X, factor * Y, 3).coef.sum())
    slopes = quick_jit(jax.vmap(slope, (None, 0, 0)))(1.0, XS, YS)
    assert_close(slopes, expected.sum(axis=(1, 2)))
    total = jax.jit(lambda factor: coef(XS, factor * YS).sum())
    assert_close(quick_jit(jax.grad(total))(1.0), expected.sum())


def test_a_stack_of_any_length_can_be_exported():
    (length,) = jax.export.symbolic_shape("length")
    shapes = (jax.ShapeDtypeStruct((length, *stack.shape[1:]), float) for stack in (XS, YS))
    exported = jax.export.export(jax.jit(jax.vmap(lambda X, Y: jaxpls.fit(X, Y, 3).coef)))(*shapes)
    assert exported.out_avals[0].shape == (length, 8, 2)


@pytest.mark.slow
@pytest.mark.parametrize("most", [1, 2])
def test_a_stack_that_is_taken_in_chunks(most, monkeypatch):
    monkeypatch.setattr(costs, "most_stacked", lambda *_: most)
    coef = jax.vmap(lambda X, Y: jaxpls.fit(X, Y, 3).coef)
    expected = np.stack([jaxpls.fit(X, Y, 3).coef for X, Y in zip(XS, YS, strict=True)])
    assert_close(quick_jit(coef)(XS, YS), expected)
    assert f"f64[{most},30,8]" in str(jax.make_jaxpr(coef)(XS, YS))
    nested = quick_jit(jax.vmap(coef, (None, 0)))(XS, np.stack([YS, -YS]))
    assert_close(nested, [expected, -expected])
    # The coefficients are proportional to Y, so their slope along it is their value.
    slope = jax.grad(lambda factor, X, Y: jaxpls.fit(X, factor * Y, 3).coef.sum())
    slopes = quick_jit(jax.vmap(slope, (None, 0, 0)))(1.0, XS, YS)
    assert_close(slopes, expected.sum(axis=(1, 2)))
    total = jax.jit(lambda factor: coef(XS, factor * YS).sum())
    assert_close(quick_jit(jax.grad(total))(1.0), expected.sum())
