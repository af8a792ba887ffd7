import io
from decimal import Decimal

import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, pairs_from_labels

import jaxpls

pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")

X, Y = latent_data()
FEATURES, TARGETS = list("abcdefgh"), ["u", "v"]
PREDICTIONS = textbook.fit(X, Y, 6).predict_path(X)[6]


@pytest.fixture(params=[pd, pl], ids=["pandas", "polars"])
def library(request):
    return request.param


def frame(library, values, names):
    return library.DataFrame(dict(zip(names, values.T, strict=True)))


def fit_frames(library):
    return jaxpls.fit(frame(library, X, FEATURES), frame(library, Y, TARGETS), 6)


def test_names_follow_the_model(library):
    model = fit_frames(library)
    assert (model.x_names, model.y_names) == (FEATURES, TARGETS)
    assert_close(model.predict(frame(library, X, FEATURES)), PREDICTIONS)
    assert_close(model.predict(X), PREDICTIONS)


def test_a_series_is_one_named_target(library):
    model = jaxpls.fit(X, frame(library, Y, TARGETS)["v"], 6)
    assert model.y_names == ["v"]
    assert_close(model.coef, textbook.fit(X, Y[:, 1], 6).coef[:, 0])
    assert jaxpls.fit(X, library.Series(Y[:, 1]), 6).y_names == ["y0"]


@pytest.mark.parametrize("other", [pd, pl], ids=["pandas", "polars"])
def test_columns_are_matched_by_name(library, other):
    model = fit_frames(library)
    columns = {"note": ["text"] * 30} | dict(zip(FEATURES[::-1], X.T[::-1], strict=True))
    assert_close(model.predict(other.DataFrame(columns)), PREDICTIONS)
    assert_close(model.transform_y(frame(other, Y[:, ::-1], TARGETS[::-1])), model.transform_y(Y))


def test_names_that_are_not_text():
    wavelengths = np.arange(900.0, 916, 2)
    spectra = pd.DataFrame(X, columns=wavelengths)
    model = jaxpls.fit(spectra, pd.DataFrame(Y), 6)
    assert (model.x_names[0], model.y_names) == ("900.0", ["0", "1"])
    assert_close(model.predict(spectra[wavelengths[::-1]]), PREDICTIONS)


def test_a_pandas_row_and_pandas_feature_weights_are_matched_by_name():
    x = frame(pd, X, FEATURES)
    assert_close(fit_frames(pd).predict(x.iloc[3][::-1]), PREDICTIONS[3])
    weight = pd.Series(np.arange(1.0, 9), FEATURES)
    expected = textbook.fit(X, Y, 6, feature_weight=weight.to_numpy()).coef
    assert_close(jaxpls.fit(x, Y, 6, feature_weight=weight[::-1]).coef, expected)


def test_nullable_and_mixed_types():
    values = X.copy()
    values[:, 0], values[:, 1], values[:, 2] = X[:, 0].round(), X[:, 1] > 0, X[:, 2].round(2)
    expected = textbook.fit(values, Y, 6).coef
    decimals = [Decimal(f"{value:.2f}") for value in values[:, 2]]
    plain = frame(pd, values, FEATURES)
    for x in [
        plain.astype({"a": "Int64", "b": "boolean", "c": "Float64"}),
        plain.astype({"a": "int8", "b": bool, "c": object}),
        plain.assign(c=decimals),
        frame(pl, values, FEATURES).cast({"a": pl.Int8, "b": pl.Boolean}),
        frame(pl, values, FEATURES).with_columns(c=pl.Series(decimals)),
        frame(pl, values, FEATURES).lazy(),
    ]:
        assert_close(jaxpls.fit(x, Y, 6).coef, expected)


def test_float32_frames_stay_float32(library):
    x, y = (frame(library, a.astype(np.float32), n) for a, n in [(X, FEATURES), (Y, TARGETS)])
    assert jaxpls.fit(x, y, 6).coef.dtype == np.float32


@pytest.mark.parametrize("keyword", ["cv", "groups"])
def test_labels_from_a_series(library, keyword):
    labels = list("vwxyz" * 6)
    expected = textbook.refit_press(X, Y, 6, pairs_from_labels(labels))
    categorical = pd.Series(labels, dtype="category")
    for series in library.Series(labels), library.DataFrame({"batch": labels}), categorical:
        assert_close(jaxpls.cross_validate(X, Y, 6, **{keyword: series}).press, expected)


def test_a_model_as_frames():
    model = fit_frames(pl)
    components = [f"component_{a}" for a in range(1, 7)]
    for member, rows, columns in [
        ("coef", FEATURES, TARGETS),
        ("x_loadings", FEATURES, components),
        ("y_weights", TARGETS, components),
        ("r2x_per_column", list(range(7)), FEATURES),
    ]:
        as_pandas, as_polars = model.to_frame(member), model.to_frame(member, "polars")
        assert (list(as_pandas.index), list(as_pandas.columns)) == (rows, columns)
        assert (as_polars[:, 0].to_list(), as_polars.columns[1:]) == (rows, columns)
        assert_close(as_pandas, getattr(model, member), 0)
        assert_close(as_polars[:, 1:].to_numpy(), getattr(model, member), 0)
    assert_close(model.to_frame("vip")["vip"], model.vip, 0)


