"""Input with no right answer gets an error that names the argument, and the place or the limit."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
from helpers import latent_data

import jaxpls

X, Y = latent_data()
ROWS = np.arange(30)


def with_cell(array, position, value):
    array = array.copy()
    array[position] = value
    return array


NAN_ADVICE = r' \(1 in all\).\nPass missing="skip"'
BAD_ROWS = [
    (
        with_cell(X, (12, 3), np.nan),
        ValueError,
        "X has a missing value at row 12, column 3" + NAN_ADVICE,
    ),
    (np.ma.masked_equal(X, X[12, 3]), ValueError, "missing value at row 12, column 3" + NAN_ADVICE),
    (
        with_cell(X, (0, 7), -np.inf),
        ValueError,
        r"infinite value at row 0, column 7 \(1 in all\).$",
    ),
    (with_cell(X.astype(object), (2, 1), None), ValueError, "missing value at row 2, column 1"),
    (with_cell(X.astype(object), (2, 1), "n/a"), TypeError, "text, 'n/a', at row 2, column 1"),
    ([[1, 2], [3, "four"]], TypeError, "text, 'four', at row 1, column 1"),
    ([[1, 2], [3]], ValueError, "rows of X differ in length"),
    (X + 0j, TypeError, "X is complex"),
    (X.astype("datetime64[D]"), TypeError, "X must hold real numbers, not datetime64"),
    (scipy.sparse.csr_array(X), TypeError, "X is sparse"),
    (None, TypeError, "X must be an array or a data frame, not None"),
    ("data.csv", TypeError, "X must be an array or a data frame, not 'data.csv'"),
    ({"a": X[:, 0]}, TypeError, "X must be an array or a data frame"),
]
BAD_ARGUMENTS = [
    *(({"X": rows}, error, message) for rows, error, message in BAD_ROWS),
    ({"Y": with_cell(Y, (5, 1), np.nan)}, ValueError, "Y has a missing value at row 5, column 1"),
    ({"Y": Y[:29]}, ValueError, "X has 30 rows, but Y has 29"),
    ({"X": X[:1], "Y": Y[:1]}, ValueError, "X has 1 rows?. A fit needs 2"),
    ({"X": X[:, :0]}, ValueError, "X has no columns"),
    ({"X": X[None]}, ValueError, r"not shape \(1, 30, 8\). To fit a stack .* jax.vmap"),
    ({"count": -1}, ValueError, "components must be at least 0, not -1"),
    ({"count": 9}, ValueError, "components is 9, but can be at most 8"),
    ({"count": 3, "method": jaxpls.Canonical()}, ValueError, "at most 2, with .*Canonical"),
    ({"count": 2.0}, TypeError, "components must be an integer, not 2.0"),
    ({"count": True}, TypeError, "components must be an integer, not True"),
    ({"sample_weight": ROWS - 1}, ValueError, "sample_weight must be 0 or more, but is -1"),
    ({"sample_weight": 0 * ROWS}, ValueError, "sample_weight is above zero for 0 rows"),
    ({"sample_weight": ROWS[1:]}, ValueError, "X has 30 rows, but sample_weight has 29"),
    ({"sample_weight": ROWS * np.nan}, ValueError, "sample_weight has a missing value at row 0"),
    ({"sample_weight": X}, ValueError, "sample_weight needs one value for each row"),
    ({"feature_weight": -np.ones(8)}, ValueError, "feature_weight must be 0 or more"),
    ({"feature_weight": np.ones(7)}, ValueError, "X has 8 columns, but feature_weight has 7"),
    ({"scale": -1}, ValueError, "scale is the power .* 0 or more, not -1"),
    ({"scale_y": "pareto"}, TypeError, "scale_y must be True, False or one number"),
    ({"center": 0.5}, ValueError, "center must be True or False"),
    ({"method": jaxpls.Canonical}, TypeError, "method must be an instance"),
    ({"centre": False}, TypeError, "Unknown keyword 'centre'. The options are .*center"),
]
BAD_FOLDS = [
    ({"cv": 1}, ValueError, "cv must be at least 2"),
    ({"cv": 31}, ValueError, "cv is 31, but can be at most 30, the number of rows"),
    ({"cv": 5, "groups": ROWS % 4}, ValueError, "at most 4, the number of groups"),
    ({"cv": 0.2}, TypeError, "cv must be an integer"),
    ({"cv": "LOO"}, ValueError, 'cv must be a fold count, "loo"'),
    ({"cv": None}, TypeError, 'cv must be a fold count, "loo"'),
    ({"cv": []}, ValueError, "cv has no folds"),
    ({"cv": ROWS[1:] % 5}, ValueError, "X has 30 rows, but cv has 29"),
    ({"cv": 0 * ROWS}, ValueError, "Fold 0 of cv leaves 0 training row"),
    ({"cv": ROWS > 0}, ValueError, "Fold 1 of cv leaves 1 training row"),
    ({"cv": ROWS % 2, "sample_weight": ROWS % 2}, ValueError, "Fold 1 of cv leaves 0 training"),
    ({"cv": [([], [1])]}, ValueError, "Fold 0 of cv has no training rows"),
    ({"cv": [([0, 1], [])]}, ValueError, "Fold 0 of cv has no test rows"),
    ({"cv": [([0, 0], [1])]}, ValueError, "Fold 0 of cv leaves 1 training row"),
    ({"cv": [([0, 1], [30])]}, ValueError, "Fold 0 of cv names row 30, but X has 30 rows"),
    ({"cv": [([0, 1], [2.0])]}, TypeError, "Fold 0 of cv needs a list of integers as its test"),
    ({"cv": [([0, 1, 2], [2])]}, ValueError, "tests on row 2, and trains on that row"),
    ({"cv": [ROWS[:15], ROWS[15:]]}, ValueError, r"Fold 0 of cv must be a \(train, test\) pair"),
    ({"cv": [([1, 2], [0])], "sample_weight": ROWS}, ValueError, "zero for every row that cv"),
    ({"cv": [([0, 2], [1])], "groups": ROWS // 2}, ValueError, "that row or its group"),
    ({"cv": ROWS % 2, "groups": ROWS // 2}, ValueError, "cv splits the group of row"),
    ({"cv": "loo", "n_repeats": 2}, ValueError, "n_repeats needs cv to be a fold count"),
    ({"n_repeats": 0}, ValueError, "n_repeats must be at least 1"),
    ({"groups": ROWS[1:]}, ValueError, "X has 30 rows, but groups has 29"),
    ({"groups": X}, ValueError, "groups needs one label for each row"),
    ({"groups": with_cell(ROWS * 1.0, 4, np.nan)}, ValueError, "groups has no label at row 4"),
    ({"groups": ["a", None] * 15}, ValueError, "groups has no label at row 1"),
    ({"groups": ["a", np.nan] * 15}, ValueError, "groups has no label at row 1"),
    ({"groups": ["1", 1] * 15}, TypeError, "groups mixes types of label"),
    ({"random_state": -1}, ValueError, "random_state must be at least 0"),
    ({"rule": "best"}, ValueError, "rule must be one of '1se'"),
]


def named_by_message(cases):
    return [pytest.param(*case, id=case[-1]) for case in cases]


@pytest.mark.parametrize("function", [jaxpls.fit, jaxpls.cross_validate])
@pytest.mark.parametrize(("changes", "error", "message"), named_by_message(BAD_ARGUMENTS))
def test_bad_arguments(function, changes, error, message):
    arguments = {"X": X, "Y": Y, "count": 2} | changes
    with pytest.raises(error, match=message):
        function(arguments.pop("X"), arguments.pop("Y"), arguments.pop("count"), **arguments)


@pytest.mark.parametrize(("changes", "error", "message"), named_by_message(BAD_FOLDS))
def test_bad_folds(changes, error, message):
    with pytest.raises(error, match=message):
        jaxpls.select_n_components(X, Y, 2, **changes)


@pytest.mark.parametrize(("rows", "error", "message"), named_by_message(BAD_ROWS))
def test_bad_new_rows(rows, error, message):
    with pytest.raises(error, match=message):
        jaxpls.fit(X, Y, 2).predict(rows)


@pytest.mark.parametrize("method", ["predict", "predict_path", "transform", "t2", "spe"])
@pytest.mark.parametrize("count", [0, 2])
def test_a_bad_cell_is_found_even_in_a_column_that_the_model_ignores(method, count):
    model = jaxpls.fit(X, Y, count, feature_weight=np.arange(8))
    with pytest.raises(ValueError, match="row 4, column 0"):
        getattr(model, method)(with_cell(X, (4, 0), np.nan))


def test_a_bad_cell_in_a_jax_array():
    with pytest.raises(ValueError, match="missing value at row 12, column 3"):
        jaxpls.fit(jnp.asarray(with_cell(X, (12, 3), np.nan)), Y, 2)


def test_what_a_model_refuses():
    model = jaxpls.fit(X, Y, 2)
    with pytest.raises(ValueError, match=r"shape \(30, 7\), but the model takes rows of 8"):
        model.predict(X[:, :7])
    with pytest.raises(ValueError, match="n_components is 3, but can be at most 2"):
        model.predict(X, n_components=3)
    with pytest.raises(ValueError, match="n_components must be at least 0"):
        model.truncate(-1)


def test_shapes_and_counts_are_checked_under_jit():
    with pytest.raises(ValueError, match="X has 30 rows, but Y has 29"):
        jax.jit(lambda X, Y: jaxpls.fit(X, Y, 2))(X, Y[:29])
    with pytest.raises(ValueError, match="max_components is 9, but can be at most 8"):
        jax.jit(lambda X, Y: jaxpls.cross_validate(X, Y, 9))(X, Y)


def test_folds_that_cannot_fit_in_memory():
    with pytest.raises(MemoryError, match="Lower n_repeats"):
        jaxpls.cross_validate(X, Y, 2, n_repeats=10**12)


def test_results_that_cannot_fit_in_memory(monkeypatch):
    monkeypatch.setattr("jaxpls._inputs.checks.host_bytes", lambda: 1e9)
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2, 1000, 1000))
    with pytest.raises(MemoryError, match="Use fewer folds, repeats or components"):
        jaxpls.cross_validate(x, y, 500, cv="loo")
    with pytest.raises(MemoryError, match="Pass fewer rows at a time"):
        jaxpls.fit(X, Y, 8).predict_path(np.broadcast_to(X[0].astype(float), (10**7, 8)))
