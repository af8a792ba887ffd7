"""`nested_cross_validate`, against a loop over `select_n_components`."""

import jax
import numpy as np
import pytest
from helpers import (
    assert_close,
    latent_data,
    pairs_from_labels,
    quick_jit,
    shifting_classes,
    shuffled_pairs,
)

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
    assert_close(result.to_frame()["q2"], result.q2)
    assert not hasattr(result, "balanced_error")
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


def test_inner_folds_keep_replicates_whole_that_fold_labels_hold():
    samples, rng = np.arange(40) // 4, np.random.default_rng(0)
    x = rng.normal(size=(10, 20))[samples] + 0.01 * rng.normal(size=(40, 20))
    y = rng.normal(size=10)[samples]
    by_labels = jaxpls.nested_cross_validate(x, y, 4, cv=samples, inner_repeats=2)
    by_groups = jaxpls.nested_cross_validate(x, y, 4, cv="loo", groups=samples, inner_repeats=2)
    assert by_labels.n_components.tolist() == by_groups.n_components.tolist()
    assert np.median(by_labels.n_components) == 0
    three_labels = jaxpls.nested_cross_validate(x[:12], y[:12], 1, cv=samples[:12])
    assert three_labels.n_components.shape == (3,)


def test_classes_equal_a_loop():
    labels = np.array(["0", "10", "5mg"])[np.digitize(Y[:, 0], np.quantile(Y[:, 0], [0.3, 0.6]))]
    pairs, given, counts = shuffled_pairs(30), labels.copy(), []
    for train, test in pairs:
        choice = jaxpls.select_classifier(X[train], labels[train], 4, n_repeats=1, rule="min")
        given[test] = choice.model.predict(X[test])
        counts.append(choice.n_components)
    result = jaxpls.nested_cross_validate(X, labels, 4, cv=pairs, inner_repeats=1, rule="min")
    errors = [np.mean(given[labels == label] != label) for label in result.cv.classes]
    assert result.n_components.tolist() == counts
    assert_close(result.to_frame()["class_error"], errors)
    assert_close((result.balanced_error, result.error), (np.mean(errors), np.mean(given != labels)))
    assert_close(result.confusion.trace(), np.sum(given == labels))
    assert f"Balanced error {np.mean(errors):.3f}" in repr(result)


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


def test_each_outer_fold_balances_its_own_training_rows():
    x, labels, train, test = shifting_classes(seed=1)
    nested = jaxpls.nested_cross_validate(x, labels, 3, cv=[(train, test)], balanced=True)
    alone = jaxpls.select_classifier(x[train], labels[train], 3, balanced=True)
    assert nested.n_components == alone.n_components > 0
    assert_close(nested.predictions[test], alone.model.model.predict(x[test]))
