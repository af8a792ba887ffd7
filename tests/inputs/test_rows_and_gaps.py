"""One row as a series, columns that may be absent, and empty rows and columns."""

import numpy as np
import pytest
from helpers import assert_close, latent_data

import jaxpls
from jaxpls._inputs.tables import read_table

pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")

X, Y = latent_data()
IDS = [f"s{row}" for row in range(30)]
NAMES = pytest.mark.parametrize(
    "names", [["a"], ["a", "b"], list("abcdefgh"), [0], [0, 1], [1100.0], [1100, 1102]], ids=str
)


def frame(names):
    return pd.DataFrame(X[:, : len(names)], columns=pd.Index(names, dtype=object))


@NAMES
@pytest.mark.parametrize("row", [0, 3])
def test_a_row_with_an_id_gives_that_rows_prediction(names, row):
    x = frame(names)
    model = jaxpls.fit(x, Y, 1)
    table = x.assign(id=IDS, day=pd.Timestamp("2020-01-01"))
    assert_close(model.predict(table.iloc[row][::-1]), model.predict(x)[row])
    assert_close(model.predict(table.convert_dtypes().iloc[row]), model.predict(x)[row])


@pytest.mark.parametrize("name", ["a", 0, 7])
def test_the_only_feature_as_a_series_is_a_column(name):
    x = pd.DataFrame({name: X[:, 0]})
    model = jaxpls.fit(x, Y, 1)
    for column in x[name], x[name].rename(None), x[name].set_axis(IDS):
        assert_close(model.predict(column), model.predict(x))
        assert_close(model.predict(column[::-1]), model.predict(x)[::-1])


def test_a_bad_cell_of_a_row_is_named_by_its_column():
    model = jaxpls.fit(frame(["a", "b"]), Y, 1)
    with pytest.raises(TypeError, match=r"text, '<0\.1', at row 0, column 'b'"):
        model.predict(pd.Series({"id": "s1", "b": "<0.1", "a": 1.0}))
    with pytest.raises(ValueError, match="missing value at row 0, column 'b'"):
        model.predict(pd.Series({"id": "s1", "b": pd.NA, "a": 1.0}))


@NAMES
@pytest.mark.parametrize("targets", ["u", ["u", "v"]], ids=str)
def test_moments_take_one_row(names, targets):
    x, y, weight = frame(names), pd.DataFrame(Y, columns=["u", "v"])[targets], np.arange(1.0, 31)
    moments = jaxpls.Moments.from_data(x[:28], y[:28], weight[:28])
    moments = moments.update(x.assign(id=IDS).iloc[28][::-1], y.iloc[28], weight[28])
    moments = moments.update(x.to_numpy()[29], y.to_numpy()[29], weight[29])
    expected = jaxpls.Moments.from_data(x, y, weight)
    assert_close(moments.cross_covariance, expected.cross_covariance)
    assert (moments.n_samples, moments.layout) == (30, expected.layout)


def test_optional_columns_are_zero_if_absent():
    columns, wanted = {"d": [4.0], "id": ["s"], "a": [1.0]}, ("a", "b", "c", "d")
    for data in pd.DataFrame(columns), pl.DataFrame(columns), pd.DataFrame(columns).iloc[0]:
        table = read_table("X", data, wanted, optional=("a", "b", "c"))
        assert (table.values.ravel().tolist(), table.columns) == ([1, 0, 0, 4], wanted)
        with pytest.raises(ValueError, match="no column 'c'"):
            read_table("X", data, wanted, optional=("b",))
    numbered = read_table("X", pd.Series([1.0, 2.0]), ("0", "1", "2"), optional=("2",))
    assert numbered.values.tolist() == [1, 2, 0]


@pytest.mark.parametrize("function", [jaxpls.fit, jaxpls.cross_validate])
def test_the_first_message_names_an_empty_column_or_row(function):
    x, y = frame(list("abc")), pd.DataFrame(Y)
    longer = x.reindex(range(32))
    for arguments, message in [
        ((x.assign(blank=np.nan), y), r"X has no value in column 'blank' \(1 such\)"),
        ((x, y.assign(blank=np.nan)), "Y has no value in column 'blank'"),
        ((longer, np.arange(32)), r"X has no value in row 30 \(2 such\)"),
        ((longer, y.reindex(range(32))), "X has no value in row 30"),
    ]:
        with pytest.raises(ValueError, match=message) as error:
            function(*arguments, 2)
        assert "skip" not in str(error.value)
    with pytest.raises(ValueError, match="X has no value in row 30"):
        function(longer, y[0].reindex(range(32)), 2)


def test_new_rows_may_skip_an_empty_column_but_not_an_empty_row():
    x = frame(list("abc"))
    model = jaxpls.fit(x, Y, 2)
    with pytest.raises(ValueError, match='missing="skip"'):
        model.predict(x.assign(b=np.nan))
    with pytest.raises(ValueError, match="X has no value in row 30"):
        model.predict(x.reindex(range(31)))


def test_an_ordered_categorical_is_refused():
    x = pd.DataFrame({"a": [1, 2, 4], "b": pd.Categorical([1, 2, 3], ordered=True)})
    with pytest.raises(TypeError, match="column 'b' is categorical"):
        jaxpls.fit(x, [1, 2, 4], 1)


@pytest.mark.parametrize("kind", [pl.Int8, pl.Int16, pl.UInt16])
def test_short_integers_with_a_null_are_fitted_in_float64(kind):
    x = pl.DataFrame({"a": [1, 2, 4, 7], "b": [1, None, 3, 2]}).cast(kind)
    y = np.float32([1, 2, 4, 5])
    assert jaxpls.fit(x, y, 1, missing="skip").coef.dtype == np.float64
    assert read_table("X", x["b"]).values.dtype == np.float64
    assert read_table("X", x.cast({"a": pl.Float32})).values.dtype == np.float32


@pytest.mark.parametrize(("name", "given"), [("Fat", "fat "), (900.0, 900), (900, "900.0")])
def test_a_name_that_nearly_matches_is_pointed_out(name, given):
    with pytest.raises(ValueError, match=f"no column '{name}'.* rename '{given}'"):
        jaxpls.fit(frame(["a", name]), Y, 1).predict(frame(["a", given]))


def test_a_file_read_with_the_wrong_separator_is_told_so():
    table = pd.DataFrame({"a;b": ["1;2", "3;5", "4;4"]})
    with pytest.raises(TypeError, match="separator is ';'"):
        jaxpls.fit(table, [1, 2, 4], 1)
    with pytest.raises(ValueError, match="separator is ';'"):
        jaxpls.fit(frame(["a", "b"]), Y, 1).predict(table)


def test_new_rows_can_do_without_the_columns_that_have_no_weight():
    table = frame(list("abcd"))
    model = jaxpls.fit(table, Y, 2, feature_weight=[1, 0, 1, 0])
    assert_close(model.predict(table[["c", "a"]]), model.predict(table))
