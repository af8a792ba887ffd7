"""A monitor on data that is not independent, complete, varying and clean."""

import itertools
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, latent_data, process_improve_file, quick_jit

import jaxpls
from jaxpls._results.limits import effective_size

X, Y = latent_data(40)
FRAME = pd.DataFrame(X, columns=list("abcdefgh"), index=[f"hour {k}" for k in range(40)])


def limits_of(monitor):
    return np.array([monitor.t2_limit, monitor.spe_limit, *monitor.half_width])


def miss_rates(monitor, x, y):
    (lower, upper), check = (
        monitor.predict_interval(x, missing="skip"),
        monitor.check(x, missing="skip"),
    )
    return check.t2_flagged.mean(), check.spe_flagged.mean(), ((y < lower) | (y > upper)).mean()


@pytest.mark.parametrize("argument", ["groups", "cv"])
def test_replicates_give_the_limits_of_one_row_a_sample(argument):
    samples = np.arange(20).repeat(6)
    replicated = jaxpls.calibrate(X[samples], Y[samples], 2, 0.99, **{argument: samples})
    single = jaxpls.calibrate(X[:20], Y[:20], 2, 0.99)
    # Variances divide by n - 1, which is 113 or 18 in a fold.
    assert_close((limits_of(replicated) / limits_of(single))[:2], [113 / 114 * 19 / 18] * 2)
    widths = [np.diff(m.predict_interval(X), axis=0).mean(axis=1) for m in (replicated, single)]
    assert_close(widths[0] / widths[1], np.ones((1, 2)), 0.05)


def test_effective_size_runs_from_the_units_to_the_rows():
    rng, units = np.random.default_rng(0), np.arange(50).repeat(8)
    values = np.column_stack([rng.chisquare(3, 50)[units], rng.chisquare(3, 400)])
    size = effective_size(values, np.ones_like(values), np.arange(400), units)
    assert size[0] == pytest.approx(50) and 300 < size[1] <= 400.001
    weight = np.array([[1.0], [1], [2]])
    assert_close(effective_size(weight, weight, np.arange(3), np.arange(3)), [16 / 6])


@pytest.mark.parametrize("n_dead", [1, 4, 7])
def test_limits_and_intervals_hold_with_dead_sensors(n_dead):
    rates = []
    for seed in range(25):
        x, y = latent_data(360, seed=seed)
        monitor = jaxpls.calibrate(x[:60], y[:60], 4)
        x[:, :n_dead] = np.nan
        rates.append(miss_rates(monitor, x[60:], y[60:]))
    t2, spe, interval = np.mean(rates, axis=0)
    assert t2 < 0.06 and spe < 0.06 and 0.02 < interval < 0.06


def test_ldpe_intervals_cover_without_the_inlet_temperature():
    table = pd.read_csv(process_improve_file("LDPE/LDPE.csv"), index_col=0)[:50]
    x, y, fold = table.iloc[:, :14], table.iloc[:, 14:], np.arange(50) % 5
    covered = []
    for k in range(5):
        monitor, truth = jaxpls.calibrate(x[fold != k], y[fold != k], 6), y.Conv[fold == k]
        whole = np.diff(monitor.predict_interval(x[fold == k]), axis=0)[0, :, 0]
        lower, upper = monitor.predict_interval(x[fold == k].assign(Tin=np.nan), missing="skip")
        assert ((upper - lower)[:, 0] > whole).all()
        covered += list((lower[:, 0] <= truth) & (truth <= upper[:, 0]))
    assert np.mean(covered) >= 0.9


def test_a_complete_row_is_judged_alike_beside_one_with_holes():
    monitor, rows = jaxpls.calibrate(X, Y, 3), X[:2].copy()
    rows[1, :3] = np.nan
    beside = np.array(monitor.predict_interval(rows, missing="skip"))[:, 0]
    assert_close(beside, monitor.predict_interval(X[0]))
    assert_close(monitor.check(rows, missing="skip").spe[0], monitor.model.spe(X[0]))


def test_holes_in_training_do_not_tighten_the_limits_for_complete_rows():
    x, y = latent_data(80, 200, 1)
    holed = np.where(np.random.default_rng(0).random(x.shape) < 0.3, np.nan, x)
    limits = [jaxpls.calibrate(rows, y, 3, missing="skip").spe_limit for rows in (x, holed)]
    assert limits[1] == pytest.approx(limits[0], rel=0.1)


