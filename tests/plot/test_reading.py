"""Plots read rows, targets, labels and colours as the fits do."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, latent_data

import jaxpls

plot = pytest.importorskip("jaxpls.plot", exc_type=ImportError)

_X, _Y = latent_data(39)
X = pd.DataFrame(_X, columns=list("abcdefgh"), index=range(50, 89))
y = pd.Series(_Y[:, 0], X.index, name="y")
is_high = y > y.median()
model = jaxpls.fit(X, y, 2)


def drawn(ax):
    return np.vstack([dots.get_offsets() for dots in ax.collections])


@pytest.mark.parametrize(
    "draw",
    [
        lambda series: plot.observed_vs_predicted(model, X, series),
        lambda series: plot.residuals(model, X, series),
        lambda series: plot.xy_scores(model, X, series),
        lambda series: plot.report(model, X, series),
        lambda series: plot.scores(model, X, color=series),
        lambda series: plot.biplot(model, X, color=series > 2),
        lambda series: plot.roc(jaxpls.fit_classifier(X, is_high, 1), X, series > y.median()),
    ],
)
def test_a_series_in_another_order_is_refused(draw):
    with pytest.raises(ValueError, match=r"indexes of X and .* disagree"):
        draw(y.sort_values())


@pytest.mark.parametrize("classes", [(1, 2), (-1, 0), ("a", "b"), (False, True), (3, 5, 9)])
def test_labels_are_coded_as_the_classifier_codes_them(classes):
    codes = np.argsort(np.argsort(y.to_numpy())) * len(classes) // len(y)
    labels = np.array(classes)[codes]
    classifier = jaxpls.fit_classifier(X, labels, 2)
    last = len(classifier.model.y_names) - 1
    expected = np.column_stack([classifier.class_scores(X)[:, -1], labels == classes[-1]])
    indicators = np.eye(len(classes))[codes][:, -1 - last :]
    for source, Y in (classifier, labels), (classifier.model, labels), (classifier, indicators):
        assert_close(drawn(plot.observed_vs_predicted(source, X, Y, last)), expected)


def test_an_unknown_label_is_named():
    classifier = jaxpls.fit_classifier(X, np.where(is_high, "a", "b"), 1)
    with pytest.raises(ValueError, match="label 'c'"):
        plot.observed_vs_predicted(classifier, X, np.where(is_high, "a", "c"))


@pytest.mark.parametrize(
    "color",
    [
        y.where(is_high),
        (y > 3).astype(float).where(is_high),
        pd.Series("a", X.index).where(is_high),
        pd.Series(range(39), X.index, "Int64").where(is_high),
        pd.Series(1, X.index, "category").where(is_high),
        [None] * 39,
        [f"id {number}" for number in range(39)],
    ],
)
def test_every_row_is_drawn(color):
    shown = drawn(plot.scores(model, X, color=color))
    assert_close(np.sort(shown, axis=0), np.sort(model.transform(X), axis=0))


@pytest.mark.parametrize("names", [np.arange(13), np.array(list("abcdefghijklm"))])
def test_thirteen_classes_look_different(names):
    ax = plot.scores(model, X, color=np.tile(names, 3))
    assert len({tuple(dots.get_facecolor()[0]) for dots in ax.collections}) == 13
    assert len(ax.get_legend().get_texts()) == 13


def test_rows_go_by_the_frames_labels():
    odd = X.copy()
    odd.loc[61] += 40 * model.x_loadings[:, 0] * model.x_scale
    assert plot.scores(model, odd).texts[1].get_text() == "61"
    assert plot.residuals(model, odd, y).texts[0].get_text() == "61"
    assert_close(drawn(plot.scores(model, X, 1))[:, 0], X.index)
    assert_close(drawn(plot.scores(model, X.iloc[3]))[0], model.transform(X)[3])


def test_estimators():
    estimators = pytest.importorskip("jaxpls.sklearn", exc_type=ImportError)
    with pytest.raises(ValueError, match="not fitted"):
        plot.vip(estimators.PLSRegression())
    fitted = estimators.PLSRegression().fit(X, y)
    assert_close(drawn(plot.scores(fitted, X)), fitted.transform(X))
    tuned = estimators.PLS().fit(X, y)
    assert plot.cv_curve(tuned).lines[1].get_xdata()[0] == tuned.n_components_
    classifier = estimators.PLSDA(2).fit(X, is_high + 1)
    assert_close(drawn(plot.observed_vs_predicted(classifier, X, is_high + 1))[:, 1], 1.0 * is_high)
