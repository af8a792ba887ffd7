"""Data and comparisons that many test files use."""

from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import jax
import numpy as np
import pytest


def latent_data(n=30, p=8, q=2, seed=0, noise=0.3):
    """X and Y driven by common factors, with unequal column scales and offsets."""
    rng = np.random.default_rng(seed)
    rank = min(p, 6)
    factors = rng.standard_normal((n, rank)) * 0.7 ** np.arange(rank)
    X = factors @ rng.standard_normal((rank, p)) + noise * rng.standard_normal((n, p))
    Y = factors @ rng.standard_normal((rank, q)) + noise * rng.standard_normal((n, q))
    return X * rng.uniform(0.5, 4, p) + rng.uniform(-3, 3, p), Y * rng.uniform(0.5, 4, q) + 2


def shifting_classes(seed):
    """X, labels, and a split whose test rows are nearly all of one class."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, 20))
    labels = np.where(X[:, :2].sum(axis=1) + rng.normal(size=100) > 0.5, "a", "b")
    labels[55:] = "a"
    return X, labels, np.arange(50), np.arange(50, 100)


def assert_close(actual, expected, tolerance=1e-10):
    """Equal in shape, and in value relative to the largest expected entry."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    assert np.isfinite(actual).all()
    limit = tolerance * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=limit)


def pairs_from_labels(labels):
    """The (train, test) rows of each fold, given a fold label for each row."""
    labels = np.asarray(labels)
    return [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in np.unique(labels)]


def shuffled_pairs(n, n_folds=5, n_repeats=1, seed=0):
    """The (train, test) rows that a fold count stands for."""
    state = np.random.RandomState(seed)
    return [
        (np.setdiff1d(np.arange(n), test), np.sort(test))
        for _ in range(n_repeats)
        for test in np.array_split(state.permutation(n), n_folds)
    ]


def to_numpy(tree):
    """JAX results as NumPy arrays, which keep float64 outside `jax.enable_x64`."""
    return jax.tree.map(np.asarray, tree)


def quick_jit(function):
    """`jax.jit` with less work on the machine code, for programs that run only a few times."""
    options = {"xla_backend_optimization_level": 0}
    if jax.__version_info__ < (0, 11):
        options["xla_cpu_use_fusion_emitters"] = False
    return jax.jit(function, compiler_options=options)


def cheddar():
    """Acetic, H2S and Lactic, and Taste, of 30 cheeses."""
    path = Path(__file__).parents[1] / "examples" / "cheddar.csv"
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, :3], table[:, 3]


def process_improve_file(name):
    """The path of a data set that process-improve ships."""
    spec = find_spec("process_improve")
    if spec is None:
        pytest.skip("needs process-improve's data")
    return Path(spec.origin).parent / "datasets" / "multivariate" / name


@contextmanager
def counting_compiles():
    """Yields a list that grows by one for each program compiled."""
    compiled = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            compiled.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield compiled
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
