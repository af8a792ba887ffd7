"""The plots of OPLS, classifiers and monitors show the numbers that they say they do."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, latent_data
from scipy import stats

import jaxpls

plot = pytest.importorskip("jaxpls.plot", exc_type=ImportError)
dates = pytest.importorskip("matplotlib.dates")

X, Y = latent_data(40)
y = Y[:, 0]
labels = np.where(y > np.median(y), "high", "low")
opls = jaxpls.fit(X, y, 3, method=jaxpls.OPLS())
T = opls.transform(X)


def dots(ax, number=0):
    return np.asarray(ax.collections[number].get_offsets())


def sizes(ax, side="height"):
    return np.array([[getattr(bar, f"get_{side}")() for bar in bars] for bars in ax.containers])


def correlations(columns, scores):
    return np.corrcoef(columns.T, scores.T)[: columns.shape[1], columns.shape[1] :]


def test_opls_plots_describe_the_scores_shown():
    assert_close(sizes(plot.r2_per_column(opls)), correlations(X, T).T ** 2)
    assert_close(sizes(plot.vip(opls))[0], opls.vip_predictive)
    assert_close(sizes(plot.vip(opls, "orthogonal"))[0], opls.vip_orthogonal)
    assert plot.vip(opls, "total").get_ylabel() == "VIP of the PLS model"
    share = opls.r2x_orthogonal[0]
    assert plot.scores(opls, X).get_ylabel() == f"Score 2, orthogonal ({share:.1%} of X)"
    expected = np.column_stack([T[:, 1], opls.transform_y(y)[:, 0]])
    assert_close(dots(plot.xy_scores(opls, X, y, 2)), expected)


@pytest.mark.parametrize("scale", [True, False])
def test_s_plot(scale):
    model = jaxpls.fit(X, y, 3, method=jaxpls.OPLS(), scale=scale)
    t = model.transform(X)[:, :1]
    expected = [np.cov(X.T, t.T)[-1, :-1], correlations(X, t)[:, 0]]
    assert_close(dots(plot.s_plot(model)).T, expected)


@pytest.mark.parametrize("method", [jaxpls.Regression(), jaxpls.SVD()], ids=["PLS", "SVD"])
def test_loading_scatter(method):
    model = jaxpls.fit(X, Y, 2, method=method)
    assert_close(dots(plot.loading_scatter(model)), model.x_loadings)
    ax = plot.loading_scatter(model, correlation=True)
    assert_close(dots(ax), correlations(X, model.transform(X)))
    assert_close(dots(ax, 1), correlations(Y, model.transform(X)))


def test_biplot_says_how_far_it_stretches_the_loadings():
    ax = plot.biplot(opls, X, top=1)
    longest = np.hypot(*opls.x_loadings.T[:2]).argmax()
    stretch = float(ax.get_legend().get_texts()[0].get_text().split()[-1])
    assert ax.texts[0].get_text() == f"x{longest}"
    assert_close(ax.texts[0].xy, stretch * opls.x_loadings[longest, :2])


@pytest.mark.parametrize("names", ["x{}", "gene {}", "{}"])
def test_unordered_variables_are_sorted_bars(names):
    x, target = latent_data(30, 100, 1)
    frame = pd.DataFrame(x, columns=[names.format(number) for number in range(100)])
    model = jaxpls.fit(frame, target[:, 0], 2)
    ax, order = plot.coefficients(model), np.argsort(-abs(model.coef))[:20]
    assert_close(sizes(ax, "width")[0], model.coef[order])
    assert [text.get_text() for text in ax.get_yticklabels()] == list(frame.columns[order])
    assert_close(sizes(plot.vip(model, top=5), "width")[0], np.sort(model.vip)[:-6:-1])


def test_smooth_columns_are_lines_that_break_at_gaps():
    wavelengths = np.r_[900:960, 1100:1160]
    spectra = X[:, :2] @ [np.sin(wavelengths / 20), np.cos(wavelengths / 30)]
    assert not plot.vip(jaxpls.fit(spectra, y, 2)).containers
    model = jaxpls.fit(pd.DataFrame(spectra, columns=[f"nm{w}" for w in wavelengths]), y, 2)
    np.testing.assert_array_equal(plot.vip(model).lines[0].get_xdata()[59:62], [959, np.nan, 1100])


def test_long_names_stay_apart_when_shortened():
    names = [f"{'long ' * 20}{letter}{' name' * 20}" for letter in "abcdefgh"]
    ax = plot.vip(jaxpls.fit(pd.DataFrame(X, columns=names), y, 2))
    assert [text.get_text() for text in ax.get_yticklabels()] == [f"…{c}…" for c in "abcdefgh"]


def test_permutation_lines_run_through_the_true_model():
    test = jaxpls.permutation_test(X, labels, 2, 19, statistic="q2")
    ax, likeness = plot.permutation_r2_q2(test), abs(test.correlation)
    assert_close(dots(ax).T, [likeness, test.null_r2])
    assert_close(dots(ax, 2).T, [likeness, test.null])
    slope = np.linalg.lstsq(likeness[:, None] - 1, test.null - test.observed)[0][0]
    assert_close(ax.lines[1].get_ydata(), [test.observed - slope, test.observed])


def test_labels_in_intervals_and_nested_folds():
    result = jaxpls.jackknife(X, labels, 2)
    assert_close(dots(plot.observed_vs_predicted(result, X, labels))[:, 1], 1.0 * (labels == "low"))
    nested = jaxpls.nested_cross_validate(X, labels, 2)
    assert_close(np.trapezoid(*plot.roc(nested).lines[1].get_xydata().T[::-1]), nested.auc)


def test_signed_contributions():
    row = X.mean(axis=0) - 30 * np.eye(8)[2] * opls.x_scale
    signed = sizes(plot.contributions(opls, row, signed=True))[0]
    assert_close(abs(signed), opls.spe_contributions(row))
    assert signed.argmin() == 2


def test_a_repeated_selection_gives_one_error():
    choice = jaxpls.select_n_components(X, y, 3, n_repeats=4)
    caption = plot.observed_vs_predicted(choice).texts[0].get_text()
    assert f"RMSECV {choice.cv.rmsecv[choice.n_components, 0]:.3g} over 4 repeats" in caption
    predicted = choice.cv.predictions[choice.n_components]
    assert_close(dots(plot.residuals(choice)).T, [predicted, y - predicted])


def test_roc_and_confusion():
    choice = jaxpls.select_classifier(X, labels, 3, n_repeats=2)
    count, area = choice.n_components, lambda ax: np.trapezoid(*ax.lines[1].get_xydata().T[::-1])
    assert_close(area(plot.roc(choice)), choice.cv.auc[count])
    assert_close(area(plot.roc(choice.cv, n_components=3)), choice.cv.auc[3])
    score = choice.model.class_scores(X)[:, 1]
    wins = score[labels == "low", None] > score[labels == "high"]
    assert_close(area(plot.roc(choice, X, labels)), wins.mean())
    shown = [float(text.get_text()) for text in plot.confusion(choice).texts]
    assert_close(shown, choice.cv.confusion[count][choice.cv.confusion[count] > 0])
    with pytest.raises(TypeError, match="select_classifier"):
        plot.roc(choice.model)


def test_class_ellipses_are_contours_of_each_class():
    classifier = jaxpls.fit_classifier(X, labels, 2)
    outline = plot.scores(classifier, X, color=labels).patches[0].get_xy()
    members = classifier.model.transform(X)[labels == "high"]
    offsets = outline - members.mean(axis=0)
    distances = (offsets @ np.linalg.inv(np.cov(members.T)) * offsets).sum(axis=1)
    assert_close(distances, np.full(len(outline), stats.chi2.ppf(0.95, 2)))


def test_a_monitor_draws_its_own_limits_on_the_frames_index():
    monitor = jaxpls.calibrate(X, y, 2, cv=5, confidence=0.99)
    ax = plot.scores(monitor, X)
    t2 = ((ax.lines[1].get_xydata() / monitor.model.x_score_sd) ** 2).sum(axis=1)
    assert_close(t2, np.full(len(t2), monitor.t2_limit))
    assert "99%" in ax.texts[0].get_text()
    times = pd.date_range("2024-03-01", periods=40, freq="h", tz="Asia/Tokyo")
    for statistic in "t2", "spe":
        line, limit = plot.control_chart(monitor, pd.DataFrame(X, times), statistic).lines
        assert_close(line.get_xdata(), dates.date2num(times))
        assert_close(line.get_ydata(), getattr(monitor.check(X), statistic))
        assert limit.get_ydata()[0] == getattr(monitor, f"{statistic}_limit")


def test_outliers_are_named():
    spoilt = y + 100 * np.eye(40)[7]
    index = [f"s{number}" for number in range(40)]
    ax = plot.outliers(jaxpls.find_outliers(pd.DataFrame(X, index), spoilt, 2))
    assert ax.texts[0].get_text() == "s7"
    assert ax.texts[0].xy[1] > 1
    found = jaxpls.find_outliers(X, np.where(y > np.quantile(y, 0.7), "high", "low"), 2)
    assert_close(dots(plot.outliers(found)).T, np.array([found.t2, found.spe])[:, ~found.flagged])


def test_tuning_shows_the_choice_first_and_the_honest_predictions():
    best = jaxpls.tune(X, y, {"scale": [False, 0.5, True]}, 3, outer_cv=3)
    ax = plot.tuning(best)
    assert_close(ax.images[0].get_array()[0], best.compared_loss[best.index])
    assert ax.get_yticklabels()[0].get_text() == f"scale={best.options['scale']}"
    assert_close(dots(ax, 1), [[best.n_components, 0]])
    assert_close(dots(plot.observed_vs_predicted(best))[:, 0], best.nested.predictions)


def test_selected_features():
    x, target = latent_data(30, 40, 1)
    spectra = pd.DataFrame(x, columns=range(900, 940))
    chosen = jaxpls.select_features(spectra, target, jaxpls.selectors.Intervals(4), 2, outer_cv=3)
    ax = plot.selected_features(chosen)
    assert_close(ax.lines[0].get_ydata(), x.mean(axis=0))
    spans = [(span.get_x(), span.get_x() + span.get_width()) for span in ax.patches]
    assert [any(a <= w <= b for a, b in spans) for w in spectra.columns] == chosen.mask.tolist()
    assert_close(ax.figure.axes[1].lines[0].get_ydata(), chosen.frequency)
    bars = sizes(plot.selected_features(chosen, top=40), "width")
    assert_close(bars[0].sum(), chosen.frequency[chosen.mask].sum())


def test_variables_are_those_after_the_steps():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model = jaxpls.fit(frame, y, 2, steps=[jaxpls.steps.Keep([1, 4, 5, 7])])
    for ax in plot.vip(model), plot.contributions(model, frame, signed=True):
        assert [text.get_text() for text in ax.get_xticklabels()] == list("befh")


def test_blocks():
    frame = pd.DataFrame(X, range(100, 140))
    tables = {"one": frame.iloc[:, :3], "two": frame.iloc[:, 3:]}
    model = jaxpls.fit(tables, y, 3)
    assert_close(sizes(plot.block_importance(model)), model.block_importance)
    assert_close(dots(plot.scores(model, tables, 1))[:, 0], frame.index)


def test_a_kernel_model_has_scores_but_no_variables():
    model = jaxpls.fit(X, y, 2, method=jaxpls.Kernel("rbf"))
    assert plot.scores(model, X).get_xlabel() == f"Score 1 ({model.r2y[1]:.1%} of Y)"
    for draw in plot.vip, plot.coefficients, plot.s_plot, plot.r2_per_column:
        with pytest.raises(AttributeError, match="not linear"):
            draw(model)


def test_predictive_components_alone_are_rotated_too():
    model = jaxpls.fit(X, Y, 2, method=jaxpls.OPLS())
    scores, scaled = model.transform(X), stats.zscore(X)
    assert model.n_predictive == 2
    assert_close(dots(plot.s_plot(model))[:, 1], correlations(X, scores)[:, 0])
    assert_close(model.r2x_per_component, (correlations(scaled, scores) ** 2).mean(axis=0))
    assert_close(model.r2y_per_component, (correlations(Y, scores) ** 2).mean(axis=0))


def test_an_s_plot_shows_unweighted_covariances_of_the_columns_in_use():
    model = jaxpls.fit(X, y, 2, method=jaxpls.OPLS(), feature_weight=np.arange(8.0))
    covariances = np.cov(X.T, model.transform(X)[:, 0])[1:-1, -1]
    assert_close(dots(plot.s_plot(model))[:, 0], covariances)


def test_a_class_keeps_its_colour_when_another_is_absent():
    classifier, is_low = jaxpls.fit_classifier(X, labels, 2), labels == "low"
    categories = pd.Series(labels, dtype="category")
    expected = plot.scores(opls, X, color=labels).collections[1].get_facecolor()
    for model, color in (classifier, labels), (opls, categories):
        ax = plot.scores(model, X[is_low], color=color[is_low])
        assert_close(ax.collections[0].get_facecolor(), expected)
    assert len(plot.report(classifier, X[is_low], labels[is_low]).axes) == 9
