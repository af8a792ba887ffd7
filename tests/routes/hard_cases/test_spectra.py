"""Smooth spectra and a noisy Y, where X'Y shrinks far faster than Y does."""

from functools import cache

import numpy as np
import pytest

import jaxpls


@cache
def spectra(q):
    """Thirty broad bands of falling strength on a baseline. Both types hold the same numbers."""
    rng = np.random.default_rng(3)
    centres, widths = rng.random((30, 1)), rng.uniform(0.04, 0.25, (30, 1))
    bands = np.exp(-(((np.linspace(0, 1, 100) - centres) / widths) ** 2) / 2)
    amounts = rng.standard_normal((200, 30))
    X = 3 + amounts * 0.65 ** np.arange(30) @ bands / 2 + 1e-5 * rng.standard_normal((200, 100))
    Y = amounts[:, :12] @ rng.standard_normal((12, q)) + rng.standard_normal((200, q)) / 2
    return X.astype(np.float32), Y.astype(np.float32)


@cache
def nipals(q, dtype):
    """The coefficients for each count, by explicit deflation with every step in `dtype`."""
    E, F = (block.astype(dtype) - block.astype(dtype).mean(axis=0) for block in spectra(q))
    found = []
    for _ in range(25):
        cross = E.T @ F
        c = np.linalg.svd(cross.astype(float), full_matrices=False)[2][0].astype(dtype)
        for _ in range(3):
            w = cross @ c
            w = w / np.sqrt(w @ w)
            c = w @ cross
        t = E @ w
        p, c = t @ E / (t @ t), t @ F / (t @ t)
        E, F = E - np.outer(t, p), F - np.outer(t, c)
        found.append((w, p, c))
    W, P, C = (np.array(vectors, float) for vectors in zip(*found, strict=True))
    return [W[:a].T @ np.linalg.solve(P[:a] @ W[:a].T, C[:a]) for a in range(26)]


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs extended precision")
@pytest.mark.parametrize("backend", ["numpy", pytest.param("jax", marks=pytest.mark.slow)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("q", [1, 3])
def test_the_error_is_within_five_times_that_of_nipals(q, dtype, backend):
    X, Y = (block.astype(dtype) for block in spectra(q))
    model = jaxpls.fit(X, Y, 25, scale=False, backend=backend)
    assert model.n_effective == 25
    for count in 10, 15, 25:
        exact = nipals(q, np.longdouble)[count]
        error = np.abs(model.truncate(count).coef - exact).max()
        assert error < 5 * np.abs(nipals(q, dtype)[count] - exact).max(), count
