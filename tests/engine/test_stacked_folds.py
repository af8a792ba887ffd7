"""Small folds that each need their own copy of X are fitted together, with the same results."""

import numpy as np
import pytest
from helpers import assert_close, latent_data

import jaxpls
from jaxpls import steps
from jaxpls._engine import planning

X, Y = latent_data(33, 14, 2)
X = X - X.min() + 1
WEIGHT = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(X))


@pytest.fixture
def one_at_a_time(monkeypatch):
    def switch():
        monkeypatch.setattr(planning, "_STACKED_ELEMENTS", 1)
        planning.plan_routes.cache_clear()

    yield switch
    planning.plan_routes.cache_clear()


@pytest.mark.parametrize(
    "folds",
    [
        {"cv": "loo"},
        {"cv": 4, "n_repeats": 2, "sample_weight": WEIGHT},
        {"cv": np.repeat([0, 1, 2, 3], [15, 10, 5, 3]), "center": False},
    ],
    ids=["leave-one-out", "weights", "uneven"],
)
@pytest.mark.parametrize(
    "options",
    [
        {"method": jaxpls.Kernel()},
        {"method": jaxpls.Local(9)},
        {"method": jaxpls.Local(17, np.inf)},
        {"method": jaxpls.Local(9), "steps": steps.MSC()},
        {"method": jaxpls.Sparse(5), "steps": steps.PQN()},
        {"steps": [steps.MSC(), steps.SNV()]},
    ],
    ids=["kernel", "local", "local on rows", "local and MSC", "sparse and PQN", "MSC and SNV"],
)
def test_together_equals_one_at_a_time(options, folds, one_at_a_time):
    together = jaxpls.cross_validate(X, Y, 3, **options, **folds)
    one_at_a_time()
    alone = jaxpls.cross_validate(X, Y, 3, **options, **folds)
    assert_close(together.predictions, alone.predictions)
    assert_close(together.press, alone.press)


def test_a_column_that_is_flat_in_one_fold_stays_in_the_local_models_of_the_others(one_at_a_time):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(40, 4))
    y = x.sum(axis=1)
    x[:, 0] = 1 + 1e-6 * generator.normal(size=40)
    x[:8, 0] += [*generator.normal(0, 0.1, 7), 3]
    data = x.astype(np.float32), (y + 5 * x[:, 0]).astype(np.float32)

    def fold_errors():
        folds = np.arange(40) // 8
        return jaxpls.cross_validate(*data, 4, cv=folds, method=jaxpls.Local(15)).fold_rmse[1:]

    together = fold_errors()
    one_at_a_time()
    assert_close(together, fold_errors(), 1e-3)
