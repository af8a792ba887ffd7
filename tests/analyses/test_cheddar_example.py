"""The cheddar example of Kevin Dunn's Process Improvement Using Data."""

import numpy as np
import pytest
from helpers import cheddar

import jaxpls


@pytest.fixture(scope="module")
def choice():
    return jaxpls.select_n_components(*cheddar(), random_state=0)


def test_the_printed_figures(choice):
    assert choice.n_components == choice.model.n_components == 1
    assert choice.cv.rmsecv_total[1:].round(2).tolist() == [10.88, 11.02, 11.08]
    assert choice.cv.q2_total[1:].round(3).tolist() == [0.537, 0.525, 0.519]


def test_the_longer_figures_of_process_improve(choice):
    np.testing.assert_allclose(choice.cv.rmsecv[1:, 0], [10.87656, 11.02051, 11.08148], 0, 5e-6)
    np.testing.assert_allclose(choice.cv.q2[1:, 0], [0.5369, 0.52456, 0.51928], 0, 5e-6)


def test_the_selection_prints_the_figures_and_the_choice(choice):
    heading, titles, *rows, note = str(choice).splitlines()
    assert heading == "Cross-validation: 30 rows, 50 folds"
    assert titles.split() == ["components", "RMSECV", "SE", "Q2"]
    count, rmsecv, _, q2, *mark = rows[1].split()
    assert (count, rmsecv, q2, mark) == ("1", "10.88", "0.537", ["<-", "chosen"])
    assert ["chosen" in row for row in rows] == [False, True, False, False]
    assert note == "Rule '1se' chose 1 component(s)."
