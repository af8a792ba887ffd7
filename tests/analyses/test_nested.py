"""`nested_cross_validate`, against a loop over `select_n_components`."""

import jax
import numpy as np
import pytest
from helpers import assert_close, latent_data, pairs_from_labels, quick_jit, shuffled_pairs

import jaxpls

X, Y = latent_data(noise=0.6)


def by_loop(x, pairs, per_row=(), **arguments):
    predictions, counts = np.full(Y.shape, np.nan), []
    for train, test in pairs:
        subsets = {name: values[train] for name, values in dict(per_row).items()}
        choice = jaxpls.select_n_components(
            x[train], Y[train], 4, n_repeats=1, **subsets, **arguments
        )
        predictions[test] = choice.model.predict(x[test])
        counts.append(choice.n_components)
    return predictions, counts


@pytest.mark.parametrize("rule", ["1se", "min"])
def test_equals_a_loop(rule):
    result = jaxpls.nested_cross_validate(X, Y, 4, inner_repeats=1, rule=rule)
    predictions, counts = by_loop(X, shuffled_pairs(30), rule=rule)
    assert result.n_components.tolist() == counts
    assert_close(result.predictions, predictions)
    assert_close(result.rmsecv, np.sqrt(np.mean((predictions - Y) ** 2, axis=0)))
    assert_close(result.q2, 1 - np.mean((predictions - Y) ** 2, axis=0) / Y.var(axis=0))
    assert f"{counts[0]} in {counts.count(counts[0])} fold" in repr(result)


def test_groups_weights_and_holes():
    x, labels = X.copy(), np.arange(30) // 6
    x[3, 2] = np.nan
    per_row = {"groups": np.arange(30) // 2, "sample_weight": 1 + np.arange(30) % 3}
    shared = {"rule": "min", "missing": "skip"}
    result = jaxpls.nested_cross_validate(x, Y, 4, cv=labels, inner_repeats=1, **per_row, **shared)
    predictions, counts = by_loop(x, pairs_from_labels(labels), per_row, **shared)
    assert result.n_components.tolist() == counts
    assert_close(result.predictions, predictions, 1e-8)


def test_traces():
    def run(x):
        return jaxpls.nested_cross_validate(x, Y, 4, cv=2, inner_repeats=1, rule="min").press

    with jax.enable_x64(True):
        traced = np.asarray(quick_jit(run)(X))
    assert_close(traced, run(X))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"rule": "best"}, ValueError, "rule must be one of"),
        ({"inner_cv": np.arange(30) % 3}, TypeError, "inner_cv must be"),
        ({"inner_cv": 25}, ValueError, "inner_cv does not suit outer fold 0.* at most 24"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        jaxpls.nested_cross_validate(X, Y, 4, **arguments)
