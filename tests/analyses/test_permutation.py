"""`permutation_test`, against loops over cross-validation."""

import jax
import numpy as np
import pandas as pd
import pytest
import textbook
from helpers import assert_close, latent_data, quick_jit, shuffled_pairs
from scipy import stats

import jaxpls
from jaxpls._engine import costs, executors, run
from jaxpls._resampling import draws
from jaxpls._routes.axes import AxesRoute

X, Y = latent_data()
ORDERS = np.random.default_rng(0).permuted(np.tile(np.arange(30), (5, 1)), axis=1)
EVERY_ORDER = [np.arange(30), *ORDERS]
LABELS = np.array(["low", "mid", "high"])[np.digitize(Y[:, 0], np.quantile(Y[:, 0], [0.2, 0.6]))]
PAIRS = shuffled_pairs(30)


def values_of(test):
    return np.concatenate([test.observed[None], test.null])


@pytest.fixture
def retries(monkeypatch):
    """The routes that are tried after the principal axes, which are made to look free."""
    routes, follow, on_axes = [], executors._fit_with_fallbacks, costs.on_axes

    def record(job, plan, *arguments):
        if job.crossed_with is not None and not isinstance(plan[0], AxesRoute):
            routes.append(plan[0])
        return follow(job, plan, *arguments)

    monkeypatch.setattr(executors, "_fit_with_fallbacks", record)
    monkeypatch.setattr(costs, "on_axes", lambda *a: on_axes(*a)._replace(once=-1))
    monkeypatch.setattr(run, "plan_routes", run.plan_routes.__wrapped__)
    return routes


@pytest.mark.parametrize("p", [8, 100], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": False, "center": False},
        {"sample_weight": np.arange(30) % 4, "scale_y": False},
    ],
    ids=["default", "raw", "weighted"],
)
def test_q2_equals_refits_without_a_fallback(p, options, retries):
    x, y = latent_data(30, p)
    weight = options.get("sample_weight", np.ones(30))
    expected = []
    for order in EVERY_ORDER:
        press = textbook.refit_press(x, y[order], 3, PAIRS, **options)[3]
        tss = 30 * np.cov(y[order].T, aweights=weight, ddof=0).diagonal() * np.mean(weight > 0)
        expected.append(1 - (press.sum() / tss.sum() if options else np.mean(press / tss)))
    test = jaxpls.permutation_test(x, y, 3, permutations=ORDERS, **options)
    assert_close(values_of(test), expected)
    assert test.p_value == (1 + np.sum(expected[1:] >= expected[0])) / 6
    assert not retries


def test_gives_way_to_the_data_when_ill_conditioned(retries):
    left, _, right = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    x = left * 1e-3 ** np.arange(8) @ right
    test = jaxpls.permutation_test(x, Y, 3, permutations=ORDERS, scale=False)
    expected = [jaxpls.cross_validate(x, Y[o], 3, scale=False).q2_total[3] for o in EVERY_ORDER]
    assert_close(values_of(test), expected, 1e-8)
    assert retries and not any(isinstance(route, AxesRoute) for route in retries)


@pytest.mark.parametrize(
    "options", [{"method": jaxpls.SIMPLS()}, {"method": jaxpls.Sparse(3)}, {"missing": "skip"}]
)
def test_other_methods_and_holes(options):
    x, y = X.copy(), Y.copy()
    if "missing" in options:
        x[3, 2] = y[7, 1] = np.nan
        y = y[:, 1]
    test = jaxpls.permutation_test(x, y, 2, permutations=ORDERS, **options)
    expected = [
        jaxpls.cross_validate(x, y[o], 2, **options).q2_scaled_total[-1] for o in EVERY_ORDER
    ]
    assert_close(values_of(test), expected, 1e-8)


@pytest.mark.parametrize("method", [jaxpls.SVD(), jaxpls.CCA()], ids=["SVD", "CCA"])
def test_singular_values(method):
    x, y = stats.zscore(X, ddof=1), stats.zscore(Y, ddof=1)
    if isinstance(method, jaxpls.CCA):
        x, y = (np.linalg.qr(block)[0] * 29**0.5 for block in (x, y))
    left, values, right = np.linalg.svd(x.T @ y / 29, full_matrices=False)
    x_rest, y_rest = x - np.outer(x @ left[:, 0], left[:, 0]), y - np.outer(y @ right[0], right[0])
    blocks = (x, y), (x_rest, y_rest)
    expected = np.array(
        [[np.linalg.norm(a.T @ b[o] / 29, 2) for a, b in blocks] for o in EVERY_ORDER]
    )
    assert_close(expected[0], values)
    test = jaxpls.permutation_test(X, Y, 2, permutations=ORDERS, method=method)
    assert_close(values_of(test), expected)
    assert_close(test.p_value, (expected >= expected[0]).mean(axis=0))
    assert "component" in repr(test) and test.null_r2 is None
    assert_close(test.to_frame()["component 2"], expected[:, 1])


