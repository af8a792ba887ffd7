"""Each method against a peer, or against its published algorithm written out plainly."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_close, latent_data
from sklearn import cross_decomposition

import jaxpls
from jaxpls._backend import fixed_point

X, Y = latent_data(30, 8, 3)


def autoscale(block):
    return (block - block.mean(axis=0)) / block.std(axis=0, ddof=1)


def assert_close_up_to_sign(actual, expected, tolerance=1e-10):
    assert_close(actual * np.sign((actual * expected).sum(axis=0)), expected, tolerance)


def test_svd_matches_scikit_learn():
    peer = cross_decomposition.PLSSVD(3).fit(X, Y)
    model = jaxpls.fit(X, Y, 3, method=jaxpls.SVD())
    assert_close(model.x_weights, peer.x_weights_, 1e-12)
    assert_close(model.transform(X), peer.transform(X), 1e-12)
    assert_close(model.transform_y(Y), peer.transform(X, Y)[1], 1e-12)
    assert_close(model.x_score_sd, peer.transform(X).std(axis=0, ddof=1))


def test_cca_matches_scikit_learn():
    peer = cross_decomposition.CCA(3, tol=1e-26, max_iter=5000).fit(X, Y)
    model = jaxpls.fit(X, Y, 3, method=jaxpls.CCA())
    for name in "x_weights", "y_weights", "x_loadings", "y_loadings", "x_rotations", "y_rotations":
        assert_close(getattr(model, name), getattr(peer, name + "_"))
    assert_close(model.predict(X), peer.predict(X))


def test_cca_does_not_depend_on_units_or_duplicate_columns():
    def correlations(X):
        model = jaxpls.fit(X, Y, 3, method=jaxpls.CCA(), scale=False)
        return (autoscale(model.transform(X)) * autoscale(model.transform_y(Y))).sum(axis=0) / 29

    assert_close(correlations(X * np.logspace(-4, 4, 8)), correlations(X), 1e-8)
    assert_close(correlations(X[:, [0, 1, 2, 3, 4, 5, 5, 5]]), correlations(X[:, :6]))


@pytest.mark.slow
def test_ridge_cca_solves_its_eigenproblem_on_wide_data_and_can_be_vmapped():
    wide, Y = latent_data(12, 20, 3)
    E, F = autoscale(wide), autoscale(Y)
    with jax.enable_x64(True):
        ridges = jnp.array([0, 0.1, 1])
        models = jax.vmap(lambda r: jaxpls.fit(wide, Y, 2, method=jaxpls.CCA(r)))(ridges)
    weights = np.asarray(models.estimates.x.side.weights)
    assert np.isnan(weights[0]).all()
    for ridge, found in zip([0.1, 1], weights[1:], strict=True):
        to_y = np.linalg.solve(F.T @ F / 11 + ridge * np.eye(3), F.T @ E)
        to_x = np.linalg.solve(E.T @ E / 11 + ridge * np.eye(20), E.T @ F)
        values, vectors = np.linalg.eig(to_x @ to_y)
        variates = vectors[:, np.argsort(-values.real)[:2]].real
        assert_close_up_to_sign(found, np.linalg.qr(variates)[0])


def test_simpls_follows_de_jong():
    E, F = autoscale(X), autoscale(Y)
    cross, weights = E.T @ F, np.empty((8, 0))
    for _ in range(4):
        loadings = np.linalg.qr(E.T @ E @ weights)[0]
        weights = np.c_[weights, np.linalg.svd(cross - loadings @ loadings.T @ cross)[0][:, 0]]
    model = jaxpls.fit(X, Y, 4, method=jaxpls.SIMPLS())
    assert_close_up_to_sign(model.x_weights, weights)
    assert_close(model.x_rotations, model.x_weights)


def test_opls_follows_trygg_and_wold():
    y = Y[:, 0]
    E = autoscale(X)
    w = E.T @ y / np.linalg.norm(E.T @ y)
    orthogonal = []
    for _ in range(2):
        p = E.T @ E @ w
        t = E @ (p - (w @ p) * w) / np.linalg.norm(p - (w @ p) * w)
        E = E - np.outer(t, t @ E) / (t @ t)
        orthogonal.append(t)
    model = jaxpls.fit(X, y, 3, method=jaxpls.OPLS())
    assert_close_up_to_sign(model.transform(X), np.column_stack([E @ w, *orthogonal]))
    assert_close(model.remove_orthogonal(X), E * X.std(axis=0, ddof=1) + X.mean(axis=0))
    assert_close(model.predict_path(X), jaxpls.fit(X, y, 3).predict_path(X))


def test_sparse_weights_are_a_soft_thresholded_fixed_point():
    def shrink(vector, keep):
        threshold = np.sort(np.abs(vector))[-keep - 1]
        vector = np.sign(vector) * np.maximum(np.abs(vector) - threshold, 0)
        return vector / np.linalg.norm(vector)

    model = jaxpls.fit(X, Y, 3, method=jaxpls.Sparse([5, 3, 4], keep_y=2))
    assert (model.x_weights != 0).sum(axis=0).tolist() == [5, 3, 4]
    E, F = autoscale(X), autoscale(Y)
    for keep, w, c in zip([5, 3, 4], model.x_weights.T, model.y_weights.T, strict=True):
        assert_close(w, shrink(E.T @ F @ c, keep))
        assert_close(c, shrink(F.T @ E @ w, 2))
        t = E @ w / np.linalg.norm(E @ w)
        E, F = E - np.outer(t, t @ E), F - np.outer(t, t @ F)


@pytest.mark.slow
def test_a_grid_of_sparsities_is_one_vmapped_cross_validation():
    def q2(keep):
        return jaxpls.cross_validate(X, Y[:, 0], 2, method=jaxpls.Sparse(keep)).q2_total

    with jax.enable_x64(True):
        grid = np.asarray(jax.vmap(q2)(jnp.array([0, 2, 8])))
    assert np.isnan(grid[0, 1:]).all()
    assert_close(grid[1], q2(2))
    assert_close(grid[2], jaxpls.cross_validate(X, Y[:, 0], 2).q2_total)


def test_non_convergence_is_reported(monkeypatch):
    monkeypatch.setattr(fixed_point, "MOST_ITERATIONS", 1)
    with pytest.warns(RuntimeWarning, match="not converged"):
        model = jaxpls.fit(X[:, :7], Y, 1, method=jaxpls.Sparse(2))
    assert not model.converged


def test_symmetric_methods_report_held_out_score_correlations():
    labels, method = np.arange(30) % 3, jaxpls.SVD()
    t, u = np.empty((2, 30, 3))
    for held in labels == np.arange(3)[:, None]:
        model = jaxpls.fit(X[~held], Y[~held], 3, method=method)
        t[held], u[held] = model.transform(X[held]), model.transform_y(Y[held])
    expected = (t * u).sum(axis=0) / np.linalg.norm(t, axis=0) / np.linalg.norm(u, axis=0)
    result = jaxpls.cross_validate(X, Y, 3, cv=labels, method=method)
    assert_close(result.score_correlation, np.r_[0, expected])
    assert_close(result.loss, 3 - np.cumsum(result.score_correlation))


@pytest.mark.parametrize("rule", ["1se", "randomization"])
def test_symmetric_selection_finds_the_shared_factors(rule):
    rng = np.random.default_rng(0)
    shared = rng.standard_normal((120, 2))
    X, Y = (
        shared @ rng.standard_normal((2, k)) + 0.5 * rng.standard_normal((120, k)) for k in (8, 5)
    )
    assert jaxpls.select_n_components(X, Y, method=jaxpls.CCA(), rule=rule).n_components == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxpls.fit(X[:10], Y[:10], 1, method=jaxpls.CCA()), "degenerate.*ridge"),
        (lambda: jaxpls.cross_validate(X[:12], Y[:12], method=jaxpls.CCA()), "9 training rows"),
        (lambda: jaxpls.fit(X, Y, 1, method=jaxpls.CCA(-1)), "ridge must be 0 or more"),
        (lambda: jaxpls.fit(X, Y, 4, method=jaxpls.SVD()), "at most 3"),
        (lambda: jaxpls.fit(X, Y, 2, method=jaxpls.Sparse(0)), "keep_x must be at least 1"),
        (lambda: jaxpls.fit(X, Y, 2, method=jaxpls.Sparse(0.5)), "keep_x must be an integer"),
        (lambda: jaxpls.fit(X, Y, 3, method=jaxpls.Sparse([2, 2])), "at most 2"),
        (lambda: jaxpls.fit(X, Y, 2).remove_orthogonal(X), "OPLS"),
        (lambda: jaxpls.cross_validate(X, Y, 3, cv=np.arange(30) % 3).score_correlation, "is for"),
    ],
)
def test_combinations_without_meaning_say_so(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("backend", ["numpy", pytest.param("jax", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("n", "dtype"), [(1500, np.float64), (200, np.float32)])
def test_cca_decomposes_two_large_blocks_without_a_deadlock(n, dtype, backend):
    X, Y = np.random.default_rng(0).standard_normal((2, n, 70)).astype(dtype)
    for _ in range(3):
        result = jaxpls.cross_validate(X, X + Y, 2, cv=12, method=jaxpls.CCA(0.1), backend=backend)
    assert result.score_correlation[1] > 0.3