def test_a_version_1_monitor_judges_holes_as_it_did():
    monitor = jaxpls.load(Path(__file__).parents[1] / "storage/fixtures/version_1/monitor.npz")
    row, model = np.array([[1.0, np.nan, 18, 33]]), monitor.model
    margin = monitor.half_width * np.sqrt(1 + 1 / 12 + model.leverage(row, missing="skip"))
    centre = monitor.predict(row, missing="skip")
    assert_close(monitor.predict_interval(row, missing="skip"), [centre - margin, centre + margin])
    assert_close(monitor.check(row, missing="skip").spe, model.spe(row, missing="skip"))
    assert monitor.outliers.size == 0 and "outlier" not in repr(monitor)


@pytest.mark.parametrize("limits", ["held_out", "textbook"])
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize(("before", "after"), [(20.1, 2000), (2e-9, 2.1e-9), (0, 1e-12), (1e9, 0)])
def test_a_constant_column_that_moves_is_flagged_and_named(before, after, scale, limits):
    frame = FRAME.assign(f=float(before))
    monitor = jaxpls.calibrate(frame, Y, 2, scale=scale, limits=limits)
    moved = frame.assign(f=float(after))
    assert monitor.check(moved).spe_flagged.all()
    assert (monitor.model.spe_contributions(moved).argmax(axis=1) == 5).all()
    assert_close(monitor.model.spe_contributions(moved).sum(axis=1), monitor.check(moved).spe)

    without = jaxpls.calibrate(frame.drop(columns="f"), Y, 2, scale=scale, limits=limits)
    assert_close(monitor.predict_interval(moved), without.predict_interval(frame))
    assert_close(monitor.check(frame.astype(np.float32)).spe, without.check(frame).spe, 1e-4)


def test_a_dropped_column_may_move():
    frame = FRAME.assign(f=20.0)
    monitor = jaxpls.calibrate(frame, Y, 2, feature_weight=np.arange(8) != 5)
    assert_close(monitor.check(frame.assign(f=2000.0)).spe, monitor.check(frame).spe)


def test_sparse_counts_may_fill_columns_that_were_empty():
    rng = np.random.default_rng(0)
    x, y = latent_data(540, 20, 1)
    x = np.column_stack([x, rng.random((540, 200)) < 0.005])
    assert jaxpls.calibrate(x[:40], y[:40], 2, scale=False).check(x[40:]).spe_flagged.mean() < 0.15


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_a_factorial_design_is_not_flagged_by_its_own_monitor(jitter):
    rng = np.random.default_rng(0)
    x = np.array(list(itertools.product([-1.0, 1], repeat=4))) + jitter * rng.normal(size=(16, 4))
    monitor = jaxpls.calibrate(x, x @ [3, 2, 1, 0.5] + 0.3 * rng.normal(size=16), 2)
    assert monitor.check(x).flagged.mean() <= 1 / 16
    assert monitor.check(2 * x).spe_flagged.mean() >= 0.5


def test_gross_outliers_are_named_and_set_no_limits():
    x, y = latent_data(60, 100, 1, noise=0.1)
    spoilt, rows = x.copy(), [7, 30, 41]
    spoilt[rows, [5, 50, 80]] += 200
    frame = pd.DataFrame(spoilt, index=np.arange(100, 160))
    monitor, clean = jaxpls.calibrate(frame, y, 6), jaxpls.calibrate(x, y, 6)
    assert monitor.outliers.tolist() == rows and clean.outliers.size == 0
    assert "107, 130, 141" in repr(monitor)
    assert monitor.spe_limit < 1.5 * clean.spe_limit
    assert monitor.check(spoilt).flagged[rows].all()
    assert_close(monitor.predict(spoilt), jaxpls.fit(spoilt, y, 6).predict(spoilt))


def test_gross_outliers_that_are_alike_are_all_named():
    for seed in range(8):
        x, y = latent_data(50, 200, 1, seed, noise=0.5)
        x[[3, 11, 27], 50] += 300
        y[8] += 10 * y.std()
        assert jaxpls.calibrate(x, y, 4).outliers.tolist() == [3, 8, 11, 27]


def test_a_second_grade_is_no_outlier():
    x = X + 100 * (np.arange(40) < 8)[:, None]
    assert jaxpls.calibrate(x, Y, 3).outliers.size == 0


@pytest.mark.parametrize("as_labels", [False, True])
def test_a_rare_class_is_no_outlier(as_labels):
    is_rare = np.arange(40) < 3
    if as_labels:
        monitor = jaxpls.calibrate(X + 100 * is_rare[:, None], np.where(is_rare, "b", "a"), 2)
        assert monitor.model.y_names == ["b"]
    else:
        monitor = jaxpls.calibrate(X, is_rare, 2)
    assert monitor.outliers.size == 0


