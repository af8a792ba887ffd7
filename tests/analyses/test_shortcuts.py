"""The selectors' shortcut gives what the engine gives, or leaves the work to it."""

from typing import ClassVar

import numpy as np
import pytest
from helpers import assert_close, latent_data

import jaxpls
from jaxpls import steps
from jaxpls._analyses import subset_search
from jaxpls.selectors import CARS, Intervals, Selector

X, Y = latent_data(30, 40, 1)
y, INTERVALS = Y[:, 0], np.arange(40) // 7 == np.arange(6)[:, None]
ROWS = np.arange(30) % 5 > 0


def changed(rows, columns, values):
    data = X.copy()
    data[rows, columns] = values
    return data


class Compare(Selector):
    """Adds intervals and takes them away, by the shortcut and by the engine."""

    def __init__(self, tolerance):
        self.tolerance = tolerance

    def select(self, search):
        intervals = INTERVALS & search.available
        for kept in [], [0, 1, 2, 3, 4, 5], [1, 4]:
            mask = intervals[kept].any(axis=0)
            quick = search.loss_of_changes(mask, intervals)
            assert_close(quick, search.loss(mask ^ intervals), self.tolerance)
        one, two = (search.coefficients(mask, 4, np.tile(ROWS, (k, 1))) for k in (1, 2))
        assert_close(one, two[:1], self.tolerance)
        return mask


EVERY = slice(None)
CASES = {
    "plain": (X, y, {}),
    "weights": (
        X,
        y,
        {"sample_weight": np.arange(30) % 4, "feature_weight": np.arange(40) % 3, "scale": 0.5},
    ),
    "repeated rows": (X, y, {"cv": [([*range(20), 3, 3], range(20, 30)), (range(9, 30), [1, 2])]}),
    "classes": (X, np.where(y > np.median(y), "high", "low"), {}),
    "offset": (X + 1e6, y + 1e6, {}),
    "constant in training": (changed(slice(1, None), 8, 0.1), y, {"cv": "loo"}),
    "far larger units": (changed(EVERY, 2, 1e7 * X[:, 2]), y, {"scale": False}),
    "fill value": (changed(3, EVERY, 1e200), y, {"sample_weight": np.arange(30) != 3}),
    "low rank": (X[:, :2] @ X[:2], y, {}),
    "exact fit": (X[:, :1] @ X[:1], X[:, 0], {}),
    "float32": (X.astype(np.float32), y.astype(np.float32), {}),
    "learnt step": (X + 9, y, {"steps": [steps.MSC()]}),
}


@pytest.mark.parametrize("name", CASES)
def test_it_equals_the_engine(name):
    data, target, options = CASES[name]
    selector = Compare(1e-3 if name == "float32" else 1e-7)
    jaxpls.select_features(data, target, selector, 6, outer_cv=None, **options)


def test_plain_data_takes_it(monkeypatch):
    class Changes(Selector):
        def select(self, search):
            assert search.loss_of_changes(search.available, INTERVALS).shape == (6, 7)
            return search.available

    monkeypatch.delattr(subset_search.Scorer, "with_weights")
    jaxpls.select_features(X, y, Changes(), 6, outer_cv=None)


@pytest.mark.parametrize("selector", [CARS(6), Intervals(6)])
@pytest.mark.parametrize("unit", [1e-160, 1e100])
def test_units_do_not_change_the_choice(selector, unit):
    found, expected = (
        jaxpls.select_features(data, y, selector, 3, scale=False, outer_cv=None).mask
        for data in (X * unit, X)
    )
    assert found.tolist() == expected.tolist()


def test_a_step_that_fails_on_one_draw_is_named():
    class NeedsTheFirstRow(steps.Step):
        floor: np.ndarray | None = None
        fails_when: ClassVar[str] = "it lies too low"

        def learn(self, rows, weight):
            return NeedsTheFirstRow(np.asarray(-100.0 if weight[0] else 100.0))

        def __call__(self, rows):
            return np.log(rows - self.floor)

    class OneDraw(Selector):
        def select(self, search):
            return search.coefficients(search.available, 2, ROWS[None])[0, :, 0] > 0

    with pytest.raises(ValueError, match=r"NeedsTheFirstRow cannot take X.*too low"):
        jaxpls.select_features(X, y, OneDraw(), 2, steps=NeedsTheFirstRow(), outer_cv=None)
