import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, quick_jit, shuffled_pairs

import jaxpls

X, Y = latent_data()
MODEL_MEMBERS = [
    "coef",
    "intercept",
    "x_weights",
    "x_loadings",
    "x_rotations",
    "y_weights",
    "y_loadings",
    "y_rotations",
    "r2x",
    "r2y",
    "r2x_per_column",
    "r2y_per_column",
    "vip",
    "n_effective",
]
CV_MEMBERS = [
    "press",
    "rmsecv",
    "q2",
    "rmsecv_total",
    "q2_total",
    "q2_scaled_total",
    "fold_rmse",
    "standard_error",
    "predictions",
]


def describe(model, X, Y):
    of_rows = ["predict", "predict_path", "transform", "t2", "spe"]
    return {
        **{name: getattr(model, name) for name in MODEL_MEMBERS},
        **{name: getattr(model, name)(X) for name in of_rows},
        "transform_y": model.transform_y(Y),
        "inverse_transform": model.inverse_transform(model.transform(X)),
    }


def test_every_member_of_a_model(float64):
    traced = quick_jit(lambda X, Y: describe(jaxpls.fit(X, Y, 3), X, Y))(X, Y)
    jax.tree.map(assert_close, traced, describe(jaxpls.fit(X, Y, 3), X, Y))


def test_every_member_of_a_cv_result(float64):
    def members(X, Y):
        result = jaxpls.cross_validate(X, Y, 6)
        return {name: getattr(result, name) for name in CV_MEMBERS}

    traced = quick_jit(members)(X, Y)
    jax.tree.map(assert_close, traced, members(X, Y))


@pytest.mark.parametrize(
    "strictness",
    [lambda: jax.numpy_dtype_promotion("strict"), lambda: jax.numpy_rank_promotion("raise")],
    ids=["dtype", "rank"],
)
def test_callers_may_forbid_implicit_promotion(strictness):
    def analyse(X, Y):
        return describe(jaxpls.select_n_components(X, Y, 3, n_repeats=1).model, X, Y)

    with strictness():
        assert jax.eval_shape(analyse, X, Y)["predict"].shape == Y.shape


@pytest.mark.slow
def test_a_traced_selection_zeroes_the_surplus_components(float64):
    def choose(X, Y):
        return jaxpls.select_n_components(X, Y, 6)

    traced, eager = quick_jit(choose)(X, Y), choose(X, Y)
    assert 0 < traced.n_components == eager.n_components < traced.model.n_components == 6
    assert_close(traced.model.coef, eager.model.coef)


def test_concrete_data_inside_jit_is_fitted_in_float64():
    seen = []

    @quick_jit
    def predict(rows):
        seen.append(model := jaxpls.fit(X, Y, 3))
        return model.predict(rows)

    predictions, expected = predict(X.astype(np.float32)), textbook.fit(X, Y, 3)
    assert_close(seen[0].coef, expected.coef)
    assert_close(predictions, expected.predict_path(X)[3], 1e-5)


def test_a_model_passes_through_jit_with_its_names():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model = quick_jit(lambda model: model)(jaxpls.fit(frame, pd.Series(Y[:, 0], name="taste"), 3))
    assert (model.x_names, model.y_names) == (list("abcdefgh"), ["taste"])
    expected = textbook.fit(X, Y[:, 0], 3).predict_path(X)[3, :, 0]
    assert_close(model.predict(frame.iloc[:, ::-1]), expected, 1e-5)


def test_a_bound_method():
    for model in jaxpls.fit(X, Y, 3), jaxpls.fit(X, -Y, 3):
        assert_close(jax.jit(model.predict)(X), model.predict(X), 1e-5)


