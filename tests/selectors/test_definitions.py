"""Each selector beside a plain implementation of its paper, on textbook PLS."""

import numpy as np
import pytest
import textbook
from helpers import latent_data, shuffled_pairs

import jaxpls
from jaxpls._resampling.draws import as_generator
from jaxpls.selectors import CARS, UVE, Elimination, Intervals

N, P, A = 30, 23, 3
X, Y = latent_data(N, P, 1, seed=3, noise=1.0)
y = Y[:, 0]
PAIRS = shuffled_pairs(N, 3)
ALL = list(range(P))


def curve(columns):
    """PRESS with 1, 2, ... components."""
    return textbook.refit_press(X[:, columns], y, min(A, len(columns)), PAIRS)[1:, 0]


def lowest(subsets):
    return min(subsets, key=lambda columns: curve(columns).min())


def scaled_coef(rows, columns, count):
    x = X[np.ix_(rows, columns)]
    coef = textbook.fit(x, y[rows], min(count, len(columns))).coef[:, 0]
    return coef * x.std(axis=0) / y[rows].std()


def draws(n_draws):
    """The generator that seed 0 stands for, and its first draws of 80% of the rows."""
    generator = as_generator(np.random.RandomState(0))
    is_drawn = generator.permuted(np.tile(np.arange(N) < 24, (n_draws, 1)), axis=1)
    return generator, [np.flatnonzero(row) for row in is_drawn]


def chosen(selector):
    result = jaxpls.select_features(X, y, selector, A, cv=3, outer_cv=None)
    assert 1 < result.mask.sum() < P
    return np.flatnonzero(result.mask).tolist()


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_intervals(direction):
    left = [set(run.tolist()) for run in np.array_split(np.arange(P), 6)]
    current, path = set() if direction == "forward" else set(ALL), [ALL]
    while len(left) > 1:
        best = min(left, key=lambda run: curve(sorted(current ^ run)).min())
        left.remove(best)
        current ^= best
        path.append(sorted(current))
    assert chosen(Intervals(6, direction)) == lowest(path)


def importance(by, columns):
    x = (X[:, columns] - X[:, columns].mean(axis=0)) / X[:, columns].std(axis=0, ddof=1)
    model = textbook.fit(x, y, curve(columns).argmin() + 1)
    coef = model.coef[:, 0]
    if by == "coef":
        return abs(coef)
    if by == "vip":
        explained = (model.x_scores**2).sum(axis=0) * model.y_loadings[0] ** 2
        return np.sqrt(len(columns) * model.x_weights**2 @ explained / explained.sum())
    target = x @ coef
    projected = np.outer(target, target @ x / (target @ target))
    return (projected**2).sum(axis=0) / ((x - projected) ** 2).sum(axis=0)


@pytest.mark.parametrize("by", ["vip", "coef", "selectivity_ratio"])
def test_elimination(by):
    path = [ALL]
    while len(columns := path[-1]) > 1:
        order = np.argsort(importance(by, columns))
        path.append(sorted(columns[j] for j in order[max(len(columns) // 5, 1) :]))
    assert chosen(Elimination(by, step=0.2)) == lowest(path)


def test_uve():
    count = curve(ALL).argmin() + 1
    coef = np.array([scaled_coef(rows, ALL, count) for rows in draws(20)[1]])
    ranking = np.argsort(-abs(coef.mean(axis=0) / coef.std(axis=0))).tolist()
    assert chosen(UVE(20, step=0.01)) == lowest(
        [sorted(ranking[:size]) for size in range(1, P + 1)]
    )


def test_cars():
    n_runs, count = 12, curve(ALL).argmin() + 1
    a, k = (P / 2) ** (1 / (n_runs - 1)), np.log(P / 2) / (n_runs - 1)
    generator, samples = draws(n_runs)
    columns, path = ALL, []
    for run, rows in enumerate(samples, 1):
        weight = np.zeros(P)
        weight[columns] = abs(scaled_coef(rows, columns, count))
        weight[np.argsort(-weight)[round(P * a * np.exp(-k * run)) :]] = 0
        times_drawn = generator.multinomial(P, weight[weight > 0] / weight.sum())
        columns = np.flatnonzero(weight)[times_drawn > 0].tolist()
        path.append(columns)
    assert chosen(CARS(n_runs)) == lowest(path)
