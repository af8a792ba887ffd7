"""The unit of resampling, and whether Y holds classes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from jaxpls._inputs.arguments import read_units
from jaxpls._inputs.classes import holds_classes, read_targets
from jaxpls._inputs.problem import read_problem

ROWS = np.arange(60)
NOISE = np.random.default_rng(0).normal(size=(60, 10))


def units_of(x, groups=None, cv=None, **options):
    return read_units(read_problem(x, NOISE[:, 0], options), groups, cv).tolist()


@pytest.mark.parametrize("cv", [5, "loo", ROWS % 5, ROWS // 3, ROWS, [(ROWS[9:], ROWS[:9])]])
def test_folds_of_independent_rows_leave_rows_as_units(cv):
    assert units_of(NOISE, cv=cv) == units_of(NOISE[:, :1] + 0.01 * NOISE, cv=cv) == ROWS.tolist()


@pytest.mark.parametrize("size", [2, 3, 20])
def test_fold_labels_of_replicates_are_units(size):
    labels = ROWS // size
    x = NOISE[::-1][labels] + NOISE
    x[3, 2], x[:, 4] = np.nan, 7.0
    assert units_of(x, cv=labels.tolist(), missing="skip") == labels.tolist()


def test_replicates_are_found_inside_coarser_fold_labels():
    samples = ROWS // 3
    units = np.array(units_of(NOISE[samples] + 0.05 * NOISE[::-1], cv=samples % 5))
    assert (units == units[3 * samples]).all() and len(set(units)) >= 15
    assert len(set(zip(units, samples % 5, strict=True))) == len(set(units))


def test_groups_come_before_fold_labels():
    assert units_of(NOISE[ROWS // 6], ROWS // 2, ROWS // 6) == (ROWS // 2).tolist()


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "5mg"] * 30,
        np.array([["0"], ["1"]] * 30),
        pd.Series(ROWS % 2, dtype="category"),
        pd.Categorical(ROWS % 2, ordered=True),
        pd.DataFrame({"dose": ["0", "5"] * 30}),
        pl.Series(["0", "5"] * 30, dtype=pl.Enum(["0", "5"])),
    ],
)
def test_text_and_categories_are_classes(labels):
    problem, task = read_targets(NOISE, labels, {})
    assert task.codes.tolist() == problem.y.values[:, 0].tolist() == [0, 1] * 30


@pytest.mark.parametrize(
    "y", [ROWS % 2, pd.Series(ROWS % 2), NOISE, [1.0, "n/a"], [["a", "b"]], ["1,5", "2,5", "n/a"]]
)
def test_numbers_are_not_classes(y):
    assert not holds_classes(y)


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b", "a", None] * 15,
        ["a", "b", "a", np.nan] * 15,
        pd.Series(["a", "b", "a", pd.NA] * 15, dtype="string"),
        pd.Series([1, 2, 1, None] * 15, dtype="category"),
        pd.Categorical([1, 2, 1, None] * 15),
        pl.Series(["a", "b", "a", None] * 15),
        np.array(["a", "b", "a", np.nan] * 15),
        ["a", "b", "a", ""] * 15,
        ["a", "b", "a", pd.NA] * 15,
        np.ma.masked_equal(["a", "b", "a", "?"] * 15, "?"),
    ],
)
def test_a_missing_label_is_named(labels):
    with pytest.raises(ValueError, match="no label at row 3"):
        read_targets(NOISE, labels, {})
