"""Each way to give folds, against refitting on each fold's training rows."""

import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, pairs_from_labels, shuffled_pairs

import jaxpls

# No fold holds out more than 6 rows or removes more than 16, so the schemes share programs.
X, Y = latent_data(n=28)
ROWS = np.arange(28)
GROUPS = np.random.default_rng(0).permutation(ROWS // 2)
UNEQUAL = np.repeat(list("caebd"), [6, 4, 6, 6, 6])
EXPANDING = [(ROWS[:end], ROWS[end : end + 6]) for end in range(12, 27, 3)]
RESAMPLED = [
    (np.concatenate([train[3:], train[-5:], train[-2:]]), test)
    for train, test in shuffled_pairs(28)
]


def groups_dealt_into(n_folds):
    return [
        (ROWS[np.isin(GROUPS, train)], ROWS[np.isin(GROUPS, test)])
        for train, test in shuffled_pairs(14, n_folds)
    ]


SCHEMES = {
    "count": ({"cv": 5, "random_state": 7}, shuffled_pairs(28, seed=7)),
    "repeats": ({"cv": 5, "n_repeats": 2}, shuffled_pairs(28, 5, 2)),
    "leave one out": ({"cv": "loo"}, pairs_from_labels(ROWS)),
    "unequal labels": ({"cv": UNEQUAL}, pairs_from_labels(UNEQUAL)),
    "list of labels": ({"cv": (ROWS % 5 - 2).tolist()}, pairs_from_labels(ROWS % 5)),
    "groups": ({"cv": 5, "groups": GROUPS}, groups_dealt_into(5)),
    "pairs": ({"cv": shuffled_pairs(28)}, shuffled_pairs(28)),
    "masks": (
        {"cv": [(k != ROWS % 5, k == ROWS % 5) for k in range(5)]},
        pairs_from_labels(ROWS % 5),
    ),
    "time series": ({"cv": EXPANDING}, EXPANDING),
    "repeated training rows": ({"cv": RESAMPLED}, RESAMPLED),
}


def assert_is_refit(result, pairs, **options):
    assert result.n_folds == len(pairs)
    assert_close(result.press, textbook.refit_press(X, Y, 6, pairs, **options))


def held_rows(result):
    return [sorted(rows[real]) for rows, real in zip(result.held, result.is_held, strict=True)]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_scheme(route, scheme):
    arguments, pairs = SCHEMES[scheme]
    result = jaxpls.cross_validate(X, Y, 6, **arguments)
    assert_is_refit(result, pairs)
    assert held_rows(result) == [sorted(test) for _, test in pairs]

    weight = np.resize([1, 0.2, 3], 28)
    weighted = jaxpls.cross_validate(X, Y, 6, sample_weight=weight, **arguments)
    assert_is_refit(weighted, pairs, sample_weight=weight)


def test_leave_one_group_out():
    result = jaxpls.cross_validate(X, Y, 6, cv="loo", groups=UNEQUAL)
    assert_is_refit(result, pairs_from_labels(UNEQUAL))


def test_a_generator_of_pairs():
    assert_is_refit(jaxpls.cross_validate(X, Y, 6, cv=iter(EXPANDING)), EXPANDING)


def test_rows_counted_from_the_end():
    from_the_end = [(train - 28, test - 28) for train, test in EXPANDING]
    assert_is_refit(jaxpls.cross_validate(X, Y, 6, cv=from_the_end), EXPANDING)


@pytest.mark.parametrize("n", [25, 28])
def test_a_count_gives_the_folds_of_repeated_k_fold(n):
    selection = pytest.importorskip("sklearn.model_selection")
    splitter = selection.RepeatedKFold(n_splits=5, n_repeats=10, random_state=11)
    result = jaxpls.cross_validate(X[:n], Y[:n], 6, n_repeats=10, random_state=11)
    assert held_rows(result) == [sorted(test) for _, test in splitter.split(X[:n])]


def test_scikit_learn_splitters():
    selection = pytest.importorskip("sklearn.model_selection")
    for splitter, groups in [
        (selection.KFold(5), None),
        (selection.GroupKFold(5), GROUPS),
        (selection.TimeSeriesSplit(5, test_size=3), None),
    ]:
        result = jaxpls.cross_validate(X, Y, 6, cv=splitter, groups=groups)
        assert_is_refit(result, list(splitter.split(X, Y, groups)))


def test_kinds_of_random_state():
    def folds(random_state):
        return held_rows(jaxpls.cross_validate(X, Y, 6, random_state=random_state))

    assert folds(np.random.RandomState(4)) == folds(np.int64(4)) == folds(4) != folds(5)
    assert folds(np.random.default_rng(1)) == folds(np.random.default_rng(1)) != folds(1)
    assert folds(None) != folds(None)


@pytest.mark.parametrize(("n", "expected"), [(28, 8), (10, 7)])
def test_the_default_count_is_what_the_smallest_training_set_supports(n, expected):
    assert jaxpls.cross_validate(X[:n], Y[:n]).max_components == expected
