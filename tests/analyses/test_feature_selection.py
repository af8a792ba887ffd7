import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, counting_compiles

import jaxpls
from jaxpls import steps
from jaxpls.selectors import CARS, UVE, Elimination, Intervals, Selector

QUICK = [Intervals(6), Intervals(6, "backward"), Elimination(step=0.4), UVE(20), CARS(10)]
BAND = np.arange(20, 30)


def planted(n=60, p=60, seed=0):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((n, p)), rng.standard_normal(n)
    X[:, BAND] += y[:, None]
    return X + 20, y


X, y = planted()


@pytest.mark.parametrize("selector", QUICK, ids=repr)
def test_a_planted_band_is_found(selector):
    with counting_compiles() as compiled:
        chosen = jaxpls.select_features(X, y, selector, 3, outer_cv=3)
    assert not compiled
    assert chosen.mask[BAND].mean() >= 0.6 > 0.3 > np.delete(chosen.mask, BAND).mean()
    assert chosen.frequency[BAND].mean() > 2 * np.delete(chosen.frequency, BAND).mean()
    assert chosen.nested.q2_total > 0.7
    alone = jaxpls.fit(X[:, chosen.mask], y, chosen.n_components)
    assert_close(chosen.model.predict(X), alone.predict(X[:, chosen.mask]))


@pytest.mark.parametrize("selector", QUICK[1:], ids=repr)
def test_outer_folds_equal_a_search_on_their_training_rows(selector):
    Y, groups, weight = np.stack([y, X[:, 3] + y], axis=1), np.arange(60) // 2, np.arange(60) % 4
    options = {"steps": [steps.MSC()], "feature_weight": np.arange(60) > 1, "cv": 3}
    chosen = jaxpls.select_features(
        X, Y, selector, 2, outer_cv=2, groups=groups, sample_weight=weight, **options
    )
    masks = []
    for test in chosen.nested.cv.held:
        train = np.setdiff1d(np.arange(60), test)
        rows = {"groups": groups[train], "sample_weight": weight[train]}
        inner = jaxpls.select_features(
            X[train], Y[train], selector, 2, outer_cv=None, **rows, **options
        )
        assert_close(chosen.nested.predictions[test], inner.model.predict(X[test]), 1e-8)
        masks.append(inner.mask)
    assert_close(chosen.frequency, np.mean(masks, axis=0))
    assert not chosen.mask[:2].any()


@pytest.mark.parametrize("selector", QUICK[1:], ids=repr)
def test_classes(selector):
    labels = np.where(y > 0.5, "case", "control")
    chosen = jaxpls.select_features(X, labels, selector, 2, outer_cv=2, balanced=True)
    assert chosen.mask[BAND].any()
    assert np.mean(chosen.model.predict(X) == labels) > 0.8
    assert "balanced error" in repr(chosen).splitlines()[0]


def test_the_model_takes_raw_frames_and_saves(tmp_path):
    frame = pd.DataFrame(X, columns=[f"<{1100 + 2 * j}>" for j in range(60)])
    pretreatment = [steps.SNV(), steps.Keep(range(10, 50))]
    chosen = jaxpls.select_features(frame, y, Intervals(4), 2, outer_cv=2, steps=pretreatment)
    jaxpls.save(tmp_path / "model.npz", chosen.model)
    loaded = jaxpls.load(tmp_path / "model.npz")
    assert_close(loaded.predict(frame.iloc[:, ::-1]), chosen.model.predict(X))
    assert chosen.to_frame()["mask"]["<1140>":"<1158>"].all()
    first, second, *_ = repr(chosen).splitlines()
    assert f"Q2 {chosen.nested.q2_total:.3f}" in first
    assert "optimistic" in second
    assert "&lt;" in chosen._repr_html_()


def test_a_method_that_is_not_batched_chooses_the_same():
    class OwnMethod(jaxpls.Regression):
        pass

    for selector in Intervals(4), UVE(5, step=0.5):
        ours, own = (
            jaxpls.select_features(X, y, selector, 2, outer_cv=None, method=method).mask
            for method in (jaxpls.Regression(), OwnMethod())
        )
        assert (ours == own).all()


@pytest.mark.parametrize(
    ("selector", "options"),
    [
        (Intervals(3), {"method": jaxpls.Local(30)}),
        (Elimination(step=0.7), {"method": jaxpls.Robust()}),
        pytest.param(UVE(5, step=0.5), {"method": jaxpls.Robust()}, marks=pytest.mark.slow),
        (CARS(5), {"method": jaxpls.Sparse(15)}),
        (Elimination(step=0.5), {"blocks": {"first": range(25), "second": range(25, 60)}}),
    ],
    ids=str,
)
def test_other_methods_and_blocks(selector, options):
    chosen = jaxpls.select_features(X, y, selector, 1, cv=2, outer_cv=2, **options)
    assert chosen.mask[BAND].any()
    assert chosen.nested.q2_total > 0.4


