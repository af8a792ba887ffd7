"""Derivatives against central differences, at ordinary points and at degenerate ones."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_close, latent_data, quick_jit

import jaxpls
from jaxpls._backend import eigenvector

pytestmark = pytest.mark.usefixtures("float64")

X, Y = latent_data(q=3)
NEW = latent_data(n=5, seed=1)[0]
RNG = np.random.default_rng(0)
ORDINARY = {
    "X": X,
    "Y": Y,
    "scale": np.array(0.7),
    "scale_y": np.array(0.4),
    "sample_weight": RNG.uniform(0.5, 2, 30),
    "feature_weight": RNG.uniform(0.5, 2, 8),
}


def tied_below_the_top():
    """X'Y has the singular values 3, 1 and 1."""
    basis = np.linalg.qr(np.hstack([np.ones((30, 1)), X]))[0][:, 1:]
    spread = np.linspace(1, 2, 8)
    cross = np.linalg.qr(X[:8, :3])[0] * [3, 1, 1]
    return {
        "X": basis * spread,
        "Y": basis / spread @ cross,
        "scale": np.array(0.0),
        "scale_y": np.array(0.0),
        "sample_weight": np.ones(30),
        "feature_weight": np.ones(8),
    }


# Each point lists the arguments that have a derivative there.
POINTS = {
    "ordinary": ({}, list(ORDINARY)),
    "two constant targets": ({"Y": Y * [0, 1, 0] + 0.1}, ["X", "scale", "sample_weight"]),
    "constant column": ({"X": X * (np.arange(8) != 2) + 0.3}, ["Y", "scale", "feature_weight"]),
    "exhausted rank": ({"X": np.tile(X[:, :2], 4)}, ["Y", "scale_y", "sample_weight"]),
    "zero row weight": ({"sample_weight": np.arange(30) % 7 * 1.0}, ["X", "Y", "scale"]),
    "zero column weight": ({"feature_weight": np.arange(8.0)}, ["X", "Y", "sample_weight"]),
    "constant Y": ({"Y": np.full((30, 3), 0.3)}, []),
}


def slope(function, point, direction, step=1e-4):
    """The fourth-order central difference."""

    def at(distance):
        return function(jax.tree.map(lambda a, d: a + distance * step * d, point, direction))

    return jax.tree.map(
        lambda a, b, c, d: (
            (8 * (np.asarray(a) - np.asarray(b)) - np.asarray(c) + np.asarray(d)) / (12 * step)
        ),
        *(at(distance) for distance in (1, -1, 2, -2)),
    )


def random_direction(point, names):
    rng = np.random.default_rng(1)
    return {name: rng.standard_normal(v.shape) * (name in names) for name, v in point.items()}


def assert_gradient_is_right(value_and_grad, point, smooth_in):
    value, gradient = jax.tree.map(np.asarray, value_and_grad(point))
    assert all(np.isfinite(part).all() for part in gradient.values())
    for name in smooth_in:
        direction = random_direction(point, [name])
        expected = slope(lambda point: value_and_grad(point)[0], point, direction)
        actual = np.vdot(gradient[name], direction[name])
        assert actual == pytest.approx(expected, rel=1e-6, abs=1e-10 * abs(value)), name


def fit_loss(arguments, count=3, **options):
    model = jaxpls.fit(n_components=count, **arguments, **options)
    return jnp.sum(model.predict(NEW) ** 2) + model.r2y[-1] + model.r2x[-1] + model.vip[1]


def cv_loss(arguments):
    result = jaxpls.cross_validate(max_components=3, **arguments)
    return result.rmsecv[-1].sum() + result.q2_total[1] + result.standard_error[2].sum()


def test_gradient_of_a_fit():
    value_and_grad = quick_jit(jax.value_and_grad(fit_loss))
    for changes, smooth_in in POINTS.values():
        assert_gradient_is_right(value_and_grad, ORDINARY | changes, smooth_in)
    assert_gradient_is_right(value_and_grad, ORDINARY | tied_below_the_top(), ["X", "Y"])


@pytest.mark.slow
@pytest.mark.parametrize("route", ["data", "covariance"], indirect=True)
def test_gradient_of_cross_validation(route):
    value_and_grad = quick_jit(jax.value_and_grad(cv_loss))
    for changes, smooth_in in POINTS.values():
        assert_gradient_is_right(value_and_grad, ORDINARY | changes, smooth_in)
    assert_gradient_is_right(value_and_grad, ORDINARY | tied_below_the_top(), ["X", "Y"])


@pytest.mark.slow
def test_gradient_of_a_canonical_fit():
    def loss(arguments):
        return fit_loss(arguments, 2, method=jaxpls.Canonical())

    assert_gradient_is_right(quick_jit(jax.value_and_grad(loss)), ORDINARY, list(ORDINARY))


