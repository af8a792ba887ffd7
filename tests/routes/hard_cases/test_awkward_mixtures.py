"""Inputs that are each ordinary, and go wrong together."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, latent_data

import jaxpls

X, Y = latent_data()


def test_float32_q2_holds_on_many_rows_with_several_targets():
    features, noise = np.random.default_rng(0).standard_normal((2, 200_000, 2)).astype("f4")
    result = jaxpls.cross_validate(features, noise + features / 5, 1, n_repeats=10)
    assert abs(result.q2_total[0]) < 1e-4


def test_rows_without_a_target_are_left_out():
    is_unlabelled = X[:, 0] > np.median(X[:, 0])
    model = jaxpls.fit(X, np.where(is_unlabelled, np.nan, Y[:, 0]), 3, missing="skip")
    assert_close(model.coef, jaxpls.fit(X[~is_unlabelled], Y[~is_unlabelled, 0], 3).coef)


def test_a_target_that_a_fold_never_trains_on_is_named():
    labels, targets = np.arange(30) % 3, Y.copy()
    targets[labels != 1, 1] = np.nan
    with pytest.raises(ValueError, match=r"column 1 has 0 value.* fold 1"):
        jaxpls.cross_validate(X, targets, 2, cv=labels, missing="skip")


def test_a_fill_value_in_a_row_without_weight_changes_nothing():
    features, y, weight = X.astype("f4"), Y[:, 0].astype("f4"), np.arange(30) != 7
    found, expected = (
        jaxpls.cross_validate(features, targets, 3, sample_weight=weight)
        for targets in (np.where(weight, y, np.float32(1e37)), y)
    )
    assert_close(found.q2, expected.q2, 1e-5)


def test_a_series_is_matched_to_columns_that_are_named_by_numbers():
    frame = pd.DataFrame(X)
    model = jaxpls.fit(frame.iloc[:, ::-1], Y, 2)
    assert_close(model.predict(frame.iloc[0]), model.predict(frame)[0])


def test_host_x_keeps_float64_beside_a_jax_y():
    narrow = Y.astype("f4")
    model = jaxpls.fit(X + 1e8, jnp.asarray(narrow), 2)
    assert_close(model.coef, jaxpls.fit(X + 1e8, narrow, 2).coef)
