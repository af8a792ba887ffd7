"""Under a trace nothing can raise on a value, so a bad one gives NaN."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import latent_data, quick_jit

import jaxpls

X, Y = latent_data()
GOOD = {"X": X, "Y": Y, "scale": 1.0, "sample_weight": np.ones(30), "feature_weight": np.ones(8)}


def with_cell(name, position, value):
    array = GOOD[name].copy()
    array[position] = value
    return {name: array}


BAD = {
    "NaN in X": with_cell("X", (4, 2), np.nan),
    "infinity in X": with_cell("X", (0, 0), np.inf),
    "NaN in Y": with_cell("Y", (4, 1), np.nan),
    "infinity in Y": with_cell("Y", (29, 1), -np.inf),
    "negative row weight": with_cell("sample_weight", 3, -0.5),
    "NaN row weight": with_cell("sample_weight", 3, np.nan),
    "infinite row weight": with_cell("sample_weight", 3, np.inf),
    "all row weights zero": with_cell("sample_weight", slice(None), 0),
    "one row left": with_cell("sample_weight", slice(1, None), 0),
    "negative column weight": with_cell("feature_weight", 3, -1),
    "infinite column weight": with_cell("feature_weight", 3, np.inf),
    "negative power": {"scale": -1.0},
    "NaN power": {"scale": np.nan},
    "infinite power": {"scale": np.inf},
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "route", ["fold covariance"], indirect=True
)  # It falls back on the others.
def test_bad_values_spoil_every_number(route, float64):
    @quick_jit
    def results(X, Y, **options):
        model = jaxpls.fit(X, Y, 3, **options)
        result = jaxpls.cross_validate(X, Y, 3, **options)
        members = model.coef, model.intercept, model.vip, model.r2y[1:], model.t2(GOOD["X"])
        return *members, result.rmsecv, result.q2, result.q2_total, result.standard_error

    assert all(np.isfinite(values).all() for values in results(**GOOD))
    plausible = [
        (case, number)
        for case, arguments in BAD.items()
        for number, values in enumerate(results(**GOOD | arguments))
        if not np.isnan(values).all()
    ]
    assert plausible == []


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("method", ["predict", "transform", "t2", "spe"])
def test_a_bad_new_row_spoils_only_its_own_result(method, value):
    apply = quick_jit(getattr(jaxpls.PLSModel, method))
    result = np.asarray(apply(jaxpls.fit(X, Y, 3), with_cell("X", (4, 2), value)["X"]))
    assert np.isnan(result[4]).all()
    assert np.isfinite(np.delete(result, 4, axis=0)).all()


@pytest.mark.filterwarnings("error")
def test_a_count_out_of_range():
    model = jaxpls.fit(X, Y, 3)
    predictions = quick_jit(jax.vmap(lambda k: model.predict(X, k)))(jnp.array([-1, 3, 4]))
    assert np.isnan(predictions).all(axis=(1, 2)).tolist() == [True, False, True]


def test_concrete_bad_values_still_raise():
    spoilt = BAD["NaN in X"]["X"]
    with pytest.raises(ValueError, match="row 4, column 2"):
        quick_jit(lambda Y: jaxpls.fit(spoilt, Y, 3))(Y)