@pytest.mark.slow
def test_forward_mode_through_every_member():
    def members(arguments):
        model = jaxpls.fit(n_components=2, **arguments)
        names = [
            "coef",
            "intercept",
            "x_weights",
            "x_loadings",
            "y_rotations",
            "r2x_per_column",
            "r2y",
            "vip",
        ]
        return [model.t2(NEW), model.spe(NEW), *(getattr(model, name) for name in names)]

    direction = random_direction(ORDINARY, list(ORDINARY))
    jvp = quick_jit(lambda point: jax.jvp(members, (point,), (direction,)))
    expected = slope(lambda point: jvp(point)[0], ORDINARY, direction)
    jax.tree.map(lambda a, b: assert_close(a, b, 1e-6), jvp(ORDINARY)[1], expected)


@pytest.mark.slow
@pytest.mark.parametrize("loss", [fit_loss, cv_loss])
def test_second_derivatives(loss):
    gradient_and_curvature = quick_jit(lambda point, d: jax.jvp(jax.grad(loss), (point,), (d,)))
    for changes, smooth_in in POINTS.values():
        point = ORDINARY | changes
        direction = random_direction(point, smooth_in)
        curvature = gradient_and_curvature(point, direction)[1]
        assert all(np.isfinite(part).all() for part in curvature.values())
        expected = slope(lambda p, d=direction: gradient_and_curvature(p, d)[0], point, direction)
        for name in {"X", "Y"} & set(smooth_in):
            assert_close(curvature[name], expected[name], 1e-6)


def test_the_jacobian_of_a_prediction_is_the_coefficients():
    model = jaxpls.fit(X, Y[:, :2], 3)
    assert_close(quick_jit(jax.jacobian(model.predict))(NEW[0]), model.coef.T)


@pytest.mark.slow
def test_grad_without_jit_in_float32():
    def loss(y):
        return jaxpls.fit(X.astype(y.dtype), y, 8).predict(NEW[0])

    # A full model is least squares, which is linear in y.
    design = np.column_stack([X, np.ones(30)])
    with jax.enable_x64(False):
        gradient = jax.grad(loss)(jnp.asarray(Y[:, 0]))
    assert_close(gradient, np.append(NEW[0], 1) @ np.linalg.pinv(design), 1e-3)


@pytest.fixture(params=["squaring", "eigh"])
def eigenvector_kernel(request, monkeypatch):
    """A CPU finds the leading pair by squaring. The other kernel is the one that a GPU runs."""
    if request.param == "eigh":
        monkeypatch.setattr(eigenvector, "_by_squaring", eigenvector._by_batched_eigh)
    jax.clear_caches()
    yield
    jax.clear_caches()


@pytest.mark.slow
@pytest.mark.parametrize(
    "derivative", [jax.hessian, lambda f: jax.grad(jax.grad(f))], ids=["hessian", "grad of grad"]
)
@pytest.mark.parametrize("analysis", [jaxpls.fit, jaxpls.cross_validate], ids=["fit", "cv"])
def test_curvature_with_several_targets(analysis, derivative, eigenvector_kernel):
    def error(power, Y):
        result = analysis(X, Y, 2, scale=power)
        return (result.predict(NEW) ** 2 if analysis is jaxpls.fit else result.press).sum()

    curvature = quick_jit(derivative(error))
    for targets in Y, POINTS["two constant targets"][0]["Y"]:
        below, at, above = (error(power, targets) for power in (0.699, 0.7, 0.701))
        assert_close(curvature(0.7, targets), (below - 2 * at + above) / 1e-6, 1e-4)
    assert curvature(0.7, POINTS["constant Y"][0]["Y"]) == pytest.approx(0, abs=1e-12)


def assert_has_slope(function, point):
    direction = np.random.default_rng(1).normal(size=point.shape)
    gradient = quick_jit(jax.grad(function))(point)
    assert_close(np.vdot(gradient, direction), slope(function, point, direction), 1e-7)


@pytest.mark.slow
def test_ridge_cca_follows_collinear_columns_out_of_their_span():
    def prediction(X):
        return jaxpls.fit(X, Y, 2, method=jaxpls.CCA(0.5)).predict(np.ones(9))[0]

    assert_has_slope(prediction, np.column_stack([X, X[:, 0] + X[:, 1]]))


@pytest.mark.slow
def test_opls_of_several_targets_with_components_that_a_trace_has_zeroed():
    def importance(X):
        model, count = jaxpls.fit(X, Y[:, :2], 6, method=jaxpls.OPLS()), 3
        count = count if isinstance(X, np.ndarray) else jax.lax.optimization_barrier(count)
        return model.truncate(count).vip_predictive[0]

    assert_has_slope(importance, X)
