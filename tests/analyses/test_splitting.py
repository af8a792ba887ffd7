import tracemalloc

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import latent_data
from scipy.spatial.distance import cdist

from jaxpls._analyses.splitting import kennard_stone

X, Y = latent_data(60)


def by_definition(X, n_train, Y=None, groups=None):
    """The papers' algorithm, on the whole matrix of distances."""
    distance = sum(cdist(b, b) / cdist(b, b).max() for b in ([X] if Y is None else [X, Y]))
    groups = np.arange(len(X)) if groups is None else groups
    waiting, train = sorted(np.unravel_index(distance.argmax(), distance.shape)), []
    while len(train) < n_train:
        rest = [row for row in range(len(X)) if row not in train]
        waiting = [row for row in waiting if row in rest]
        row = waiting[0] if waiting else max(rest, key=lambda row: distance[row, train].min())
        train += [row, *(other for other in rest if groups[other] == groups[row] and other != row)]
    return train


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("with_groups", [False, True])
@pytest.mark.parametrize("with_y", [False, True])
def test_it_is_the_published_algorithm(with_y, with_groups, seed, monkeypatch):
    monkeypatch.setattr("jaxpls._resampling.spread._PAIRS_AT_ONCE", 50)
    X, Y = latent_data(90, [2, 8, 200][seed], seed=seed)
    groups = np.random.default_rng(seed).integers(0, 25, 90) if with_groups else None
    train, test = kennard_stone(X, 50, Y=Y if with_y else None, groups=groups)
    assert train.tolist() == by_definition(X, 50, Y if with_y else None, groups)
    assert test.tolist() == sorted(set(range(90)) - set(train))
    assert not with_groups or not set(groups[train]) & set(groups[test])


def test_points_on_a_line():
    train, test = kennard_stone([3, 0, 10, 4, 8, 9], 4)
    assert (train.tolist(), test.tolist()) == ([1, 2, 3, 4], [0, 5])


@pytest.mark.parametrize("changed", [X + 1e9, X * 1e200, X * 1e-200, np.asfortranarray(X)])
def test_offsets_and_units_do_not_matter(changed):
    assert kennard_stone(changed, 30)[0].tolist() == by_definition(X, 30)


def test_duplicates_and_constants():
    train, _ = kennard_stone(np.tile(X[:10], (3, 1)), 25)
    assert len(set(train)) == 25 and len(set(train[:10] % 10)) == 10
    assert kennard_stone(np.ones((5, 2)), 3)[0].tolist() == [0, 1, 2]
    assert kennard_stone(X, 30, Y=np.full(60, 0.1))[0].tolist() == by_definition(X, 30)


def test_memory_is_linear_in_the_rows():
    x = np.random.default_rng(0).standard_normal((40_000, 4))
    tracemalloc.start()
    train, test = kennard_stone(x[:, :3], 20, Y=x[:, 3], groups=np.arange(40_000) // 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(train), len(test)) == (20, 39_980) and peak < 40e6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_train": 60}, "at most 59"),
        ({"n_train": 1}, "at least 2"),
        ({"Y": pd.Series(Y[:, 0])[::-1]}, "indexes of X and Y disagree"),
        ({"groups": pd.Series(np.arange(60))[::-1]}, "indexes of X and groups disagree"),
        ({"groups": np.arange(60) // 30}, "leaves none for testing"),
        ({"Y": np.where(np.eye(60, 2), np.nan, Y)}, "Y has a missing value at row 0"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        kennard_stone(pd.DataFrame(X), **{"n_train": 40} | arguments)


def test_traced_rows_are_refused():
    with pytest.raises(TypeError, match="X cannot be traced"):
        jax.eval_shape(lambda X: kennard_stone(X, 3), X)
