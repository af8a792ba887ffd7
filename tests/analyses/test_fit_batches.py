import jax
import numpy as np
import pandas as pd
import pytest
import textbook
from helpers import assert_close, latent_data

import jaxpls

X, Y = latent_data(120)
WEIGHT = np.random.default_rng(1).integers(0, 4, 120).astype(float)


def fit_in_batches(X, Y, n_components, sample_weight=None, **options):
    batches = jaxpls.row_batches(X, Y, sample_weight, batch_rows=37)
    return jaxpls.fit_batches(batches, n_components, **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": False},
        {"center": False},
        {"scale": 0.5, "scale_y": 0.5},
        {"scale_y": False},
        {"sample_weight": WEIGHT},
        {"feature_weight": np.arange(8.0)},
    ],
    ids=lambda options: "-".join(options),
)
def test_matches_the_textbook(options):
    model, expected = fit_in_batches(X, Y, 4, **options), textbook.fit(X, Y, 4, **options)
    assert type(model) is jaxpls.PLSModel
    assert model.n_effective == 4
    for member in "coef", "intercept", "x_weights", "x_loadings", "y_loadings":
        assert_close(getattr(model, member), getattr(expected, member))
    assert_close(model.r2x, 1 - expected.x_left.sum(axis=1) / expected.x_left[0].sum())


def test_a_symmetric_method_matches_the_textbook():
    model = fit_in_batches(X, Y, 2, method=jaxpls.Canonical())
    expected = textbook.fit(X, Y, 2, canonical=True)
    assert_close(model.coef, expected.coef)
    assert_close(model.y_weights, expected.y_weights)


def test_names_and_a_vector_target_reach_the_model():
    x = pd.DataFrame(X, columns=list("abcdefgh"))
    model = fit_in_batches(x, pd.Series(Y[:, 0], name="taste"), 3)
    assert (model.x_names, model.y_names, model.n_samples) == (list(x), ["taste"], 120)
    assert_close(
        model.predict(x.iloc[:, ::-1]), textbook.fit(X, Y[:, 0], 3).predict_path(X)[3, :, 0]
    )


@pytest.mark.parametrize(
    ("factor", "offset"), [(1, 1e8), (1e-12, 0), (1e12, 0), (1e150, 0), (1e-150, 0)]
)
def test_offsets_and_units_cost_no_digits(factor, offset):
    x, y = X * factor + offset, Y * factor + offset
    model = fit_in_batches(x, y, 4, scale=False)
    assert_close(model.coef, textbook.fit(x - offset, y - offset, 4, scale=False).coef)


@pytest.mark.parametrize("value", [0.1, 0.3, 0.7])
def test_a_constant_column_is_left_out(value):
    x = np.column_stack([X[:, :7], np.full(120, value)])
    model = fit_in_batches(x, Y, 4, WEIGHT)
    assert not model.coef[7].any()
    assert_close(model.coef[:7], textbook.fit(X[:, :7], Y, 4, sample_weight=WEIGHT).coef)


def test_the_fit_is_flat_past_the_rank():
    x = np.column_stack([X[:, :5], X[:, :3] - X[:, 2:5]])
    model = fit_in_batches(x, Y, 8)
    assert model.n_effective == 5
    assert_close(model.coef, textbook.fit(x, Y, 5).coef)


@pytest.mark.parametrize("ridge", [0.0, 0.1])
def test_cca_takes_dependent_and_constant_columns(ridge):
    x = np.column_stack([X[:, :5], X[:, :2] - X[:, 2:4], np.full(120, 0.1)])
    method = jaxpls.CCA(ridge)
    assert_close(
        fit_in_batches(x, Y, 2, method=method).coef, jaxpls.fit(x, Y, 2, method=method).coef
    )


def test_moments_keep_the_digits_that_products_would_lose():
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.standard_normal((n, 8)))[0] for n in (120, 8))
    x = left * [1, 0.5, 0.1, 0.05, 0.01, 1e-3, 3e-7, 1e-7] @ right
    y = left @ rng.standard_normal((8, 2))
    model = fit_in_batches(x, y, 8, scale=False)
    assert model.n_effective == 8
    assert_close(model.coef, textbook.fit(x, y, 8, scale=False).coef, 1e-8)


def test_a_row_of_fill_values_gives_what_fit_gives():
    x = np.where(np.arange(120)[:, None] == 7, -99999999, X)
    model = fit_in_batches(x, Y, 6)
    assert model.n_effective == 6
    assert_close(model.predict(x), jaxpls.fit(x, Y, 6).predict(x), 1e-6)


def test_a_constant_target_gives_its_mean():
    model = fit_in_batches(X, np.full((120, 2), 0.7), 3)
    assert model.n_effective == 0
    assert_close(model.predict(X), np.full((120, 2), 0.7), 1e-15)


def test_options_can_be_traced_in_x64_mode_only():
    moments, powers = jaxpls.Moments.from_data(X, Y), np.array([0, 0.5, -1])
    sweep = jax.vmap(lambda power: jaxpls.fit_moments(moments, 3, scale=power).coef)
    with jax.enable_x64(True):
        coefs = np.asarray(sweep(powers))
    assert_close(coefs[:2], [textbook.fit(X, Y, 3, scale=power).coef for power in powers[:2]])
    assert np.isnan(coefs[2]).all()
    with pytest.raises(TypeError, match="enable x64"):
        sweep(powers)


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (2, {"sample_weight": WEIGHT}, "belongs with its rows"),
        (2, {"missing": "skip"}, "moments do not keep"),
        (2, {"scaled": True}, "Unknown keyword"),
        (-1, {}, "at least 0"),
    ],
)
def test_bad_arguments_are_refused_before_the_stream_is_spent(count, options, message):
    batches = jaxpls.row_batches(X, Y)
    with pytest.raises((TypeError, ValueError), match=message):
        jaxpls.fit_batches(batches, count, **options)
    assert len(list(batches)) == 1


@pytest.mark.parametrize(
    ("x", "count", "message"),
    [(X, 9, "at most 8"), (X[:1], 1, "2 or more")],
)
def test_data_that_cannot_give_the_model_is_refused(x, count, message):
    with pytest.raises(ValueError, match=message):
        fit_in_batches(x, Y[: len(x)], count)


def test_a_float32_stream_ends_at_its_rank():
    X, Y = (block.astype(np.float32) for block in latent_data(300, 4))
    X[:, 3] = 0.3 * X[:, 0] - 1.7 * X[:, 1]
    model = jaxpls.fit_batches([(X, Y)], 4)
    assert model.n_effective == 3
    assert_close(model.coef, jaxpls.fit(X, Y, 4).coef, 1e-4)


def test_a_column_that_the_first_batch_lacks_is_refused():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    with pytest.raises(ValueError, match="batch 1 has the column 'h'"):
        jaxpls.fit_batches([(frame.iloc[:60, :7], Y[:60]), (frame[60:], Y[60:])], 2)
