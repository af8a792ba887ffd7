import pickle
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
import textbook
from helpers import assert_close, pairs_from_labels
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.model_selection import StratifiedKFold

import jaxpls
from jaxpls import OPLS, Regression
from jaxpls._results.probabilities import fit_sharpness

N = 60
FOLDS = np.arange(N) % 5


def classes_data(k, distance=1.0, seed=0):
    """Overlapping classes of unequal size."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat(np.arange(k), {2: [40, 20], 3: [30, 20, 10]}[k]))
    centres = 0.7 * distance * rng.standard_normal((k, 8))
    return (centres[codes] + rng.standard_normal((N, 8))) * rng.uniform(1, 4, 8), codes


def textbook_scores(X, codes, rows, train=slice(None), **options):
    """Class scores for 0 to 3 components."""
    k = codes.max() + 1
    return textbook.fit(X[train], np.eye(k)[codes[train]], 3, **options).predict_path(rows)


def held_out_scores(X, codes, weight=None):
    weight = np.ones(N) if weight is None else weight
    scores = np.empty((4, N, codes.max() + 1))
    for train, test in pairs_from_labels(FOLDS):
        scores[:, test] = textbook_scores(X, codes, X[test], train, sample_weight=weight[train])
    return scores


@pytest.mark.parametrize("k", [2, 3])
def test_scores_and_labels_are_those_of_regression_on_indicators(k):
    X, codes = classes_data(k)
    options = {"scale": False, "feature_weight": np.arange(8.0)}
    classifier = jaxpls.fit_classifier(X, codes, 3, **options)
    expected = textbook_scores(X, codes, X, **options)
    assert_close(classifier.class_scores(X), expected[3])
    np.testing.assert_array_equal(classifier.predict(X), expected[3].argmax(axis=1))
    np.testing.assert_array_equal(classifier.predict(X, n_components=1), expected[1].argmax(axis=1))
    assert classifier.model.coef.shape == ((8,) if k == 2 else (8, 3))


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("weight", [np.ones(N), np.arange(N) % 4.0])
def test_errors_equal_those_of_refitting(k, weight):
    X, codes = classes_data(k)
    result = jaxpls.cross_validate_classifier(X, codes, 3, cv=FOLDS, sample_weight=weight)
    weight = weight / weight[weight > 0].mean()
    for count, given in enumerate(held_out_scores(X, codes, weight).argmax(axis=-1)):
        confusion = confusion_matrix(codes, given, sample_weight=weight)
        accuracy = balanced_accuracy_score(codes, given, sample_weight=weight)
        assert_close(result.confusion[count], confusion)
        assert_close(result.class_error[count], 1 - np.diag(confusion) / confusion.sum(axis=1))
        assert result.error[count] == pytest.approx(np.average(given != codes, weights=weight))
        assert result.balanced_error[count] == pytest.approx(1 - accuracy)


def test_the_standard_error_is_the_spread_between_stratified_folds():
    X, codes = classes_data(3)
    result = jaxpls.cross_validate_classifier(X, codes, 3)
    per_fold = [
        1 - balanced_accuracy_score(codes[rows], given[2])
        for rows, given in zip(result.held, result.fold_classes, strict=True)
    ]
    assert all(np.bincount(codes[rows]).tolist() == [6, 4, 2] for rows in result.held)
    assert result.loss_standard_error[2] == pytest.approx(np.std(per_fold, ddof=1) / 5**0.5)


@pytest.mark.parametrize("k", [2, 3])
def test_probabilities_come_from_held_out_scores_and_agree_with_the_labels(k):
    X, codes = classes_data(k)
    classifier = jaxpls.fit_classifier(X, codes, 3, cv=FOLDS)
    assert_close(
        classifier.sharpness, fit_sharpness(held_out_scores(X, codes)[3], np.eye(k)[codes])
    )
    assert classifier.sharpness < fit_sharpness(classifier.class_scores(X), np.eye(k)[codes])
    chance = classifier.predict_proba(X)
    assert_close(chance.sum(axis=1), np.ones(N))
    np.testing.assert_array_equal(chance.argmax(axis=1), classifier.predict(X))
    assert_close(classifier.predict_proba(X[7]), chance[7])
    assert classifier.predict(X[7]) == classifier.predict(X)[7]


def test_weights_equal_repeated_rows():
    X, codes = classes_data(3)
    times = np.tile([0, 1, 2], N // 3)
    rows = np.repeat(np.arange(N), times)
    weighted = jaxpls.fit_classifier(X, codes, 3, cv=FOLDS, sample_weight=times)
    repeated = jaxpls.fit_classifier(X[rows], codes[rows], 3, cv=FOLDS[rows])
    assert_close(weighted.predict_proba(X), repeated.predict_proba(X))


def test_balanced_gives_every_class_the_same_total_weight():
    X, codes = classes_data(3)
    classifier = jaxpls.fit_classifier(X, codes, 3, balanced=True)
    expected = textbook_scores(X, codes, X, sample_weight=1 / np.bincount(codes)[codes])
    assert_close(classifier.class_scores(X), expected[3])


@pytest.mark.parametrize(
    "convert",
    [
        lambda codes: np.array(["a", "b <é>"])[codes].tolist(),
        lambda codes: np.array([b"a", b"b"])[codes],
        lambda codes: np.array(["a", "b"], np.dtypes.StringDType())[codes],
        lambda codes: codes.astype(bool),
        lambda codes: (2 * codes - 1).astype(np.int8),
        lambda codes: codes + 0.5,
        lambda codes: codes.astype("datetime64[ns]"),
        lambda codes: pd.Series(np.array(["a", "b"])[codes], dtype="category"),
        lambda codes: pd.DataFrame({"kind": np.array(["a", "b"])[codes]}),
        lambda codes: pl.Series(np.array(["a", "b"])[codes]),
    ],
)
def test_labels_come_back_as_they_went_in(convert):
    X, codes = classes_data(2, distance=8)
    labels = convert(codes)
    classifier = pickle.loads(pickle.dumps(jaxpls.fit_classifier(X, labels, 3)))
    expected = np.asarray(labels).ravel()
    np.testing.assert_array_equal(classifier.predict(X), expected)
    assert classifier.predict(X).dtype == expected.dtype


@pytest.mark.parametrize("rule", ["1se", "min"])
def test_selection_goes_by_balanced_error(rule):
    X, codes = classes_data(3)
    choice = jaxpls.select_classifier(X, codes, 4, n_repeats=1, rule=rule)
    error, best = choice.cv.balanced_error, choice.cv.balanced_error.argmin()
    limit = error[best] + (choice.cv.loss_standard_error[best] if rule == "1se" else 0)
    assert choice.n_components == np.flatnonzero(error <= limit)[0] > 0
    refit = jaxpls.fit_classifier(X, codes, choice.n_components)
    assert_close(choice.model.predict_proba(X), refit.predict_proba(X))
    assert "<- chosen" in repr(choice)


def test_noise_gives_no_components_and_the_class_shares():
    X, codes = classes_data(2, distance=0, seed=1)
    choice = jaxpls.select_classifier(X, codes, 4)
    assert (choice.n_components, choice.cv.n_folds) == (0, 50)
    assert choice.cv.balanced_error[0] == pytest.approx(0.5)
    assert_close(choice.model.confusion, [[40, 0], [20, 0]])
    np.testing.assert_allclose(choice.model.predict_proba(X[0]), [2 / 3, 1 / 3], atol=0.005)


@pytest.mark.parametrize(
    ("sizes", "arguments"),
    [
        ([12, 12], {}),
        ([6, 54], {"balanced": True}),
        ([20, 20], {"cv": "loo"}),
        ([8, 8, 8], {"cv": "loo"}),
        ([10, 30], {"cv": np.arange(40) % 2}),
        ([24, 24], {"groups": np.arange(48) // 2}),
    ],
)
def test_noise_seldom_gives_components_and_signal_does(sizes, arguments):
    codes, guessing = np.repeat(range(len(sizes)), sizes), 1 - 1 / len(sizes)
    rows = arguments.get("groups", np.arange(len(codes)))

    def select(seed, distance):
        noise = np.random.default_rng(seed).standard_normal((len(codes), 30))[rows]
        X = noise + distance * (codes[:, None] == np.arange(30) % 3)
        return jaxpls.select_classifier(X, codes, 4, **arguments)

    choices = [select(seed, 0) for seed in range(24)]
    assert np.mean([choice.n_components == 0 for choice in choices]) >= 0.75
    for choice in choices:
        assert choice.cv.balanced_error[0] == pytest.approx(guessing)
        assert choice.cv.auc[0] == 0.5
        assert choice.n_components == 0 or choice.cv.loss[choice.n_components] < guessing
    assert all(select(seed, 1.5).n_components > 0 for seed in range(4))


def test_constant_features_only_guess_at_every_count():
    result = jaxpls.cross_validate_classifier(np.ones((20, 3)), np.arange(20) % 2, 2, cv="loo")
    assert_close(result.balanced_error, [0.5] * 3)


def two_clusters(codes, rng):
    return rng.standard_normal((len(codes), 20)) + 3 * codes[:, None]


@pytest.mark.parametrize("n_second", [50, 5])
def test_new_rows_of_every_class_belong_and_noise_does_not(n_second):
    rng, codes, shares = np.random.default_rng(0), np.arange(100) < n_second, []
    for _ in range(20):
        classifier = jaxpls.fit_classifier(two_clusters(codes, rng), codes, 2)
        new = [two_clusters(np.full(200, code), rng) for code in (0, 1)]
        shares.append([classifier.belongs(rows).mean() for rows in (*new, 3 * new[0])])
    first, second, noise = np.mean(shares, axis=0)
    assert min(first, second) > 0.92
    assert noise < 0.01


def test_a_higher_confidence_widens_the_limits():
    X, codes = classes_data(3)
    usual, wide = (jaxpls.select_classifier(X, codes, 3, confidence=c).model for c in (0.9, 0.99))
    assert wide.t2_limit > usual.t2_limit
    assert wide.spe_limit > usual.spe_limit
    with pytest.raises(ValueError, match="confidence must lie between 0 and 1"):
        jaxpls.fit_classifier(X, codes, 2, confidence=95)


@pytest.mark.parametrize(
    ("classes", "unknown", "kind"),
    [
        (["a", "b"], "neither", "U"),
        (["a", "b"], None, "O"),
        (np.array([0, 1], np.uint8), -1, "i"),
        ([0, 1], "neither", "O"),
        ([False, True], -1, "O"),
    ],
)
def test_rows_of_no_class_get_the_label_asked_for(classes, unknown, kind):
    X, codes = classes_data(2, distance=8)
    classifier = jaxpls.fit_classifier(X, np.array(classes)[codes], 2)
    rows = np.array([X[codes == 0].mean(axis=0), X[codes == 1].mean(axis=0), X[0] + 100])
    assert classifier.belongs(rows).tolist() == [True, True, False]
    assert classifier.predict(rows, unknown=unknown).tolist() == [*classes, unknown]
    assert classifier.predict(rows, unknown=unknown).dtype.kind == kind
    assert classifier.predict(rows[2], unknown=unknown) == unknown
    assert classifier.predict(rows[2]) in classes


def test_unknown_rows_under_jit_and_without_limits():
    X, codes = classes_data(2)
    classifier, rows = jaxpls.fit_classifier(X, codes, 2), np.array([X.mean(axis=0), X[0] + 100])
    assert jax.jit(lambda X: classifier.predict(X, unknown=-5))(rows).tolist() == [0, -5]
    with pytest.raises(ValueError, match="no limits for T2 and SPE"):
        replace(classifier, t2_limit=None, spe_limit=None).belongs(rows)


def test_vip_and_scores_are_those_of_the_regression():
    X, codes = classes_data(2)
    classifier, model = jaxpls.fit_classifier(X, codes, 2), jaxpls.fit(X, 1.0 * codes, 2)
    assert_close(classifier.vip, model.vip)
    assert_close(classifier.transform(X), model.transform(X))


def test_a_selection_as_a_frame():
    choice = jaxpls.select_classifier(*classes_data(3), 3, n_repeats=1)
    frame = choice.to_frame()
    assert list(frame) == ["error", "balanced_error", "loss_standard_error", "auc", "chosen"]
    assert frame.index[frame["chosen"]].tolist() == [choice.n_components]
    assert_close(frame["auc"], choice.cv.auc)
    assert_close(choice.to_frame("class_error"), choice.cv.class_error)


@pytest.mark.parametrize("k", [2, 3])
def test_opls_da_gives_the_classes_of_pls_da(k):
    X, codes = classes_data(k)
    opls, pls = (jaxpls.fit_classifier(X, codes, 3, method=m) for m in (OPLS(), Regression()))
    assert_close(opls.predict_proba(X), pls.predict_proba(X))
    np.testing.assert_allclose(np.eye(k)[codes].T @ opls.transform(X)[:, k - 1 :], 0, atol=1e-10)


def test_missing_cells_are_skipped():
    X, codes = classes_data(2)
    X[np.arange(8), np.arange(8)] = np.nan
    classifier = jaxpls.fit_classifier(X, codes, 2, missing="skip")
    expected = jaxpls.fit(X, codes, 2, missing="skip").predict(X)
    assert_close(classifier.class_scores(X)[:, 1], expected)
    np.testing.assert_array_equal(classifier.predict_proba(X).argmax(axis=1), expected > 0.5)


def test_groups_are_never_split():
    X, codes = classes_data(2)
    groups = np.arange(N) // 3
    result = jaxpls.cross_validate_classifier(X, codes, 3, groups=groups)
    held = [set(groups[rows[real]]) for rows, real in zip(result.held, result.is_held, strict=True)]
    assert sum(map(len, held)) == len(set().union(*held)) == 20


def test_uneven_class_shares_add_nothing_to_the_standard_error():
    X, codes = classes_data(2)
    result = jaxpls.cross_validate_classifier(X, codes, 3, cv=FOLDS)
    assert np.ptp(np.bincount(FOLDS, codes)) > 0
    assert result.balanced_error[0] == pytest.approx(0.5)
    assert result.loss_standard_error[0] == pytest.approx(0, abs=1e-12)


def test_a_splitter_is_shown_the_classes():
    X, codes = classes_data(3)
    result = jaxpls.cross_validate_classifier(X, codes, 3, cv=StratifiedKFold(5))
    expected = [test for _, test in StratifiedKFold(5).split(X, codes)]
    np.testing.assert_array_equal(result.held, expected)


def test_a_class_of_one_row_is_always_missed():
    X, codes = classes_data(2)
    codes[0] = 2
    result = jaxpls.cross_validate_classifier(X, codes, 3)
    np.testing.assert_array_equal(result.class_error[:, 2], 1)
    assert np.isfinite(result.loss_standard_error).all()


def test_selection_traces_and_bad_values_give_nan():
    X, codes = classes_data(2)
    eager = jaxpls.select_classifier(X, codes + 5, 3, n_repeats=1)
    with jax.enable_x64(True):
        select = jax.jit(lambda X: jaxpls.select_classifier(X, codes + 5, 3, n_repeats=1))
        traced, spoiled = select(X), select(np.where(X[3, 3] == X, np.nan, X))
        assert traced.n_components == eager.n_components
        assert_close(traced.model.predict_proba(X), eager.model.predict_proba(X))
        labels = jax.jit(lambda classifier, X: classifier.predict(X))(traced.model, X)
        assert np.isnan(jax.jit(lambda cv: cv.balanced_error)(spoiled.cv)[1:]).all()
    np.testing.assert_array_equal(labels, eager.model.predict(X))


def test_traced_rows_and_text_labels():
    X, codes = classes_data(2)
    classifier = jaxpls.fit_classifier(X, np.array(["a", "b"])[codes], 3)
    rows = X[:4].copy()
    rows[0, 0] = np.nan
    index = jax.jit(classifier.predict_index)(rows)
    np.testing.assert_array_equal(index, [-1, *classifier.predict_index(X[1:4])])
    with pytest.raises(TypeError, match="Use predict_index"):
        jax.jit(classifier.predict)(rows)


def test_each_member_of_a_stack_keeps_its_own_probabilities():
    X, codes = classes_data(2)
    members = [jaxpls.fit_classifier(X, codes, 3, scale=scale) for scale in (True, False)]
    stack = jax.tree.map(lambda *parts: np.stack(parts), *members)
    assert_close(stack.predict_proba(X), [member.predict_proba(X) for member in members])
    np.testing.assert_array_equal(stack.predict(X), [member.predict(X) for member in members])


def test_tables_name_the_classes_and_features():
    X, codes = classes_data(3)
    frame = pd.DataFrame(X, columns=list("stuvwxyz"))
    labels = np.array(["<oak>", "ash", "elm"])[codes]
    choice = jaxpls.select_classifier(frame, labels, 3, n_repeats=1)
    heading, titles, *rows = repr(choice.model).splitlines()
    assert heading.startswith("Classifier: Regression, 8 features, 3 classes")
    assert titles.split() == ["class", "rows", "as", "<oak>", "as", "ash", "as", "elm", "error"]
    assert rows[1].split()[:2] == ["ash", "20.0"]
    assert "&lt;oak&gt;" in choice.model._repr_html_()
    assert "in elm" in repr(choice.cv)
    assert list(choice.cv.to_frame().columns) == choice.model.model.y_names == sorted(set(labels))
    reordered = frame[frame.columns[::-1]]
    np.testing.assert_array_equal(choice.model.predict(reordered), choice.model.predict(X))


X2, CODES2 = classes_data(2)


@pytest.mark.parametrize(
    ("labels", "keywords", "message"),
    [
        (CODES2, {"method": jaxpls.Canonical()}, r"Canonical\(\) treats X and Y alike"),
        (["a"] * N, {}, "labels has 1 class"),
        (X2[:, 0], {}, "For a continuous target, use jaxpls.fit"),
        (CODES2[1:], {}, "X has 60 rows, but labels has 59"),
        (["a", None, "b"] * 20, {}, "labels has no label at row 1"),
        (np.eye(2)[CODES2], {}, "one label for each row"),
        (CODES2, {"sample_weight": CODES2}, "above zero only in class 1"),
        (CODES2, {"cv": 61}, "at most 60"),
        (CODES2, {"rule": "q2_increment"}, "one of '1se', 'min', not"),
    ],
)
def test_bad_input_is_named(labels, keywords, message):
    with pytest.raises(ValueError, match=message):
        jaxpls.select_classifier(X2, labels, **keywords)


def test_labels_cannot_be_traced():
    with pytest.raises(TypeError, match="cannot be traced"):
        jax.jit(lambda labels: jaxpls.fit_classifier(X2, labels, 2))(CODES2)


def test_probabilities_are_for_one_count_only():
    with pytest.raises(ValueError, match="own component count"):
        jaxpls.fit_classifier(X2, CODES2, 3).predict_proba(X2, n_components=1)
