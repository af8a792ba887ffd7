"""Row weights, orders of Y and column weights, alone and crossed with folds, against refits."""

import jax
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, pairs_from_labels, quick_jit

from jaxpls._engine import planning, run
from jaxpls._engine.job import Detail
from jaxpls._inputs.problem import read_problem
from jaxpls._resampling.folds import folds_from_labels
from jaxpls._results.held_out import summarise_held_out
from jaxpls._routes.axes import AxesRoute
from jaxpls._routes.resample import stack_of

X, Y = latent_data()
RNG = np.random.default_rng(0)
LABELS, COUNT = np.arange(30) % 4, 9  # The folds differ in size, and both axes need two batches.
FOLDS = folds_from_labels(LABELS[None])
SAMPLE_WEIGHT, FEATURE_WEIGHT = RNG.uniform(0.5, 2, 30), RNG.uniform(0.5, 2, 8)
SAMPLE_WEIGHT /= SAMPLE_WEIGHT.mean()
CHANGES = {
    "row_weight": RNG.uniform(0.1, 3, (COUNT, 30)) * (RNG.random((COUNT, 30)) < 0.85),
    "order": RNG.random((COUNT, 30)).argsort(axis=1).astype(np.int32),
    "column_weight": RNG.uniform(0.2, 3, (COUNT, 8)) * ~np.eye(COUNT, 8, dtype=bool),
}
ALL = " ".join(CHANGES)
CASES = [
    *((names, "numpy") for names in [*CHANGES, ALL]),
    *(pytest.param(names, "jax", marks=pytest.mark.slow) for names in ["column_weight", ALL]),
]


def held_out(X, resamples, crossed_with, backend):
    options = {"sample_weight": SAMPLE_WEIGHT, "feature_weight": FEATURE_WEIGHT, "backend": backend}
    problem = read_problem(X, Y, options)
    return problem.run(summarise_held_out, 3, Detail.PREDICTIONS, resamples, crossed_with)


def assert_is_refit(found, fold, changes, number):
    own = {name: values[number] for name, values in changes.items()}
    train, test = pairs_from_labels(LABELS)[fold]
    weight, targets = SAMPLE_WEIGHT * own.get("row_weight", 1), Y[own.get("order", slice(None))]
    path = textbook.fit(
        X[train],
        targets[train],
        3,
        sample_weight=weight[train],
        feature_weight=FEATURE_WEIGHT * own.get("column_weight", 1),
    ).predict_path(X[test])
    assert_close(found.predictions[:, : len(test)], path, 1e-9)
    assert_close(found.press, weight[test] @ (path - targets[test]) ** 2, 1e-9)


def member(stack, index):
    return jax.tree.map(lambda part: np.asarray(part)[index], stack)


def assert_grid_is_refits(grid, changes):
    for fold, number in np.ndindex(4, COUNT):
        assert_is_refit(member(grid, (fold, number)), fold, changes, number)


@pytest.mark.parametrize(("names", "backend"), CASES)
def test_changes_crossed_with_folds(route, names, backend):
    changes = {name: CHANGES[name] for name in names.split()}
    assert_grid_is_refits(held_out(X, FOLDS, stack_of(COUNT, **changes), backend), changes)


@pytest.mark.parametrize(("names", "backend"), CASES)
def test_each_fold_with_changes_of_its_own(route, names, backend):
    changes = {name: CHANGES[name][:4] for name in names.split()}
    found = held_out(X, FOLDS._replace(**changes), None, backend)
    for fold in range(4):
        assert_is_refit(member(found, fold), fold, changes, fold)


@pytest.mark.parametrize("backend", ["numpy", pytest.param("jax", marks=pytest.mark.slow)])
def test_orders_on_the_principal_axes_need_no_fallback(backend, monkeypatch):
    def plan(work, _):
        sizes = {"n_training": work.n_training, "block_elements": 128, "crossed_batch_size": 5}
        return planning.Plan((AxesRoute(input_eps=np.finfo(float).eps, **sizes),), 0.0)

    monkeypatch.setattr(run, "plan_routes", plan)
    changes = {"order": CHANGES["order"]}
    assert_grid_is_refits(held_out(X, FOLDS, stack_of(COUNT, **changes), backend), changes)


@pytest.mark.slow
def test_traced_changes():
    def grid(X, changes):
        return held_out(X, FOLDS, stack_of(COUNT, **changes), "auto")

    with jax.enable_x64(True):
        assert_grid_is_refits(quick_jit(grid)(X, CHANGES), CHANGES)