def test_a_check_keeps_the_frames_index():
    monitor = jaxpls.calibrate(FRAME, Y, 3)
    new = FRAME[30:34] + np.array([[0], [0], [100], [0]])
    check = monitor.check(new)
    assert check.index.equals(new.index) and "hour 32" in repr(check)
    table = check.to_frame()
    assert table.index.equals(new.index) and table.flagged["hour 32"]
    assert_close(table.spe, check.spe)
    assert check.to_frame("polars")["row"].to_list() == list(new.index)
    levels = new.set_axis(pd.MultiIndex.from_product([["a", "b"], [1, 2]]))
    assert monitor.check(levels).to_frame().index.equals(levels.index)
    assert monitor.check(levels).to_frame("polars")["row"][3] == "('b', 2)"
    assert monitor.check(new.iloc[2]).index is None
    assert monitor.check(X).to_frame().index.tolist() == list(range(40))


def test_a_monitor_as_a_frame():
    monitor = jaxpls.calibrate(X, Y, 3)
    assert monitor.to_frame().index.tolist() == ["T2", "SPE", "y0 +/-", "y1 +/-"]
    assert_close(monitor.to_frame().limit, limits_of(monitor))


def awkward_data():
    x = X.copy()
    x[:, 5], x[3, 1] = 20, 1000
    new = x[:3].copy()
    new[0, 5], new[1, :3] = 21, np.nan
    return x, new


def judged(monitor, rows):
    return monitor.check(rows, missing="skip").spe, monitor.predict_interval(rows, missing="skip")


def test_a_saved_monitor_keeps_all_of_it(tmp_path):
    x, new = awkward_data()
    monitor = jaxpls.calibrate(pd.DataFrame(x, FRAME.index), Y, 2)
    jaxpls.save(tmp_path / "monitor.npz", monitor)
    loaded = jaxpls.load(tmp_path / "monitor.npz")
    jax.tree.map(np.testing.assert_array_equal, judged(loaded, new), judged(monitor, new))
    assert "hour 3" in repr(loaded)


@pytest.mark.slow
def test_all_of_it_traces():
    x, new = awkward_data()

    def run(x, weight):
        monitor = jaxpls.calibrate(x, Y, 2, groups=np.arange(40) // 2, sample_weight=weight)
        return monitor.is_outlier, judged(monitor, new)

    weight = 1.0 + np.arange(40) % 2
    with jax.enable_x64(True):
        is_outlier, found = jax.tree.map(np.asarray, quick_jit(run)(x, weight))
    assert np.flatnonzero(is_outlier).tolist() == [3]
    jax.tree.map(lambda a, b: assert_close(a, b, 1e-8), found, run(x, weight)[1])


def with_flat_columns(count, n=200):
    x, y = latent_data(n)
    return np.column_stack([x, np.full((n, count), 50.0)]), y


@pytest.mark.parametrize("rows", [[30], [5, 30, 70, 90]])
def test_error_codes_in_a_flat_column_are_named_and_leave_the_limit_alone(rows):
    x, y = with_flat_columns(1)
    clean = jaxpls.calibrate(x, y, 3, 0.99)
    x[rows, -1] = -9999
    monitor = jaxpls.calibrate(x, y, 3, 0.99)
    assert list(monitor.outliers) == rows
    assert monitor.spe_limit < 2 * clean.spe_limit
    assert jaxpls.find_outliers(x, y, 3).spe_flagged[rows].all()


def test_two_lone_events_leave_other_constant_columns_watched():
    x, y = with_flat_columns(3)
    x[5, -1] = x[30, -2] = 51
    monitor = jaxpls.calibrate(x, y, 3, 0.99)
    assert list(monitor.outliers) == [5, 30]
    x[:, -3] = 1000
    assert monitor.check(x).spe_flagged.all()


def test_a_small_category_is_no_outlier():
    x, y = with_flat_columns(1)
    x[np.random.default_rng(0).choice(200, 14, replace=False), -1] = 51
    assert len(jaxpls.calibrate(x, y, 3).outliers) == 0


def test_textbook_t2_counts_only_the_rows_that_were_fitted():
    x, y = latent_data(80)
    y[np.arange(80) % 4 > 0] = np.nan
    found = jaxpls.calibrate(x, y, 3, missing="skip", limits="textbook")
    assert_close(found.t2_limit, jaxpls.calibrate(x[::4], y[::4], 3, limits="textbook").t2_limit)
