"""`calibrate` and its monitor."""

import pickle

import jax
import numpy as np
import pandas as pd
import pytest
import textbook
from helpers import assert_close, latent_data, process_improve_file, quick_jit, shuffled_pairs
from scipy import stats

import jaxpls
from jaxpls._results.limits import empirical_limit

X, Y = latent_data()


def refit_statistics(X, Y, count, pairs, **options):
    """T2, SPE and leverage-corrected absolute errors of every held-out row, by plain refits."""
    found = []
    for train, test in pairs:
        model = jaxpls.fit(X[train], Y[train], count, **options)
        inflation = np.sqrt(1 + 1 / len(train) + model.leverage(X[test]))
        errors = np.abs(Y[test] - model.predict(X[test])) / inflation[:, None]
        found.append(np.column_stack([model.t2(X[test]), model.spe(X[test]), errors]))
    return np.concatenate(found)


def limits_of(monitor):
    return np.array([monitor.t2_limit, monitor.spe_limit, *monitor.half_width])


@pytest.mark.parametrize("route", ["private", "fold covariance"], indirect=True)
def test_limits_are_order_statistics_of_refits(route):
    monitor = jaxpls.calibrate(X, Y, 3, 28 / 31, cv=5)
    expected = np.sort(refit_statistics(X, Y, 3, shuffled_pairs(30)), axis=0)[27]
    assert_close(limits_of(monitor) / expected, np.ones(4), 1e-9)


def test_limits_with_holes_count_only_observed_targets():
    x, y = X.copy(), Y.copy()
    x[3, 2] = x[11, 0] = y[7, 1] = np.nan
    found = np.sort(refit_statistics(x, y, 1, shuffled_pairs(30), missing="skip"), axis=0)
    monitor = jaxpls.calibrate(x, y, 1, 28 / 31, cv=5, missing="skip")
    expected = [
        *found[27, :3],
        np.interp(28 / 31 * 30, np.arange(1, 30), found[:29, 3] ** 2) ** 0.5,
    ]
    assert_close(limits_of(monitor) / expected, np.ones(4), 1e-7)
    assert np.flatnonzero(monitor.check(x).spe > monitor.model.spe(x)).tolist() == [3, 11]


@pytest.mark.parametrize(("n", "p"), [(120, 8), (40, 200)], ids=["tall", "wide"])
def test_limits_hold_on_new_rows(n, p):
    rates = []
    for seed in range(40):
        x, y = latent_data(n + 500, p, 2, seed)
        monitor = jaxpls.calibrate(x[:n], y[:n], 4)
        (lower, upper), check = monitor.predict_interval(x[n:]), monitor.check(x[n:])
        missed = (y[n:] < lower) | (y[n:] > upper)
        rates.append([check.t2_flagged.mean(), check.spe_flagged.mean(), *missed.mean(axis=0)])
    np.testing.assert_allclose(np.mean(rates, axis=0), 0.05, atol=0.02)


@pytest.mark.parametrize("has_hole", [False, True])
def test_held_out_r2x_equals_refits(has_hole):
    x, press = X.copy(), np.zeros(3)
    x[3, 2] = np.nan if has_hole else 0
    for train, test in shuffled_pairs(30):
        model = jaxpls.fit(x[train], Y[train], 2, missing="skip")
        squares = [model.truncate(count).spe_contributions(x[test]) for count in range(3)]
        press += np.sum(squares, axis=(1, 2), where=~np.isnan(x[test]))
    result = jaxpls.cross_validate(x, Y, 2, with_r2x=True, missing="skip")
    assert_close(result.r2x, 1 - press / press[0], 1e-8)


def test_limit_grows_past_the_largest_row():
    values = np.random.default_rng(0).chisquare(3, (30, 2000))
    limits = [
        empirical_limit(values, np.ones_like(values), np.full(2000, 30.0), np.array(level))
        for level in (0.9, 30 / 31, 0.99, 0.999)
    ]
    assert (np.diff(limits, axis=0) > 0).all()
    assert_close(limits[1], values.max(axis=0))
    assert 0.005 < stats.chi2.sf(limits[2], 3).mean() < 0.02