@pytest.mark.parametrize("method", [jaxpls.Canonical(), jaxpls.CCA()], ids=["Canonical", "CCA"])
def test_a_component_that_y_cannot_support_is_not_found(method):
    test = jaxpls.permutation_test(X, Y[:, [0, 0]] * [1, 3], 2, 19, method=method)
    assert test.observed[1] == 0 and test.p_value.tolist() == [0.05, 1]


def test_later_components_with_holes_and_weights():
    x, weight = X.copy(), np.arange(30) % 3
    x[4, 2], x[0] = np.nan, 1e36
    options = {"method": jaxpls.Canonical(), "missing": "skip"}
    test = jaxpls.permutation_test(x, Y, 2, 19, sample_weight=weight, **options)
    kept = weight > 0
    alone = jaxpls.permutation_test(x[kept], Y[kept], 2, 19, sample_weight=weight[kept], **options)
    assert_close(values_of(test), values_of(alone), 1e-8)


def test_r2_and_correlation_of_each_order():
    y = Y[:, 0]
    frame = jaxpls.permutation_test(X, y, 2, permutations=ORDERS).to_frame()
    residuals = [y[o] - jaxpls.fit(X, y[o], 2).predict(X) for o in EVERY_ORDER]
    assert_close(frame["r2"], 1 - np.var(residuals, axis=1) / y.var())
    assert_close(frame["correlation"], np.corrcoef(y[EVERY_ORDER])[0])
    without = jaxpls.permutation_test(X, y, 2, permutations=ORDERS, with_r2=False).to_frame()
    assert without.equals(frame[["q2"]])


@pytest.mark.parametrize("names", [["0", "5", "10"], ["0mg", "5mg", "10mg"], None])
def test_labels_that_look_like_numbers_are_classes(names):
    codes = np.unique(LABELS, return_inverse=True)[1]
    labels = pd.Series(codes, dtype="category") if names is None else np.array(names)[codes]
    test = jaxpls.permutation_test(X, labels, 2, 19)
    assert test.statistic == "class_error"
    assert_close(test.null, jaxpls.permutation_test(X, LABELS, 2, 19).null)
    q2 = jaxpls.permutation_test(X, labels, 2, 19, statistic="q2")
    assert_close(values_of(q2), values_of(jaxpls.permutation_test(X, np.eye(3)[codes], 2, 19)))


@pytest.mark.parametrize(
    ("statistic", "member", "balanced"),
    [(None, "error", False), ("balanced_error", "balanced_error", True)],
)
def test_class_error(statistic, member, balanced):
    shared = {"cv": PAIRS, "balanced": balanced}
    test = jaxpls.permutation_test(
        X, pd.Series(LABELS), 2, permutations=ORDERS, statistic=statistic, **shared
    )
    results = [jaxpls.cross_validate_classifier(X, LABELS[o], 2, **shared) for o in EVERY_ORDER]
    assert_close(values_of(test), [getattr(result, member)[2] for result in results])
    assert test.p_value == 1 / 6


def test_p_values_are_uniform_on_noise():
    generator = np.random.default_rng(0)
    p_values = [
        jaxpls.permutation_test(X, generator.normal(size=(30, 2)), 2, 99, random_state=seed).p_value
        for seed in range(200)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.05


def test_seeded():
    first, again, other = (jaxpls.permutation_test(X, Y, 2, 99, random_state=s) for s in (1, 1, 2))
    assert isinstance(first.p_value, np.ndarray) and first.p_value == 0.01
    np.testing.assert_array_equal(first.null, again.null)
    assert not np.allclose(first.null, other.null)


def test_chunks_change_nothing(monkeypatch):
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(30), (198, 1)), axis=1)
    monkeypatch.setattr(draws, "_MOST_NUMBERS", 30 * 99)
    halves = [jaxpls.permutation_test(X, Y, 2, permutations=h).null for h in np.split(orders, 2)]
    assert_close(jaxpls.permutation_test(X, Y, 2, permutations=orders).null, np.concatenate(halves))


def test_replicates_are_shuffled_together():
    groups = np.arange(30) // 3
    x, y = X[3 * groups] + 0.01 * X, Y[3 * groups]
    test = jaxpls.permutation_test(x, y, 2, 99, groups=groups)
    assert_close(test.observed, jaxpls.cross_validate(x, y, 2, groups=groups).q2_scaled_total[2])
    assert np.ptp(test.null) > 0.1