@pytest.mark.parametrize("selector", QUICK[2:], ids=repr)
def test_one_column_or_a_constant_target(selector):
    assert jaxpls.select_features(X[:, 20:21], y, selector, outer_cv=2).mask.tolist() == [True]
    assert jaxpls.select_features(X[:, :4], 0 * y, selector, outer_cv=2).n_components == 0


def test_groups_are_drawn_whole_and_rows_without_weight_never():
    groups, weight = np.arange(60) // 3, np.arange(60) >= 30

    class Draws(Selector):
        def select(self, search):
            self.rows = search.draw_rows(50, 0.8)
            return search.available

    jaxpls.select_features(
        X, y, own := Draws(), 2, groups=groups, sample_weight=weight, outer_cv=None
    )
    assert (own.rows.sum(axis=1) == 24).all()
    assert (own.rows == own.rows[:, ::3].repeat(3, axis=1)).all()
    assert (own.rows.any(axis=0) == weight).all()


@pytest.mark.slow
def test_jax_arrays_in_and_out():
    chosen = jaxpls.select_features(jnp.asarray(X), jnp.asarray(y), Intervals(6), 2, outer_cv=2)
    assert all(isinstance(a, jax.Array) for a in (chosen.mask, chosen.frequency, chosen.nested.q2))
    assert chosen.mask[BAND].all()
    assert "Intervals" in repr(chosen)


class Numbers(Selector):
    def select(self, search):
        return np.arange(3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Intervals(0), ValueError, "count must be at least 1"),
        (lambda: Intervals(3, "up"), ValueError, "direction must be one of"),
        (lambda: Elimination("r2"), ValueError, "by must be one of"),
        (lambda: UVE(share=1), ValueError, "share must lie between"),
        (lambda: CARS(2.5), TypeError, "n_runs must be an integer"),
        (lambda: jaxpls.select_features(X, y, CARS), TypeError, "must be an instance"),
        (lambda: jaxpls.select_features(X, y, Intervals(61)), ValueError, "at most 60"),
        (lambda: jaxpls.select_features(X, y, UVE(), 0), ValueError, "at least 1"),
        (lambda: jaxpls.select_features(X, y, UVE(10**12)), MemoryError, "draws"),
        (lambda: jaxpls.select_features(X, y, CARS(10**12)), MemoryError, "draws"),
        (lambda: jaxpls.select_features(X, y, UVE(), method=jaxpls.Kernel()), ValueError, "tune"),
        (lambda: jaxpls.select_features(X, y, Numbers()), TypeError, "True or False"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.slow
@pytest.mark.parametrize(
    "selector", [Intervals(10), Intervals(10, "backward"), Elimination(), UVE(), CARS()], ids=repr
)
def test_noise_is_reported_as_noise(selector):
    honest, inner = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        noise = rng.standard_normal((40, 300)), rng.standard_normal(40)
        chosen = jaxpls.select_features(*noise, selector, 5)
        honest.append(chosen.nested.q2_total)
        inner.append(chosen.cv.q2_total[chosen.n_components])
    assert np.mean(honest) <= 0 < np.mean(inner)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_subsets():
    class Random(Selector):
        def select(self, search):
            return search.best(search.generator.random((n_subsets, 60)) < 0.5)

    peaks = []
    for n_subsets in 4000, 16000:  # noqa: B007
        tracemalloc.start()
        jaxpls.select_features(X, y, Random(), 8, outer_cv=None)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.slow
def test_the_jax_backend_chooses_the_same():
    for selector in Intervals(4), CARS(4):
        on_numpy, on_jax = (
            jaxpls.select_features(X, y, selector, 2, outer_cv=None, backend=backend).mask
            for backend in ("numpy", "jax")
        )
        assert (on_numpy == on_jax).all()


def test_a_classifier_chosen_on_noise_is_not_sure_of_itself():
    rng = np.random.default_rng(1)
    noise, labels = rng.normal(size=(40, 500)), np.repeat(["case", "control"], 20)
    found = jaxpls.select_features(noise, labels, jaxpls.selectors.Elimination(), 3)
    assert found.cv.loss[found.n_components] < 0.1
    assert_close(found.model.confusion, found.nested.cv.confusion[found.n_components])
    assert np.median(found.model.predict_proba(rng.normal(size=(500, 500))).max(axis=1)) < 0.6
