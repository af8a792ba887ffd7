import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, latent_data
from sklearn import metrics

import jaxpls
from jaxpls._analyses.evaluation import evaluate
from jaxpls.sklearn import PLS, PLSDA, PLSRegression

VALUES, TARGETS = latent_data(70)
X, Y = pd.DataFrame(VALUES, columns=list("abcdefgh")), pd.DataFrame(TARGETS, columns=["u", "<v>"])
LABELS = pd.qcut(Y["u"], [0, 0.2, 0.5, 1], ["low", "mid", "top"]).astype(str)
FIGURES = "rmsep", "bias", "sep", "slope", "r2", "rpd"


@pytest.fixture(scope="module")
def model():
    return jaxpls.fit(X[:40], Y[:40], 3)


@pytest.fixture(scope="module")
def classifier():
    return jaxpls.fit_classifier(X[:40], LABELS[:40], 2)


def by_definition(observed, predicted):
    errors = predicted - observed
    return [
        metrics.root_mean_squared_error(observed, predicted),
        errors.mean(),
        errors.std(ddof=1),
        np.polyfit(observed, predicted, 1)[0],
        metrics.r2_score(observed, predicted),
        observed.std(ddof=1) / errors.std(ddof=1),
    ]


def test_the_figures_leave_out_missing_reference_values(model):
    y, predicted = Y[40:].copy(), model.predict(X[40:])
    y.loc[[41, 50], "u"] = np.nan
    result = evaluate(model, X[40:].iloc[:, ::-1], y.iloc[:, ::-1])
    assert result.n_samples.tolist() == [28, 30]
    for target, observed in enumerate(y.to_numpy().T):
        known = ~np.isnan(observed)
        expected = by_definition(observed[known], predicted[known, target])
        assert_close([getattr(result, name)[target] for name in FIGURES], expected)
    assert_close(result.to_frame().loc[["u", "<v>"], "sep"], result.sep, 0)
    assert result.to_frame("polars").columns == ["target", "n_samples", *FIGURES]
    assert f"{result.rmsep[0]:#.4g}" in repr(result) and "2 missing" in repr(result)
    assert "&lt;v&gt;" in result._repr_html_()


def test_whatever_holds_a_model_will_do():
    x, y = X[:40], Y["u"][:40]
    selection = jaxpls.select_n_components(x, y)
    count = selection.n_components
    expected = by_definition(Y["u"][40:].to_numpy(), selection.model.predict(X[40:]))[0]
    estimators = PLS(count).fit(x, y), PLSRegression(count).fit(x, y)
    for holder in selection, jaxpls.calibrate(x, y, count), *estimators:
        assert_close(evaluate(holder, X[40:], Y["u"][40:]).rmsep, [expected])


@pytest.mark.filterwarnings("error")
def test_figures_without_a_meaning_are_nan(model):
    one_row = evaluate(model, X.iloc[50], Y.iloc[50])
    assert_close(one_row.bias, model.predict(X)[50] - TARGETS[50])
    assert np.isnan([one_row.sep, one_row.slope, one_row.r2, one_row.rpd]).all()
    result = evaluate(model, X, Y.assign(**{"u": 0.1, "<v>": np.nan}))
    assert np.isfinite([result.rmsep[0], result.bias[0], result.sep[0]]).all()
    assert np.isnan([result.slope, result.r2, result.rpd]).all() and np.isnan(result.rmsep[1])


def test_holes_in_x_are_as_in_predict(model):
    holed = X.mask(np.eye(70, 8, dtype=bool))
    with pytest.raises(ValueError, match='missing="skip"'):
        evaluate(model, holed, Y)
    result = evaluate(model, holed, Y, missing="skip")
    assert_close(result.predicted, model.predict(holed, missing="skip"))


def test_a_classifier(classifier):
    x, labels = X[40:], LABELS[40:]
    given = classifier.predict(x)
    for holder in classifier, PLSDA(2).fit(X[:40], LABELS[:40]):
        result = evaluate(holder, x, labels.astype("category"))
        assert result.confusion.tolist() == metrics.confusion_matrix(labels, given).tolist()
    assert_close(result.class_error, 1 - metrics.recall_score(labels, given, average=None))
    assert_close(result.error, 1 - metrics.accuracy_score(labels, given))
    assert_close(result.balanced_error, 1 - metrics.balanced_accuracy_score(labels, given))
    assert result.to_frame().loc["mid", "as top"] == result.confusion[1, 2]
    assert f"balanced error {result.balanced_error:.3f}" in repr(result)


def test_a_class_that_the_test_set_lacks(classifier):
    whole, rest = evaluate(classifier, X, LABELS), LABELS != "low"
    result = evaluate(classifier, X[rest], LABELS[rest])
    assert result.confusion.tolist() == [[0, 0, 0], *whole.confusion[1:].tolist()]
    assert np.isnan(result.class_error[0])
    assert_close(result.balanced_error, whole.class_error[1:].mean())


def test_bad_input_is_named(model, classifier):
    for holder, y, message in [
        (model, Y[::-1], "indexes of X and Y disagree"),
        (model, Y[["u"]], "no column '<v>'"),
        (model, TARGETS[:, 0], r"1 column\(s\), but the model has 2"),
        (model, TARGETS[:9], "X has 70 rows, but Y has 9"),
        (model, Y * np.inf, "infinite value at row 0"),
        (model, Y * np.nan, "no values"),
        (jaxpls.fit(X, Y["u"], 1), Y["<v>"], "named '<v>', but the model predicts 'u'"),
        (classifier, LABELS[::-1], "indexes of X and Y disagree"),
        (classifier, LABELS.mask(X.index == 4), "no label at row 4"),
        (classifier, LABELS.mask(X.index == 4, "new"), "label 'new' at row 4"),
        (classifier, np.arange(70) % 3, "label 0 at row 0"),
        (PLS(), Y, "not fitted"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluate(holder, X, y)
    with pytest.raises(TypeError, match="not a DataFrame"):
        evaluate(X.assign(model=1), Y, model)


def test_rows_in_blocks_are_checked_against_the_index():
    blocks = {"first": X.iloc[:, :3], "second": X.iloc[:, 3:]}
    model = jaxpls.fit(blocks, Y, 2)
    assert_close(evaluate(model, blocks, Y).predicted, model.predict(X))
    with pytest.raises(ValueError, match="indexes of X and Y disagree"):
        evaluate(model, blocks, Y[::-1])
