"""One wide fold among many narrow ones: the results of padding, without its memory."""

import tracemalloc

import jax
import numpy as np
import pytest
from helpers import assert_close, latent_data, pairs_from_labels, to_numpy

import jaxpls
from jaxpls._inputs import checks
from jaxpls._resampling import bands

SIZES = [1] * 10 + [60] + [1] * 15 + [3, 7, 2]
GROUPS = np.random.default_rng(0).permutation(np.arange(len(SIZES)).repeat(SIZES))
X, Y = latent_data(n=len(GROUPS))
HOLES = np.where(np.random.default_rng(1).random(X.shape) < 0.05, np.nan, X)
LABELS = np.digitize(Y[:, 0], np.quantile(Y[:, 0], [0.3, 0.7]))
CURVES = "press", "q2", "standard_error", "fold_rmse", "loss", "loss_standard_error", "predictions"


@pytest.fixture
def both_ways(monkeypatch):
    def run(analysis):
        padded = analysis()
        monkeypatch.setattr(bands, "_FREE_CELLS", 0)
        return analysis(), padded

    return run


def assert_same_results(banded, padded, members=CURVES):
    assert banded.slots.numbers.shape == (len(GROUPS), 1)
    assert padded.slots.numbers.shape == (len(SIZES), 60)
    for member in members:
        assert_close(getattr(banded, member), getattr(padded, member))
    np.testing.assert_array_equal(banded.held, padded.held)
    np.testing.assert_array_equal(banded.is_held, padded.is_held)
    is_held = padded.is_held[:, None, :, None]
    assert_close(banded.fold_predictions * is_held, padded.fold_predictions * is_held)


@pytest.mark.parametrize(
    ("x", "arguments", "more"),
    [
        (X, {"with_r2x": True, "sample_weight": np.arange(len(X)) % 3 + 0.5}, ["r2x"]),
        (X, {"cv": pairs_from_labels(GROUPS), "rule": "randomization"}, []),
        (X, {"method": jaxpls.Canonical()}, ["score_correlation"]),
        (X, {"max_components": 0}, []),
        (HOLES, {"missing": "skip"}, []),
    ],
)
def test_bands_give_what_padding_gives(both_ways, x, arguments, more):
    arguments = {"cv": "loo", "groups": GROUPS, "max_components": 2} | arguments
    banded, padded = both_ways(lambda: jaxpls.select_n_components(x, Y, **arguments))
    assert_same_results(banded.cv, padded.cv, [*CURVES, *more])
    assert banded.n_components == padded.n_components
    assert repr(banded) == repr(padded)


def test_classifiers_too(both_ways):
    banded, padded = both_ways(lambda: jaxpls.select_classifier(X, LABELS, 3, cv=GROUPS))
    assert_same_results(banded.cv, padded.cv, [*CURVES, "confusion", "class_error", "auc"])
    is_held = padded.cv.is_held[:, None]
    np.testing.assert_array_equal(banded.cv.fold_classes, padded.cv.fold_classes * is_held)
    assert_close(banded.model.predict_proba(X), padded.model.predict_proba(X))


def test_nested_cross_validation_gets_the_folds_in_their_order(both_ways):
    def nested():
        return jaxpls.nested_cross_validate(X, Y, 2, cv=GROUPS, inner_cv=2, inner_repeats=1)

    banded, padded = both_ways(nested)
    np.testing.assert_array_equal(banded.cv.held, padded.cv.held)
    assert_close(banded.press, padded.press)


def test_permutations_the_jackknife_and_searches(both_ways):
    def figures():
        weights = {"cv": GROUPS, "sample_weight": GROUPS[-1] != GROUPS}
        test = jaxpls.permutation_test(X, Y, 2, 9, cv=GROUPS)
        best = jaxpls.tune(X, Y, {"scale": [False, True]}, 2, cv=GROUPS, outer_cv=None)
        return test.null, jaxpls.jackknife(X, Y, 2, **weights).coef.lower, best.loss

    for banded, padded in zip(*both_ways(figures), strict=True):
        assert_close(banded, padded)


def test_results_stack(both_ways):
    banded, _ = both_ways(lambda: jaxpls.cross_validate_classifier(X, LABELS, 2, cv=GROUPS))
    stack = jax.tree.map(lambda part: np.stack([part, part]), banded)
    for member in *CURVES, "held", "fold_predictions", "auc", "confusion":
        assert_close(getattr(stack, member)[1], getattr(banded, member))


@pytest.mark.slow
def test_bands_under_jit(both_ways):
    def members(X):
        result = jaxpls.cross_validate_classifier(X, LABELS, 2, cv=GROUPS)
        return [getattr(result, name) for name in (*CURVES, "held", "is_held", "auc")]

    expected, _ = both_ways(lambda: members(X))
    with jax.enable_x64(True):
        found = to_numpy(jax.jit(members)(X))
    for part, value in zip(found, expected, strict=True):
        assert_close(part * 1.0, value * 1.0)


def test_memory_is_linear_in_the_rows(monkeypatch):
    groups = np.arange(50_000).clip(min=39_999)  # Padded, their predictions would take 10 GB.
    x, y = latent_data(n=len(groups), p=2, q=1)
    tracemalloc.start()
    choice = jaxpls.select_n_components(x, y, cv="loo", groups=groups, backend="numpy")
    predictions, peak = choice.cv.predictions, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert_close(predictions[2, :40_000], jaxpls.fit(x[40_000:], y[40_000:], 2).predict(x[:40_000]))

    monkeypatch.setattr(checks, "host_bytes", lambda: 2e9)
    with pytest.raises(MemoryError, match="Padding 10001 folds to 40000 rows"):
        _ = choice.cv.fold_predictions
    with pytest.raises(MemoryError, match="10001 folds of such different sizes"):
        jaxpls.tune(x, y, {"scale": [False, True]}, cv="loo", groups=groups)
