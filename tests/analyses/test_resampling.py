"""`bootstrap` and `jackknife`, against loops over refits."""

from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
import textbook
from helpers import assert_close, latent_data, quick_jit
from scipy import stats

import jaxpls
from jaxpls._resampling import draws
from jaxpls._results.alignment import matching

X, Y = latent_data()
EVERY_ROW = np.ones(30, bool)


def jackknife_error(values):
    return np.sqrt((len(values) - 1) * np.var(values, axis=0))


def counts_for(n_draws, units=None, active=EVERY_ROW):
    generator = draws.as_generator(np.random.RandomState(0))
    return draws.bootstrap_counts(
        np.arange(30) if units is None else units, active, n_draws, generator
    )


def test_jackknife_equals_refits():
    result = jaxpls.jackknife(X, Y, 2)
    refits = [jaxpls.fit(np.delete(X, i, 0), np.delete(Y, i, 0), 2) for i in range(30)]
    for name in "coef", "intercept", "vip":
        expected = jackknife_error([getattr(refit, name) for refit in refits])
        assert_close(getattr(result, name).standard_error, expected)
    scaled = [m.coef * m.x_scale[:, None] / m.y_scale for m in refits]
    assert_close(result.scaled_coef.standard_error, jackknife_error(scaled))

    signs = [np.sign((m.x_weights * result.model.x_weights).sum(axis=0)) for m in refits]
    for name in "x_weights", "x_loadings", "y_weights", "y_loadings":
        aligned = [getattr(m, name) * sign for m, sign in zip(refits, signs, strict=True)]
        assert_close(getattr(result, name).standard_error, jackknife_error(aligned))
    margin = stats.t.ppf(0.975, 29) * result.coef.standard_error
    assert_close(result.coef.upper, result.model.coef + margin)


def test_jackknife_skips_folds_without_weight():
    labels = np.arange(30) % 6
    weighted = jaxpls.jackknife(X, Y, 2, cv=labels, sample_weight=labels > 0)
    dropped = jaxpls.jackknife(X[labels > 0], Y[labels > 0], 2, groups=labels[labels > 0])
    assert weighted.n_resamples == dropped.n_resamples == 5
    assert_close(weighted.coef.lower, dropped.coef.lower)


@pytest.mark.parametrize("route", ["data", "fold covariance"], indirect=True)
def test_bootstrap_equals_refits_on_repeated_rows(route):
    result = jaxpls.bootstrap(X, Y, 2, 12)
    samples = [np.repeat(np.arange(30), counts) for counts in counts_for(12)]
    expected = np.array([textbook.fit(X[rows], Y[rows], 2).coef for rows in samples])
    assert_close(result.coef.draws, expected)
    assert_close(result.coef.standard_error, expected.std(axis=0, ddof=1))
    low, median, high = np.quantile(expected, [0.025, 0.5, 0.975], 0)
    widening = stats.t.ppf(0.975, 29) / stats.norm.ppf(0.975) * (30 / 29) ** 0.5
    assert_close(result.coef.lower, median - widening * (median - low))
    assert_close(result.coef.upper, median + widening * (high - median))


@pytest.mark.parametrize("function", [jaxpls.jackknife, partial(jaxpls.bootstrap, n_resamples=50)])
def test_bounds_lie_in_the_range_of_their_member(function):
    noise = np.random.default_rng(0).normal(size=(10, 5))
    result = function(noise[:, :3], noise[:, 3:], 2, method=jaxpls.Canonical())
    assert result.vip.lower.min() >= 0 and result.vip.upper.max() <= 3**0.5
    for weights in result.x_weights, result.y_weights:
        assert weights.lower.min() == -1 and weights.upper.max() == 1


def test_directions_reach_further_on_the_side_of_their_bias():
    result = jaxpls.jackknife(X, Y[:, 0], 1).x_loadings
    refits = [jaxpls.fit(np.delete(X, i, 0), np.delete(Y[:, 0], i), 1) for i in range(30)]
    aligned = [m.x_loadings * np.sign(m.x_loadings.T @ result.estimate) for m in refits]
    bias = 29 * (np.mean(aligned, axis=0) - result.estimate)
    margin = stats.t.ppf(0.975, 29) * result.standard_error
    assert_close(result.lower, result.estimate - margin + 3 * bias.clip(max=0))
    assert_close(result.upper, result.estimate + margin + 3 * bias.clip(min=0))


