"""Each plot shows the numbers that it says it does."""

import importlib
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, latent_data
from scipy import stats

import jaxpls

plot = pytest.importorskip("jaxpls.plot", exc_type=ImportError)
pyplot = pytest.importorskip("matplotlib.pyplot")

X, Y = latent_data()
AWKWARD = [r"$\nosuch$", "<b>", "_é'", *"abcde"]


@pytest.fixture(scope="module")
def model():
    return jaxpls.fit(X, Y, 3)


@pytest.fixture(scope="module")
def monitor():
    return jaxpls.calibrate(X, Y, 3, cv=5)


@pytest.fixture(scope="module")
def choice():
    return jaxpls.select_n_components(X, Y, 4, n_repeats=1, with_r2x=True)


def heights(ax):
    return np.array([[bar.get_height() for bar in bars] for bars in ax.containers])


def dots(ax):
    return np.asarray(ax.collections[-1].get_offsets())


def test_r2(model, choice):
    assert_close(plot.r2(choice).lines[2].get_ydata(), choice.cv.r2x)
    ax = pyplot.subplots()[1]
    assert plot.r2(model, ax=ax) is ax
    assert_close([line.get_ydata() for line in ax.lines], [model.r2x, model.r2y])
    assert_close(heights(plot.r2_per_column(model)).cumsum(axis=0), model.r2x_per_column[1:])
    assert_close(heights(plot.r2_per_column(model, "y")).sum(axis=0), model.r2y_per_column[-1])


def test_cv_curve(choice):
    ax = plot.cv_curve(choice)
    assert_close(ax.lines[0].get_ydata(), choice.cv.loss)
    assert ax.lines[1].get_xdata()[0] == choice.n_components
    band = plot.cv_curve(choice.cv, "y1").collections[0].get_paths()[0].vertices
    assert_close(band[:, 1].max(), (choice.cv.rmsecv + choice.cv.standard_error)[:, 1].max())


@pytest.mark.parametrize("method", [jaxpls.Regression(), jaxpls.SVD()], ids=["PLS", "SVD"])
def test_ellipse_is_a_contour_of_t2(method):
    model = jaxpls.fit(X, Y, 2, method=method)
    ax, scores = plot.scores(model, X), model.transform(X)
    assert_close(dots(ax), scores)
    ellipse = ax.lines[1].get_xydata()
    t2 = (ellipse @ np.linalg.inv(np.cov(scores.T)) * ellipse).sum(axis=1)
    assert_close(t2, np.full(len(t2), 2 * 899 / (30 * 28) * stats.f.ppf(0.95, 2, 28)))


def test_one_component_is_drawn_against_the_row(model):
    ax = plot.scores(model.truncate(1), X)
    assert_close(dots(ax), np.column_stack([np.arange(30), model.transform(X)[:, 0]]))


def test_inner_relation_has_slope_one(model):
    t, u = dots(plot.xy_scores(model, X, Y, 3)).T
    assert_close(t @ u / (t @ t), 1.0)
    assert_close(u @ model.transform(X)[:, :2] + 1, np.ones(2))


def test_bars(model):
    assert_close(heights(plot.loadings(model)), model.x_loadings.T)
    assert_close(heights(plot.weights(model, 2, "y")), model.y_weights.T[[1]])
    assert_close(heights(plot.coefficients(model, 1)), model.coef.T[[1]])
    assert_close(heights(plot.vip(model))[0], model.vip)
    assert_close(heights(plot.contributions(model, X[4])).sum(), model.spe(X[4]))
    assert_close(heights(plot.contributions(model, X, "t2")).sum(), model.t2(X).mean())
    assert_close(
        heights(plot.contributions(model, X[4], "score", 2)).sum(), model.transform(X)[4, 1]
    )


def test_intervals():
    result = jaxpls.jackknife(X, Y, 2)
    ends = np.array(plot.coefficients(result, 1).collections[0].get_segments())[..., 1]
    assert_close(ends.T, [result.coef.lower[:, 1], result.coef.upper[:, 1]])


def test_spectra_are_lines_over_their_wavelengths():
    x, y = latent_data(30, 100)
    wavelengths = np.arange(900, 1100, 2)
    model = jaxpls.fit(pd.DataFrame(x, columns=wavelengths), y, 2)
    ax = plot.vip(model)
    assert not ax.containers
    assert_close(ax.lines[0].get_xydata().T, [wavelengths, model.vip])
    assert len(plot.r2_per_column(model).collections) == 2


def test_observed_vs_predicted(monitor, choice):
    ax = plot.observed_vs_predicted(monitor, X, Y, 1)
    assert_close(dots(ax).T, [monitor.model.predict(X)[:, 1], Y[:, 1]])
    ends = np.array(ax.collections[0].get_segments())[..., 1]
    assert_close(ends.T, np.array(monitor.predict_interval(X))[..., 1])
    held_out = choice.cv.predictions[choice.n_components, :, 0]
    assert_close(dots(plot.observed_vs_predicted(choice))[:, 0], held_out)


def test_t2_vs_spe_names_the_flagged_rows(monitor):
    rows = pd.DataFrame([X.mean(axis=0), X[0] + 50], index=["fine", "$odd"])
    ax, check = plot.t2_vs_spe(monitor, rows), monitor.check(rows)
    assert_close(dots(ax).T, [check.t2, check.spe])
    assert [text.get_text() for text in ax.texts] == ["$odd"]


@pytest.mark.parametrize("null", [np.linspace(-1, 0, 99) ** 3, np.arange(99) % 7 / 30, np.ones(99)])
def test_permutation_null_counts_every_value(null):
    ax = plot.permutation_null(jaxpls.PermutationTest(np.array(0.5), null, np.array(0.01), "q2"))
    assert heights(ax).sum() == 99
    assert ax.lines[0].get_xdata()[0] == 0.5


def test_report_draws_names_as_typed():
    x, y = pd.DataFrame(X, columns=AWKWARD), pd.DataFrame(Y, columns=AWKWARD[:2])
    monitor = jaxpls.calibrate(x, y, 1, cv=5)
    figure = plot.report(monitor, x, y)
    figure.draw_without_rendering()  # Parsed as mathematics, the first name would raise.
    assert len(figure.axes) == 9
    assert [text.get_text() for text in figure.axes[-1].get_xticklabels()] == AWKWARD
    ax = plot.scores(monitor, x, color=AWKWARD[:3] * 10)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == AWKWARD[:3]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: plot.r2(X), TypeError, "needs a model"),
        (lambda m: plot.t2_vs_spe(m, X), TypeError, "calibrate"),
        (lambda m: plot.loadings(m, 0), ValueError, "component must be at least 1"),
        (lambda m: plot.scores(m, X, (1, 4)), ValueError, "at most 3"),
        (lambda m: plot.scores(m, X, color=[1, 2]), ValueError, "color has 2 values"),
        (lambda m: plot.coefficients(m, "z"), ValueError, "no target 'z'"),
        (lambda m: plot.observed_vs_predicted(m), TypeError, "X and Y"),
        (lambda m: plot.xy_scores(m, X, Y[:5]), ValueError, "Y has 5"),
        (lambda m: plot.vip(jax.tree.map(lambda a: np.stack([a, a]), m)), ValueError, "stack"),
    ],
)
def test_errors(model, call, error, message):
    with pytest.raises(error, match=message):
        call(model)


def test_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "jaxpls.plot")
    with pytest.raises(ImportError, match=r"jaxpls\[plot\]"):
        importlib.import_module("jaxpls.plot")
