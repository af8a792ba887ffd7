import numpy as np
from helpers import assert_close


def test_two_rows_and_one_feature(run):
    model = run.fit(np.array([[1.0], [3.0]]), np.array([5.0, 1.0]), 1)
    assert_close(model.coef, [-2.0])
    assert_close(model.intercept, 7.0)
    assert_close(model.predict([[0.0], [2.0], [4.0]]), [7.0, 3.0, -1.0])


def test_two_training_rows_and_one_feature(run):
    X, y = np.array([[0.0], [1.0], [3.0]]), np.array([0.0, 2.0, 3.0])
    result = run.cross_validate(X, y, 1, scheme="loo")
    assert_close(result.predictions, [[2.5, 1.5, 1.0], [1.5, 1.0, 6.0]])
    assert_close(result.press, [[10.5], [12.25]])