@pytest.mark.slow
def test_a_model_inside_another_module():
    class Rectified(eqx.Module):
        model: jaxpls.PLSModel
        floor: jax.Array

        def __call__(self, row):
            return jnp.maximum(self.model.predict(row), self.floor)

    module = Rectified(jaxpls.fit(X, Y, 3), jnp.array(2.0))
    expected = np.maximum(module.model.predict(X), 2)
    for jit in jax.jit, eqx.filter_jit:
        assert_close(jit(lambda module, X: jax.vmap(module)(X))(module, X), expected, 1e-5)
    assert "PLSModel" in repr(module)

    gradient = eqx.filter_grad(lambda module: module(jnp.asarray(X)).sum())(module)
    assert gradient.floor == (expected == 2).sum()


@pytest.mark.slow
def test_scan_carries_and_stacks_models(float64):
    Xs, Ys = map(np.stack, zip(*(latent_data(seed=seed) for seed in (1, 2, 3)), strict=True))

    def step(previous, batch):
        model = jaxpls.fit(*batch, 3)
        return model, (model, previous.predict(batch[0]))

    scan = quick_jit(lambda first, batches: jax.lax.scan(step, first, batches))
    _, (models, predictions) = scan(jaxpls.fit(X, Y, 3), (Xs, Ys))
    assert_close(predictions[0], textbook.fit(X, Y, 3).predict_path(Xs[0])[3])
    assert_close(predictions[2], textbook.fit(Xs[1], Ys[1], 3).predict_path(Xs[2])[3])
    assert_close(models.coef[2], textbook.fit(Xs[2], Ys[2], 3).coef)


def test_traced_results_print():
    def show(X, Y):
        assert "traced" in str(jaxpls.fit(X, Y, 3))
        assert "traced" in str(jaxpls.select_n_components(X, Y, 3))

    jax.eval_shape(show, X, Y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda k: jaxpls.fit(X, Y, k), "n_components sets array shapes"),
        (lambda k: jaxpls.cross_validate(X, Y, k), "max_components sets array shapes"),
        (lambda k: jaxpls.cross_validate(X, Y, 2, cv=k), "cannot be traced"),
        (lambda k: jaxpls.fit(X, Y, 3).predict(X, k * 1.0), "must be one integer"),
    ],
)
def test_what_cannot_be_traced_says_so(call, message):
    with pytest.raises(TypeError, match=message):
        quick_jit(call)(3)


def test_the_program_does_not_grow_with_components_or_folds():
    def size(count, n_repeats):
        call = quick_jit(lambda X, Y: jaxpls.cross_validate(X, Y, count, n_repeats=n_repeats).press)
        return len(call.lower(X, Y).as_text().splitlines())

    assert size(8, 3) < 1.1 * size(2, 1)


def test_cca_under_strict_promotion():
    def analyse(X, Y):
        result = jaxpls.cross_validate(X, Y, 2, method=jaxpls.CCA())
        return jaxpls.fit(X, Y, 2, method=jaxpls.CCA(0.1)).coef, result.score_correlation

    with jax.numpy_dtype_promotion("strict"):
        assert [part.shape for part in jax.eval_shape(analyse, X, Y)] == [(8, 2), (3,)]


def test_a_bfloat16_power():
    def coef(power):
        return jaxpls.fit(X, Y, 3, scale=power).coef

    power = jnp.bfloat16(0.5)
    assert_close(coef(power), textbook.fit(X, Y, 3, scale=0.5).coef)
    assert jax.eval_shape(coef, power).dtype == np.float32


def test_a_closed_over_model_prints_as_it_does_outside():
    model, seen = jax.device_put(jaxpls.fit(X, Y, 3)), []
    jax.eval_shape(lambda: seen.append(repr(model)))
    assert seen == [repr(model)]


def test_closed_over_jax_arrays_as_weights(float64):
    options = {"sample_weight": np.arange(30.0) % 4, "feature_weight": np.arange(8) > 0}
    on_device = jax.device_put(options)
    press = quick_jit(lambda X: jaxpls.cross_validate(X, Y, 3, **on_device).press)(X)
    assert_close(press, textbook.refit_press(X, Y, 3, shuffled_pairs(30), **options))
    assert jax.eval_shape(lambda X: jaxpls.fit(X, Y, 3, **on_device).coef, X).shape == (8, 2)
