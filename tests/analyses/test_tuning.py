import itertools
import sys
import time
from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_close, counting_compiles, latent_data, shifting_classes, shuffled_pairs

import jaxpls
from jaxpls import Sparse, steps
from jaxpls._analyses import scoring
from jaxpls._backend import progress

X, Y = latent_data(40, 12, 2)
y = Y[:, 0]
LABELS = np.array(["low", "middle", "high"])[np.digitize(y, np.quantile(y, [0.25, 0.6]))]
WEIGHTS = [None, np.arange(12) < 2, np.arange(12) >= 5, np.linspace(0, 2, 12)]


def combinations(grid):
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def looped(grid, targets=Y, function=jaxpls.cross_validate, **options):
    return np.stack([function(X, targets, 4, **one, **options).loss for one in combinations(grid)])


class OwnMethod(jaxpls.Regression):
    """Not one of the package's own, so it is cross-validated one candidate at a time."""


@pytest.mark.parametrize(
    ("grid", "options"),
    [
        ({"feature_weight": WEIGHTS, "scale": [False, 0.5], "center": [True, False]}, {}),
        (
            {"method": [Sparse(3), jaxpls.SIMPLS(), OwnMethod()], "feature_weight": WEIGHTS[1:3]},
            {"sample_weight": np.arange(40) % 4, "groups": np.arange(40) // 2, "n_repeats": 2},
        ),
        ({"scale": [True, False], "steps": [[], [steps.SNV()], [steps.MSC()]]}, {"cv": "loo"}),
        ({"steps": [[steps.MSC()], [steps.Detrend()]], "feature_weight": WEIGHTS}, {}),
        ({"feature_weight": WEIGHTS}, {"blocks": {"first": range(4), "second": range(4, 12)}}),
        ({"method": [jaxpls.Kernel(), jaxpls.Local(20)], "feature_weight": WEIGHTS[2:]}, {"cv": 2}),
    ],
)
def test_the_table_equals_a_loop(grid, options):
    with counting_compiles() as compiled:
        best = jaxpls.tune(X, Y, grid, 4, outer_cv=None, **options)
    assert not compiled
    assert_close(best.loss, looped(grid, **options), 1e-8)
    assert all(best.options[name] is combinations(grid)[best.index][name] for name in grid)
    assert best.nested is best.frequency is None


def test_batches_do_not_change_the_table(monkeypatch):
    grid = {"feature_weight": np.tri(12)[::-1]}
    monkeypatch.setattr(scoring, "_MOST_ELEMENTS", 7000)
    monkeypatch.setattr(scoring, "_WORK_OF_A_RUN", 5000)
    assert_close(jaxpls.tune(X, Y, grid, 4, outer_cv=None).loss, looped(grid), 1e-8)


def test_holes_and_symmetric_methods():
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    for data, options in (holed, {"missing": "skip"}), (X, {"method": jaxpls.Canonical()}):
        best = jaxpls.tune(data, Y, {"feature_weight": WEIGHTS}, 2, outer_cv=2, **options)
        each = [jaxpls.cross_validate(data, Y, 2, feature_weight=w, **options) for w in WEIGHTS]
        assert_close(best.loss, np.stack([result.loss for result in each]), 1e-8)
        assert "nan" not in repr(best)


@pytest.mark.parametrize("rule", ["1se", "min", "q2_increment", "randomization"])
def test_the_lowest_loss_wins_and_the_rule_chooses_its_count(rule):
    best = jaxpls.tune(X, y, {"feature_weight": WEIGHTS}, 4, rule=rule, outer_cv=None)
    assert best.index == best.loss.min(axis=1).argmin()
    choice = jaxpls.select_n_components(X, y, 4, n_repeats=1, rule=rule, **best.options)
    assert best.n_components == choice.n_components > 0
    assert_close(best.model.predict(X), choice.model.predict(X))


def test_candidates_are_compared_with_the_targets_weighed_alike():
    # Pooled in original units, the hopeless second target would not count against scale=False.
    targets = np.stack([1000 * y, np.random.default_rng(0).standard_normal(40)], axis=1)
    best = jaxpls.tune(X, targets, {"scale_y": [False, True]}, 4, outer_cv=None)
    each = [jaxpls.cross_validate(X, targets, 4, scale_y=flag) for flag in (False, True)]
    assert_close(best.loss, np.stack([result.loss for result in each]))
    assert_close(best.compared_loss, 1 - np.stack([result.q2_scaled_total for result in each]))


@pytest.mark.slow
def test_beside_a_robust_method_outliers_are_capped_for_all():
    def capped(errors):
        cap = 3 * np.median(abs(errors), axis=-1, keepdims=True) / NormalDist().inv_cdf(0.75)
        return errors.clip(-cap, cap)

    dirty = y + 40 * (np.arange(40) % 13 == 0)
    grid = {"method": [jaxpls.Regression(), jaxpls.Robust()], "feature_weight": WEIGHTS[2:]}
    best = jaxpls.tune(X, dirty, grid, 2, cv=3, outer_cv=2)
    held_out = jaxpls.cross_validate(X, dirty, 2, cv=3, feature_weight=WEIGHTS[2]).predictions
    deviations = dirty - np.median(dirty)
    tss = (capped(deviations - capped(deviations).mean()) ** 2).sum()
    assert_close(best.compared_loss[0], (capped(held_out - dirty) ** 2).sum(axis=1) / tss)
    assert_close(best.compared_loss[2:], best.loss[2:])
    assert isinstance(best.options["method"], jaxpls.Robust)


def test_methods_of_any_kind_share_the_outer_folds():
    bent = abs(X[:, 0] - X[:, 0].mean())
    grid = {"method": [Sparse(1), jaxpls.Kernel()]}
    best = jaxpls.tune(X[:, :1], bent, grid, 5, outer_cv=3)
    assert best.index == 1
    assert best.nested.q2_total > 0.3
    assert best.frequency is None


@pytest.mark.parametrize("groups", [None, np.arange(40) // 2])
def test_outer_folds_equal_a_search_on_their_training_rows(groups):
    grid, weight = {"method": [Sparse(1), Sparse(4)], "scale": [False, True]}, 1 + np.arange(40) % 3
    best = jaxpls.tune(X, Y, grid, 3, groups=groups, sample_weight=weight)
    used = []
    for fold, (held, is_held) in enumerate(zip(*best.nested.cv.slots, strict=True)):
        test = held[is_held]
        train = np.setdiff1d(np.arange(40), test)
        rows = {"groups": None if groups is None else groups[train], "sample_weight": weight[train]}
        inner = jaxpls.tune(X[train], Y[train], grid, 3, outer_cv=None, **rows)
        assert groups is None or not set(groups[train]) & set(groups[test])
        assert best.nested.n_components[fold] == inner.n_components
        assert_close(best.nested.predictions[test], inner.model.predict(X[test]))
        used.append((inner.model.coef != 0).any(axis=1))
    assert_close(best.frequency, np.mean(used, axis=0))


def test_replicates_held_together_by_cv_stay_together_outside():
    rng, sample = np.random.default_rng(0), np.arange(45) // 3
    scans = rng.standard_normal((15, 60))[sample] + 0.01 * rng.standard_normal((45, 60))
    best = jaxpls.tune(scans, rng.standard_normal(15)[sample], {"scale": [0, 1]}, 4, cv=sample)
    assert all(set(np.bincount(sample[rows])) == {0, 3} for rows in best.nested.cv.held)


def test_splits_in_time_never_train_on_the_future():
    forward = [(range(k), range(k, k + 8)) for k in (16, 24, 32)]
    best = jaxpls.tune(X, y, {"scale": [False, True]}, 3, cv=iter(forward))
    inner = jaxpls.tune(X[:32], y[:32], {"scale": [False, True]}, 3, cv=forward[:2], outer_cv=None)
    assert np.isnan(best.nested.predictions[:24]).all()
    assert_close(best.nested.predictions[32:], inner.model.predict(X[32:]))


def test_classes_go_by_balanced_error():
    grid = {"scale": [False, True], "feature_weight": WEIGHTS}
    best = jaxpls.tune(X, LABELS, grid, 4, balanced=True)
    assert_close(best.loss, looped(grid, LABELS, jaxpls.cross_validate_classifier, balanced=True))
    assert np.mean(best.model.predict(X) == LABELS) > 0.6
    assert best.model.belongs(X).mean() > 0.8
    assert "balanced error" in repr(best).splitlines()[0]


def test_a_candidate_with_few_columns_stays_level_and_keeps_the_raw_numbering():
    grid = {"steps": [[steps.Keep([3, 7])], [steps.Keep(range(4, 12))]]}
    best = jaxpls.tune(X, X[:, 3] - X[:, 7], grid, 5, outer_cv=shuffled_pairs(40, 3))
    assert best.loss.shape == (2, 6)
    assert np.ptp(best.loss[0, 2:]) == 0
    assert np.flatnonzero(best.frequency).tolist() == [3, 7]


def test_the_honest_error_is_printed_first():
    best = jaxpls.tune(X, y, {"method": [Sparse(2), Sparse(6)], "feature_weight": WEIGHTS}, 3)
    first, second, *_ = repr(best).splitlines()
    assert f"Q2 {best.nested.q2_total:.3f}" in first
    assert "optimistic" in second
    assert "Sparse(keep_x=6)" in best._repr_html_()
    assert_close(best.to_frame()["loss"], best.loss.min(axis=1))


@pytest.mark.parametrize(
    ("grid", "options", "error", "message"),
    [
        ([True], {}, TypeError, "grid must map"),
        ({}, {}, ValueError, "grid is empty"),
        ({"scale": []}, {}, ValueError, "has no values"),
        ({"scale": True}, {}, TypeError, "must be a list"),
        ({"n_components": [1]}, {}, ValueError, "Every count is tried"),
        ({"scale": [1]}, {"scale": 0}, TypeError, "both in the grid"),
        ({"sample_weight": [None]}, {}, ValueError, "cannot be tuned"),
        ({"feature_weight": [None, [1, 2]]}, {}, ValueError, "12 columns"),
        ({"method": [jaxpls.SVD(), Sparse(1)]}, {}, ValueError, "mixes methods"),
        ({"method": [Sparse(1), Sparse(0)]}, {}, ValueError, "keep_x must be at least 1"),
        ({"scale": [1]}, {"max_components": 13}, ValueError, "at most 12"),
        ({"scale": [1]}, {"outer_cv": 1}, ValueError, "outer_cv does not suit"),
        ({"scale": [1]}, {"groups": np.arange(40) // 20, "cv": 2}, ValueError, "outer_cv=None"),
    ],
)
def test_bad_arguments_are_named(grid, options, error, message):
    with pytest.raises(error, match=message):
        jaxpls.tune(X, y, grid, **options)


@pytest.mark.parametrize(
    "grid",
    [
        {"scale": range(10**12)},
        {"scale": itertools.count()},
        {"scale": range(999), "scale_y": range(999)},
    ],
)
def test_an_oversized_grid_is_refused_at_once(grid):
    start = time.process_time()
    with pytest.raises(ValueError, match="the limit is 100,000"):
        jaxpls.tune(X, y, grid)
    assert time.process_time() - start < 1


def test_a_trace_is_refused():
    with pytest.raises(TypeError, match="tune cannot be traced"):
        jax.jit(lambda X: jaxpls.tune(X, y, {"scale": [0, 1]}).loss)(X)


def test_a_long_search_shows_a_bar_and_can_be_interrupted(monkeypatch, capsys):
    class Interrupts(jaxpls.Regression):
        def is_defined(self, training):
            raise KeyboardInterrupt

    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with pytest.raises(KeyboardInterrupt):
        jaxpls.tune(X, y, {"method": [Sparse(1), Interrupts()]}, 2)
    assert "/12" in capsys.readouterr().err
    assert not progress._inside_loop.get()


@pytest.mark.slow
def test_jax_runs_numbers_as_one_batch():
    grid = {"method": [Sparse(k) for k in (1, 3, 8)], "scale": [0, 0.5], "feature_weight": WEIGHTS}
    best = jaxpls.tune(X, y, grid, 4, outer_cv=None, backend="jax")
    assert_close(best.loss, looped(grid, y), 1e-8)

    grid = {
        "method": [Sparse(k) for k in (2, 4, 6)],
        "scale": [0.2, 0.7],
        "feature_weight": WEIGHTS,
    }
    with counting_compiles() as compiled:
        jaxpls.tune(X, y, grid, 4, outer_cv=None, backend="jax")
    assert "run_traced" not in str(compiled)


@pytest.mark.slow
def test_jax_arrays_in_and_out():
    grid = {"scale": [0, 0.5, 1]}
    best = jaxpls.tune(jnp.asarray(X), jnp.asarray(y), grid, 4, outer_cv=2)
    assert all(isinstance(a, jax.Array) for a in (best.loss, best.nested.q2, best.frequency))
    assert_close(best.loss, looped(grid, y), 1e-3)


def test_the_count_is_chosen_by_the_loss_that_chose_the_candidate():
    rng = np.random.default_rng(1)
    factors = rng.normal(size=(60, 3))
    X = factors @ rng.normal(size=(3, 24)) + 0.7 * rng.normal(size=(60, 24))
    Y = factors[:, :2] * [1, 100] + rng.normal(size=(60, 2)) * [0.3, 50]
    tuned = jaxpls.tune(X, Y, {"scale": [False, True]}, 4)
    assert tuned.options == {"scale": False}
    assert jaxpls.select_n_components(X, Y, 4, n_repeats=1, scale=False).n_components == 2
    assert tuned.n_components == tuned.compared_loss[0].argmin() == 3
    for (train, _), count in zip(shuffled_pairs(60), tuned.nested.n_components, strict=True):
        alone = jaxpls.tune(X[train], Y[train], {"scale": [False, True]}, 4, outer_cv=None)
        assert count == alone.n_components


def test_held_out_labels_have_no_say_in_how_an_outer_fold_is_balanced():
    X, labels, train, test = shifting_classes(seed=0)
    search = {"selector": jaxpls.selectors.Elimination(), "max_components": 3, "balanced": True}
    nested = jaxpls.select_features(X, labels, **search, outer_cv=[(train, test)])
    alone = jaxpls.select_features(X[train], labels[train], **search, outer_cv=None)
    assert_close(nested.frequency, alone.mask.astype(float))
    expected = jaxpls.evaluate(alone, X[test], labels[test]).balanced_error
    assert alone.n_components > 0
    assert_close(nested.nested.balanced_error, expected)


def test_a_classifier_has_probabilities_even_if_the_outer_folds_chose_no_component():
    X, labels = np.random.default_rng(4).normal(size=(60, 8)), np.tile(["a", "b"], 30)
    X[:, 0] += 1.6 * (labels == "b")
    pairs = [(np.arange(end), np.arange(end, end + 15)) for end in (15, 30, 45)]
    tuned = jaxpls.tune(X, labels, {"scale": [True, False]}, 3, cv=pairs)
    assert tuned.n_components == 1 and not tuned.nested.n_components.any()
    assert tuned.model.predict_proba(X).max() > 0.9