def test_a_cv_result_as_a_frame():
    result = jaxpls.cross_validate(X, frame(pd, Y, ["n_components", "v"]), 6)
    q2 = result.to_frame("q2")
    assert (list(q2.index), list(q2.columns)) == (list(range(7)), ["n_components", "v"])
    assert_close(q2, result.q2, 0)


def test_unknown_members_and_backends_are_refused():
    with pytest.raises(ValueError, match="member must be one of coef"):
        fit_frames(pd).to_frame("scores")
    with pytest.raises(ValueError, match="backend must be"):
        fit_frames(pd).to_frame(backend="excel")


def test_an_absent_column_is_named(library):
    with pytest.raises(ValueError, match="X has no column 'h'"):
        fit_frames(library).predict(frame(library, X[:, :7], FEATURES[:7]))


@pytest.mark.parametrize("names", [list("abcdefgc"), [*"abcdef", 1, "1"]], ids=["same", "as text"])
def test_a_duplicate_column_is_named(names):
    with pytest.raises(ValueError, match=f"X has more than one column named '{names[-1]}'"):
        jaxpls.fit(pd.DataFrame(X, columns=names), Y, 2)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (['"1,5"', '"2,5"', "3"], "text, '1,5', at row 0, column 'b'. If that is a decimal comma"),
        (["1.5", "2.5", "<0.1"], "text, '<0.1', at row 2, column 'b'. Convert"),
    ],
)
def test_a_text_column_is_named(library, cells, message):
    text = "a,b\n" + "".join(f"{number},{cell}\n" for number, cell in enumerate(cells))
    with pytest.raises(TypeError, match=message):
        jaxpls.fit(library.read_csv(io.StringIO(text)), [1, 2, 4], 1)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.Categorical([1, 2, 3]), "column 'b' is categorical"),
        (pd.date_range("2020-01-01", periods=3), "Timestamp.* column 'b'"),
        (["1", "2", "3"], "text, '1', at row 0, column 'b'"),
        ([1j, 2, 3], "complex"),
    ],
)
def test_other_columns_that_are_not_numbers(column, message):
    with pytest.raises(TypeError, match=message):
        jaxpls.fit(pd.DataFrame({"a": [1, 2, 4], "b": column}), [1, 2, 4], 1)


def test_a_null_is_a_missing_value():
    columns = {"a": [1.0, 2, 4], "b": [1, None, 3]}
    nullable = pd.DataFrame(columns).convert_dtypes()
    for x in nullable, nullable.astype(object), pd.DataFrame(columns), pl.DataFrame(columns):
        with pytest.raises(ValueError, match="missing value at row 1, column 'b'"):
            jaxpls.fit(x, [1, 2, 4], 1)


def test_an_error_gives_the_index_label_too():
    x = pd.DataFrame({"a": [1, np.inf, 3]}, index=["first", "second", "third"])
    with pytest.raises(ValueError, match=r"row 1 \(index second\), column 'a'"):
        jaxpls.fit(x, [1, 2, 4], 1)


@pytest.mark.parametrize("name", ["Y", "sample_weight", "groups", "cv"])
def test_indexes_that_disagree(name):
    order = [0, 1, 3, 2, *range(4, 30)]
    arguments = {"Y": Y} | {name: pd.Series(np.arange(30) % 5, order)}
    with pytest.raises(ValueError, match=f"indexes of X and {name} disagree: row 2"):
        jaxpls.cross_validate(pd.DataFrame(X), **arguments)


def test_a_wide_frame_is_read_in_one_piece(library, monkeypatch):
    monkeypatch.setattr("jaxpls._inputs.tables._read_column", None)
    values, y = latent_data(n=40, p=3000)
    names = [f"{number} nm" for number in range(3000)]
    model = jaxpls.fit(frame(library, values, names), y, 4)
    assert_close(model.predict(frame(library, values[:, ::-1], names[::-1])), model.predict(values))


def test_sorted_weights_from_a_model_without_names_find_their_columns():
    vip = jaxpls.fit(X, Y, 2).to_frame("vip")["vip"]
    expected = jaxpls.fit(X, Y, 2, feature_weight=vip.to_numpy()).coef
    for weight in vip, vip.reset_index(drop=True):
        assert_close(jaxpls.fit(X, Y, 2, feature_weight=weight.sort_values()).coef, expected)


def test_masks_of_rows_in_another_order_are_refused():
    frame = pd.DataFrame(X)
    trains = pd.Series(frame.index < 20)
    assert jaxpls.cross_validate(frame, Y, 2, cv=[(trains, ~trains)]).held.min() == 20
    with pytest.raises(ValueError, match="indexes of X and cv disagree"):
        jaxpls.cross_validate(frame, Y, 2, cv=[(trains[::-1], ~trains[::-1])])