@pytest.mark.parametrize("function", [jaxpls.jackknife, partial(jaxpls.bootstrap, n_resamples=20)])
@pytest.mark.parametrize("balanced", [False, True])
def test_class_labels(function, balanced):
    codes = np.digitize(Y[:, 0], np.quantile(Y[:, 0], [0.2, 0.6]))
    result = function(X, np.array(["0", "10", "5mg"])[codes], 2, balanced=balanced)
    weight = 1 / np.bincount(codes)[codes] if balanced else None
    assert_close(
        result.coef.lower, function(X, np.eye(3)[codes], 2, sample_weight=weight).coef.lower
    )
    assert result.to_frame()["target"].tolist()[:3] == ["0", "10", "5mg"]


def test_every_draw_has_two_classes():
    labels = np.where(np.arange(30) < 2, "rare", "common")
    assert jaxpls.bootstrap(X, labels, 1, 50).coef.draws.any(axis=1).all()


def test_bootstrap_in_chunks(monkeypatch):
    monkeypatch.setattr(draws, "_MOST_NUMBERS", 0)
    result = jaxpls.bootstrap(X, Y, 2, 32)
    assert len(np.unique(result.coef.draws[:, 0, 0])) == 32
    assert_close(result.vip.standard_error, result.vip.draws.std(axis=0, ddof=1))


def test_draws_keep_groups_whole_and_can_be_fitted():
    units, active = np.arange(30) // 3, np.arange(30) >= 3
    counts = counts_for(200, units, active)[:, 3:].reshape(200, 9, 3)
    assert (np.ptp(counts, axis=2) == 0).all() and (counts[..., 0].sum(axis=1) == 9).all()
    assert ((counts_for(200, active=np.arange(30) < 3)[:, :3] > 0).sum(axis=1) >= 2).all()


def test_matching_undoes_swaps_and_flips():
    reference = np.linalg.qr(X[:, :4])[0].astype(np.float32)
    shuffled = reference[:, [2, 0, 3, 1]] * np.float32([1, -1, -1, 0])
    for match in matching, quick_jit(matching):
        assert_close(
            shuffled @ np.asarray(match(shuffled.T, reference.T)).T, reference * [1, 0, 1, 1]
        )


@pytest.mark.parametrize(
    "options", [{"method": jaxpls.OPLS()}, {"missing": "skip"}], ids=["OPLS", "holes"]
)
def test_other_methods_and_holes(options):
    x, y, labels = X.copy(), Y[:, 0], np.arange(30) % 5
    x[3, 2] = np.nan if "missing" in options else 0
    result = jaxpls.jackknife(x, y, 2, cv=labels, **options)
    refits = [jaxpls.fit(x[labels != k], y[labels != k], 2, **options) for k in range(5)]
    assert_close(result.coef.standard_error, jackknife_error([m.coef for m in refits]))
    signs = [np.sign((m.x_weights * result.model.x_weights).sum(axis=0)) for m in refits]
    aligned = [m.x_loadings * sign for m, sign in zip(refits, signs, strict=True)]
    assert_close(result.x_loadings.standard_error, jackknife_error(aligned))


def test_traces():
    expected = jaxpls.bootstrap(X, Y, 2, 12)
    with jax.enable_x64(True):
        traced = jax.tree.map(np.asarray, quick_jit(lambda x: jaxpls.bootstrap(x, Y, 2, 12))(X))
    assert_close(traced.coef.lower, expected.coef.lower)
    assert_close(traced.x_weights.standard_error, expected.x_weights.standard_error)


def test_tables():
    names = ["<a>", *"bcdefgh"]
    result = jaxpls.jackknife(pd.DataFrame(X, columns=names), Y, 2)
    assert "<a>" in repr(result) and "&lt;a&gt;" in result._repr_html_()
    assert "7, 1" in repr(result.coef)
    assert_close(result.vip.to_frame()["lower"], result.vip.lower)
    frame = result.to_frame("x_loadings")
    assert frame.loc["b", "component"].tolist() == [1, 2]
    assert_close(frame.loc["b", "upper"], result.x_loadings.upper[1])


@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [
        (jaxpls.bootstrap, {"n_resamples": 1}, ValueError, "n_resamples must be at least 2"),
        (jaxpls.bootstrap, {"n_resamples": 10**13}, MemoryError, "Lower n_resamples"),
        (jaxpls.bootstrap, {"groups": np.zeros(30)}, ValueError, "one group"),
        (jaxpls.bootstrap, {"confidence": 95}, ValueError, "between 0 and 1"),
        (jaxpls.jackknife, {"cv": [(range(9), range(9, 30))]}, ValueError, "exactly once"),
    ],
)
def test_errors(function, arguments, error, message):
    with pytest.raises(error, match=message):
        function(X, Y, 2, **arguments)