@pytest.mark.parametrize("sizes", [[3] * 12, range(1, 13)], ids=["equal", "all different"])
def test_small_differences_between_replicates_cost_no_power(sizes):
    groups, rng = np.arange(12).repeat(sizes), np.random.default_rng(0)
    level = ((-1) ** np.arange(12) + 0.2 * rng.normal(size=12))[groups]
    x = np.outer(level, rng.normal(size=8)) + 0.3 * rng.normal(size=(12, 8))[groups]
    labels, is_last = np.where(level > 0, "sick", "well"), np.arange(len(x)) == len(x) - 1
    mislabelled = np.where((level > 0) ^ is_last, "sick", "well")
    for y in level, level + 1e-6 * is_last, level + 0.02 * rng.normal(size=len(x)):
        assert jaxpls.permutation_test(x, y, 2, 99, groups=groups).p_value == 0.01
    for y in labels, mislabelled:
        assert jaxpls.permutation_test(x, y, 1, 99, groups=groups).p_value <= 0.05


def test_two_batches_are_not_taken_for_a_relation():
    groups, noise = np.arange(30) // 15, 0.1 * np.random.default_rng(0).normal(size=(30, 10))
    x, y = groups[:, None] + noise[:, :8], groups[:, None] + noise[:, 8:]
    assert jaxpls.permutation_test(x, y, 1, 99, groups=groups, method=jaxpls.SVD()).p_value > 0.05


def test_fold_labels_of_replicates_are_shuffled_as_groups():
    groups = np.arange(30) // 3
    x, y = X[3 * groups] + 0.01 * X, Y[3 * groups]
    by_labels = jaxpls.permutation_test(x, y, 2, 19, cv=groups)
    assert_close(by_labels.null, jaxpls.permutation_test(x, y, 2, 19, cv="loo", groups=groups).null)


@pytest.mark.parametrize("statistic", ["q2", "balanced_error"])
def test_class_weights_move_with_their_labels(statistic):
    is_rare = LABELS == "low"
    weight = np.where(is_rare, 1 / is_rare.sum(), 1 / (~is_rare).sum())
    weighted, balanced = (
        jaxpls.permutation_test(X, is_rare, 2, 19, statistic=statistic, **how)
        for how in ({"sample_weight": weight}, {"balanced": True})
    )
    assert_close(values_of(weighted), values_of(balanced))


def test_orders_keep_groups_and_skip_rows_without_weight():
    units, active = np.array([2, 0, 1, 0, 2, 2, 1, 0, 0]), np.arange(9) != 3
    within = draws.orders_within(units, active, 500, np.random.default_rng(0))
    assert (units[within] == units).all() and (np.sort(within) == np.arange(9)).all()
    assert (within[:, 3] == 3).all() and len(np.unique(within, axis=0)) == 6 * 2 * 6
    exact, free = (
        draws.orders_traded(units, active, 2000, np.random.default_rng(0), across_sizes)
        for across_sizes in (False, True)
    )
    assert (np.sort(exact) == np.arange(9)).all() and len(np.unique(exact, axis=0)) == 2 * 72
    for orders in exact, free:
        donors = units[orders]
        assert (orders[:, 3] == 3).all() and (donors[:, :3] == donors[:, [5, 8, 6]]).all()
    assert len(np.unique(units[free], axis=0)) == 6


def test_traces():
    traced = quick_jit(lambda x, y: jaxpls.permutation_test(x, y, 2, permutations=ORDERS))
    with jax.enable_x64(True):
        test, spoilt = (
            jax.tree.map(np.asarray, traced(x, Y)) for x in (X, np.where(X > 5, np.nan, X))
        )
    assert_close(test.null, jaxpls.permutation_test(X, Y, 2, permutations=ORDERS).null)
    assert np.isnan(spoilt.p_value)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"n_permutations": 0}, ValueError, "n_permutations must be at least 1"),
        ({"n_permutations": 10**10}, ValueError, "can be at most"),
        ({"permutations": ORDERS.T}, ValueError, "rows of 30"),
        ({"permutations": ORDERS // 2}, ValueError, "Row 0 of permutations"),
        ({"permutations": 1.0 * ORDERS}, TypeError, "integers"),
        ({"statistic": "r2"}, ValueError, "one of 'q2'"),
        ({"statistic": "singular_values"}, ValueError, "symmetric"),
        ({"balanced": True}, ValueError, "one label for each row"),
        ({"Y": [f"{row},5" for row in range(30)]}, TypeError, "decimal comma"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        jaxpls.permutation_test(**{"X": X, "Y": Y, "n_components": 2} | arguments)


def test_a_constant_target_adds_nothing_to_the_correlation():
    with_constant = np.column_stack([Y[:, 0], np.full(len(Y), 7.1)])
    found, expected = (jaxpls.permutation_test(X, y, 2, 5) for y in (with_constant, Y[:, 0]))
    assert_close(found.correlation, expected.correlation)
