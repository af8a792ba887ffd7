"""Methods written as a user would, from public names alone."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_close, counting_compiles, latent_data, pairs_from_labels

import jaxpls
from jaxpls import kernels, methods

X, Y = latent_data(q=1)
LABELS = np.arange(30) % 3


class Powered(jaxpls.Regression):
    """Weights are covariances to a power, so it depends on the basis of X."""

    power: float = 3.0
    runs_on_numpy: ClassVar[bool] = True

    def choose(self, training, state, index):
        x, y = kernels.svd_weights(state.remainder.cross.mT)
        x = kernels.normalize(methods.namespace(x).sign(x) * abs(x) ** self.power)
        return methods.Direction(x, y), None


class Cubed(jaxpls.Regression):
    """The same for one fit at a time, in `jax.numpy`, with nothing declared."""

    def choose(self, training, state, index):
        cubes = state.remainder.cross[0] ** 3
        return methods.Direction(cubes / jnp.linalg.norm(cubes), jnp.ones(1)), None


def refit_q2(y):
    """Of three unscaled components with cubed weights, by explicit deflation."""
    press = 0
    for train, test in pairs_from_labels(LABELS):
        E, f = X - X[train].mean(axis=0), y - y[train].mean()
        for _ in range(3):
            t = E @ (f[train] @ E[train]) ** 3
            regressor = t[train] / (t[train] @ t[train])
            E, f = E - np.outer(t, regressor @ E[train]), f - t * (regressor @ f[train])
        press += f[test] @ f[test]
    return 1 - press / (30 * y.var())


def assert_permutations_are_refits(method, n_permutations):
    orders = np.random.default_rng(0).random((n_permutations, 30)).argsort(axis=1)
    test = jaxpls.permutation_test(
        X, Y, 3, cv=LABELS, permutations=orders, method=method, scale=False
    )
    assert_close(test.observed, refit_q2(Y[:, 0]), 1e-8)
    assert_close(test.null[-1], refit_q2(Y[orders[-1], 0]), 1e-8)


def test_a_method_that_declares_numpy_compiles_nothing(route):
    with counting_compiles() as compiled:
        result = jaxpls.cross_validate(X, Y, 3, cv=LABELS, method=Powered(), scale=False)
        plain = jaxpls.fit(X, Y, 3, method=Powered(1.0))
    assert compiled == []
    assert_close(result.q2_total[-1], refit_q2(Y[:, 0]), 1e-8)
    assert_close(plain.coef, jaxpls.fit(X, Y, 3).coef)


@pytest.mark.parametrize("n_permutations", [9, 999])
@pytest.mark.parametrize(
    "method", [Powered(), pytest.param(Cubed(), marks=pytest.mark.slow)], ids=["NumPy", "JAX"]
)
def test_no_number_of_permutations_turns_x_under_a_method(method, n_permutations):
    assert_permutations_are_refits(method, n_permutations)


def test_a_method_that_declares_nothing_is_traced_one_fit_at_a_time():
    seen = []

    class Watched(Cubed):
        def choose(self, training, state, index):
            seen.append(state.remainder.cross)
            return super().choose(training, state, index)

    result = jaxpls.cross_validate(X, Y, 3, cv=LABELS, method=Watched(), scale=False)
    assert {(isinstance(cross, jax.Array), cross.shape) for cross in seen} == {(True, (1, 8))}
    assert type(result.press) is np.ndarray
    assert_close(result.q2_total[-1], refit_q2(Y[:, 0]), 1e-8)


def test_overriding_choose_drops_what_the_parent_declared():
    class Changed(Powered):
        choose = Cubed.choose

    class Renamed(Powered):
        pass

    for method in Cubed(), Changed():
        with pytest.raises(ValueError, match=f"runs_on_numpy, and {type(method).__name__} does"):
            jaxpls.fit(X, Y, 3, method=method, backend="numpy")
    found, expected = (jaxpls.fit(X, Y, 3, method=m(), backend="numpy") for m in (Renamed, Powered))
    np.testing.assert_array_equal(found.coef, expected.coef)


@pytest.mark.slow
def test_a_setting_of_the_method_can_be_swept():
    def q2(power):
        return jaxpls.cross_validate(X, Y, 3, cv=LABELS, method=Powered(power)).q2_total

    with jax.enable_x64(True):
        assert_close(jax.vmap(q2)(jnp.array([1.0, 2.0])), [q2(1.0), q2(2.0)], 1e-8)