def test_textbook_limits():
    monitor = jaxpls.calibrate(X, Y, 3, limits="textbook")
    model, reference = monitor.model, textbook.fit(X, Y, 3)
    assert_close(monitor.t2_limit, 3 * 899 / (30 * 27) * stats.f.ppf(0.95, 3, 27))
    mean, variance = model.spe(X).mean(), model.spe(X).var(ddof=1)
    expected = variance / (2 * mean) * stats.chi2.ppf(0.95, 2 * mean**2 / variance)
    assert_close(monitor.spe_limit, expected)

    design = np.column_stack([np.ones(30), reference.x_scores])
    hat = design @ np.linalg.pinv(design)
    sd = np.sqrt(((Y - hat @ Y) ** 2).sum(axis=0) / 26)
    margin = stats.t.ppf(0.975, 26) * np.outer(np.sqrt(1 + hat.diagonal()), sd)
    assert_close(monitor.predict_interval(X), (hat @ Y - margin, hat @ Y + margin))


def test_flags_the_ldpe_fault_and_points_at_its_variables():
    table = pd.read_csv(process_improve_file("LDPE/LDPE.csv"), index_col=0)
    x, y = table.iloc[:, :14], table.iloc[:, 14:]
    monitor = jaxpls.calibrate(x[:50], y[:50], 3)
    check = monitor.check(x)
    assert np.flatnonzero(check.spe_flagged).tolist() == [52, 53]
    assert (np.diff(check.spe[50:]) > 0).all()
    # Impurities in the second zone move its hot spot along the reactor.
    blame = monitor.model.spe_contributions(x.iloc[-1])
    assert x.columns[blame.argmax()] == "z2"
    assert "53" in repr(check)


def test_zero_weights_drop_rows():
    weight, labels = (np.arange(30) >= 4) * 7.0, np.arange(30) % 5
    weighted = jaxpls.calibrate(X, Y, 3, 0.9, cv=labels, sample_weight=weight)
    dropped = jaxpls.calibrate(X[4:], Y[4:], 3, 0.9, cv=labels[4:])
    assert_close(limits_of(weighted), limits_of(dropped))


def test_rounding_raises_no_alarm_when_x_is_used_up():
    x = X[:, [0, 1, 2, 0, 1, 2, 0, 1]]
    assert not jaxpls.calibrate(x[:25], Y[:25], 3, cv=5).check(x).spe_flagged.any()


def test_no_components_gives_an_interval_about_the_mean():
    monitor = jaxpls.calibrate(X, Y, 0, cv=5)
    lower, upper = monitor.predict_interval(X[0])
    assert_close((lower + upper) / 2, Y.mean(axis=0))
    assert not monitor.check(X).t2_flagged.any()


def test_is_a_pytree_that_traces():
    monitor = jaxpls.calibrate(X, Y, 3, cv=5)
    assert all(isinstance(leaf, np.ndarray | np.generic) for leaf in jax.tree.leaves(monitor))
    assert_close(
        pickle.loads(pickle.dumps(monitor)).predict_interval(X), monitor.predict_interval(X)
    )

    def run(x, level):
        traced = jaxpls.calibrate(x, Y, 3, level, cv=5)
        return traced.predict_interval(x), traced.check(x).flagged

    with jax.enable_x64(True):
        run = quick_jit(run)
        interval, flagged = jax.tree.map(np.asarray, run(X, 0.95))
        bad_interval, bad_flagged = jax.tree.map(np.asarray, run(X, 95.0))
    assert_close(interval, monitor.predict_interval(X))
    np.testing.assert_array_equal(flagged, monitor.check(X).flagged)
    assert np.isnan(bad_interval).all() and bad_flagged.all()


def test_prints_names_as_typed():
    monitor = jaxpls.calibrate(X, pd.DataFrame(Y, columns=["<b>", "$"]), 3, cv=5)
    assert "<b> +/-" in repr(monitor) and "95%" in repr(monitor)
    assert "&lt;b&gt;" in monitor._repr_html_()
    assert "1 of 1 row" in repr(monitor.check(X[0] + 100))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"confidence": 95}, ValueError, "between 0 and 1"),
        ({"confidence": [0.9]}, TypeError, "one number"),
        ({"limits": "exact"}, ValueError, "held_out"),
        ({"limits": "textbook", "sample_weight": np.arange(30) < 4}, ValueError, "no residuals"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        jaxpls.calibrate(X, Y, 3, **arguments)
