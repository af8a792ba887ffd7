import numpy as np
import pytest

from jaxpls._resampling.stratified import stratified_labels


def deal(codes, units, n_folds=5, n_repeats=3):
    return stratified_labels(codes, units, n_folds, n_repeats, np.random.RandomState(0))


def class_counts(folds, codes):
    counts = np.zeros((folds.max() + 1, codes.max() + 1), int)
    np.add.at(counts, (folds, codes), 1)
    return counts


@pytest.mark.parametrize("sizes", [(50, 7), (3, 3, 3), (31, 1, 12, 6)])
def test_folds_differ_by_at_most_one_row_in_all_and_in_each_class(sizes):
    codes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    for folds in deal(codes, np.arange(len(codes))):
        counts = class_counts(folds, codes)
        assert len(counts) == 5
        assert np.ptp(counts, axis=0).max() <= 1
        assert np.ptp(counts.sum(axis=1)) <= 1


def test_groups_stay_whole_and_a_rare_class_reaches_every_fold():
    units = np.repeat(np.arange(30), np.random.default_rng(0).integers(2, 7, 30))
    codes = (units < 5).astype(int)
    for folds in deal(codes, units):
        assert all(len(set(folds[units == unit])) == 1 for unit in range(30))
        counts = class_counts(folds, codes)
        assert counts.min() > 0
        assert np.ptp(counts[:, 0]) <= 3


def test_no_fold_is_empty_with_as_many_groups_as_folds():
    units = np.repeat(np.arange(5), [20, 1, 1, 3, 2])
    for folds in deal(units % 3, units):
        assert set(folds) == set(range(5))


@pytest.mark.parametrize("units", [np.arange(78), np.repeat(np.arange(12), np.arange(1, 13))])
def test_repeats_differ_and_a_seed_repeats_them(units):
    codes = np.arange(78) % 2
    first, second, _ = labels = deal(codes, units)
    assert not np.array_equal(first[:, None] == first, second[:, None] == second)
    np.testing.assert_array_equal(labels, deal(codes, units))
