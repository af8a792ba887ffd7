"""Calls that `test_shapes.py` runs with the annotations checked. JAX only has to trace them."""

import jax
import numpy as np
import pytest
from helpers import latent_data
from jaxtyping import TypeCheckError

import jaxpls
from jaxpls import kernels

# No two sizes are equal, so that no axis can pass for another.
N, P, Q, A = 31, 8, 3, 2
X, Y = latent_data(N, P, Q)
METHODS = [
    jaxpls.Regression(),
    jaxpls.SIMPLS(),
    jaxpls.OPLS(),
    jaxpls.Sparse(4, 2),
    jaxpls.Canonical(),
    jaxpls.CCA(0.1),
    jaxpls.SVD(),
]


def traced(function, *arrays):
    with jax.enable_x64(True):
        return jax.eval_shape(lambda *arrays: function(*arrays), *arrays)


def targets_for(method):
    return Y[:, :1] if isinstance(method, jaxpls.OPLS) else Y


def check(method, X=X, **options):
    Y = targets_for(method)
    model = jaxpls.fit(X, Y, A, method=method, **options)
    assert (model.x_loadings.shape, model.y_rotations.shape) == ((P, A), (Y.shape[1], A))
    press = jaxpls.cross_validate(X, Y, A, cv=6, method=method, **options).press
    assert press.shape == (A + 1, Y.shape[1])


def test_the_checks_are_on():
    with pytest.raises(TypeCheckError):
        kernels.deflate(X, np.ones(N), np.ones(1))


@pytest.mark.parametrize("method", METHODS, ids=lambda method: type(method).__name__)
def test_methods_and_routes_on_numpy(method, route):
    check(method)


@pytest.mark.parametrize("route", ["data"], indirect=True)
@pytest.mark.parametrize("method", METHODS[1:], ids=lambda method: type(method).__name__)
def test_methods_on_jax(method, route):
    def x_loadings(X, Y):
        return jaxpls.fit(X, Y, A, method=method).x_loadings

    assert traced(x_loadings, X, targets_for(method)).shape == (P, A)


@pytest.mark.parametrize("route", ["covariance", "fold covariance"], indirect=True)
def test_routes_and_their_fallbacks_on_jax(route):
    assert traced(lambda X, Y: jaxpls.cross_validate(X, Y, A).press, X, Y).shape == (A + 1, Q)


def test_holes():
    holed = np.where(np.eye(N, P), np.nan, X)
    check(METHODS[0], holed, missing="skip")
    assert traced(lambda X, Y: jaxpls.fit(X, Y, A, missing="skip").coef, holed, Y).shape == (P, Q)


def test_options(route):
    weights = {"sample_weight": np.arange(N) % 3, "feature_weight": np.arange(P) % 4}
    check(METHODS[0], center=False, scale=0.5, **weights)


def test_draws_and_orders(route):
    assert jaxpls.bootstrap(X, Y, A, 11).coef.lower.shape == (P, Q)
    assert 0 < jaxpls.permutation_test(X, Y, A, n_permutations=9).p_value <= 1


def test_orders_on_principal_axes():
    assert 0 < jaxpls.permutation_test(X, Y, A, n_permutations=999).p_value <= 1
