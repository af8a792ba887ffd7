"""Kernel, local and robust PLS, each beside a plain version of its paper."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data
from scipy.spatial.distance import cdist
from sklearn.cross_decomposition import PLSRegression

import jaxpls
from jaxpls import Kernel, Local, Robust, steps

METHODS = [Kernel(), Kernel("poly"), Local(25), Robust()]


def curved(n=60, q=2, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n, 3)) @ np.random.default_rng(1).normal(size=(3, 9))
    X += generator.normal(0, 0.3, X.shape) + 10
    Y = np.stack([np.sin(X[:, 0]) + X[:, 1], X[:, 2] * X[:, 3] / 10], axis=1)
    return X, (Y + generator.normal(0, 0.05, Y.shape))[:, :q]


def scaled(block, like):
    return (block - like.mean(axis=0)) / like.std(axis=0, ddof=1)


def weighted_pls(X, Y, weight, count):
    """NIPALS on centred rows times the roots of their weights."""
    x_mean, y_mean = (np.average(block, axis=0, weights=weight) for block in (X, Y))
    E, F = ((b - mean) * weight[:, None] ** 0.5 for b, mean in ((X, x_mean), (Y, y_mean)))
    W, P, Q = [], [], []
    for _ in range(count):
        W.append(np.linalg.svd(E.T @ F)[0][:, 0])
        t = E @ W[-1]
        P.append(E.T @ t / (t @ t))
        Q.append(F.T @ t / (t @ t))
        E, F = E - np.outer(t, P[-1]), F - np.outer(t, Q[-1])
    rotations = np.transpose(W) @ np.linalg.inv(np.array(P) @ np.transpose(W))
    return lambda rows: (rows - x_mean) @ rotations, np.array(Q), y_mean


@pytest.mark.parametrize("kernel", [Kernel("rbf", 0.1), Kernel(), Kernel("poly", 0.2, 3)], ids=str)
def test_kernel_pls_is_rosipal_and_trejos(kernel):
    (X, Y), new = curved(), curved(10, seed=2)[0]
    Z, F = scaled(X, X), scaled(Y, Y)
    gamma = kernel.gamma or 1 / cdist(Z, Z, "sqeuclidean").mean()
    K, K_new = (
        np.exp(-gamma * cdist(rows, Z, "sqeuclidean"))
        if kernel.kind == "rbf"
        else (gamma * rows @ Z.T + 1) ** 3
        for rows in (Z, scaled(new, X))
    )
    centring = np.eye(60) - 1 / 60
    K, K_new = centring @ K @ centring, (K_new - K.mean(axis=0)) @ centring
    left, residual, T, U = K, F, [], []
    for _ in range(5):
        U.append(residual @ np.linalg.eigh(residual.T @ left @ residual)[1][:, -1])
        T.append(left @ U[-1] / np.linalg.norm(left @ U[-1]))
        deflation = np.eye(60) - np.outer(T[-1], T[-1])
        left, residual = deflation @ left @ deflation, deflation @ residual
    T, U = np.array(T), np.transpose(U)
    expected = K_new @ U @ np.linalg.solve(T @ K @ U, T @ F)
    found = jaxpls.fit(X, Y, 5, method=kernel).predict(new)
    np.testing.assert_allclose(scaled(found, Y), expected, atol=1e-9)


def test_local_pls_is_lesnoffs():
    (X, Y), new = curved(), curved(10, seed=2)[0]
    Z, expected = scaled(X, X), []
    for row in scaled(new, X):
        distances = np.linalg.norm(Z - row, axis=1)
        near = np.argsort(distances)[:25]
        d = distances[near]
        mad = 1.482602218505602 * np.median(abs(d - np.median(d)))
        weight = np.exp(-d / (1.5 * mad)) * (d <= np.median(d) + 4 * mad)
        project, slopes, mean = weighted_pls(Z[near], scaled(Y, Y)[near], weight, 3)
        expected.append(project(row) @ slopes + mean)
    model = jaxpls.fit(X, Y, 4, method=Local(25, 1.5))
    np.testing.assert_allclose(scaled(model.predict(new, 3), Y), expected, atol=1e-9)
    np.testing.assert_allclose(model.predict_path(new)[3], model.predict(new, 3))


@pytest.mark.parametrize(
    "options", [{}, {"scale": 0.5, "center": False}, {"scale": False}], ids=str
)
@pytest.mark.parametrize("method", [Kernel("linear"), Local(60, np.inf)], ids=["kernel", "local"])
def test_their_linear_cases_equal_regression(method, options):
    (X, Y), new = curved(), curved(10, seed=2)[0]
    options = options | {"sample_weight": np.arange(60) % 4, "feature_weight": np.arange(9) % 3}
    found = jaxpls.fit(X, Y, 4, method=method, **options).predict(new)
    np.testing.assert_allclose(found, jaxpls.fit(X, Y, 4, **options).predict(new), atol=1e-8)


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("first_unit", [1, 1e7], ids=["from products", "with their fallback"])
def test_local_models_on_more_columns_than_neighbours(center, first_unit):
    X, Y = latent_data(70, 40, 2)
    X[:, 0] *= first_unit
    options = {"center": center, "scale": False}
    model = jaxpls.fit(X[:60], Y[:60], 4, method=Local(20, np.inf), **options)
    for row, path in zip(X[60:], model.predict_path(X[60:]).swapaxes(0, 1), strict=True):
        near = cdist([row], X[:60])[0].argsort()[:20]
        expected = textbook.fit(X[near], Y[near], 4, **options).predict_path(row[None])
        assert_close(path, expected[:, 0], 1e-9)


def dirty(seed, n=100):
    generator = np.random.default_rng(seed)
    scores = generator.normal(size=(n + 500, 3))
    X = scores @ generator.normal(size=(3, 30)) + generator.normal(0, 0.2, (n + 500, 30))
    y = scores @ [1, -2, 1.5] + generator.normal(0, 0.3, n + 500)
    bad_X, bad_y = X[:n].copy(), y[:n].copy()
    bad_X[:8] += generator.normal(8, 10, (8, 30))
    bad_y[4:12] += generator.normal(25, 5, 8)
    return (X[:n], y[:n]), (bad_X, bad_y), (X[n:], y[n:])


@pytest.mark.parametrize("seed", range(5))
def test_robust_pls_predicts_almost_as_if_the_data_were_clean(seed):
    clean, spoilt, (X, y) = dirty(seed)
    model = jaxpls.select_n_components(*spoilt, 6, n_repeats=1, method=Robust()).model
    best = PLSRegression(3).fit(*clean).predict(X)
    assert np.linalg.norm(model.predict(X) - y) < 1.5 * np.linalg.norm(best - y)
    assert model.row_weight[:12].max() < 0.05 < 0.85 < model.row_weight[12:].mean()


def test_robust_weights_are_a_fixed_point_of_the_reweighting():
    X, y = dirty(0)[1]
    model = jaxpls.fit(X, y, 3, method=Robust(), scale=False)
    project, slopes, mean = weighted_pls(X, y[:, None], model.row_weight, 3)
    np.testing.assert_allclose(model.predict(X), (project(X) @ slopes + mean)[:, 0])

    def hampel(values):
        values = values - np.median(values, axis=0)
        d = np.linalg.norm(values / np.median(abs(values), axis=0), axis=1)
        d, v = d / np.sqrt(np.median(d**2)), 2 / (9 * values.shape[1])
        a, b, c = ((1 - v + np.array([1.6449, 1.96, 3.0902]) * v**0.5) / (1 - v)) ** 1.5
        return np.select([d <= a, d <= b, d <= c], [1, a / d, a / d * (c - d) / (c - b)], 0)

    expected = hampel((y - model.predict(X))[:, None]) * hampel(project(X))
    np.testing.assert_allclose(model.row_weight, expected, atol=0.01)


def test_robust_pls_keeps_a_small_class():
    generator = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [70, 20, 10])
    X = generator.normal(size=(100, 10)) + 6 * np.eye(10)[labels]
    classifier = jaxpls.fit_classifier(X, labels, 2, method=Robust())
    assert (classifier.predict(X) == labels).all()
    assert classifier.model.row_weight[labels == 2].mean() > 0.6


@pytest.mark.parametrize("method", METHODS, ids=["rbf", "poly", "local", "robust"])
class TestWithTheRest:
    def test_cross_validation_equals_refitting(self, method):
        (X, Y), folds = curved(), np.arange(60) % 3
        options = {"method": method, "steps": [steps.MSC()]}
        found = jaxpls.cross_validate(X, Y, 3, cv=folds, **options).predictions.reshape(4, 60, 2)
        for count in range(1, 4):
            model = jaxpls.fit(X[folds != 1], Y[folds != 1], count, **options)
            np.testing.assert_allclose(found[count, 1::3], model.predict(X[1::3]), atol=1e-8)

    def test_it_is_saved(self, method, tmp_path):
        X, Y = curved()
        jaxpls.save(tmp_path / "model.npz", model := jaxpls.fit(X, Y, 3, method=method))
        loaded = jaxpls.load(tmp_path / "model.npz")
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
        assert repr(loaded) == repr(model)
        assert ("coef" in np.load(tmp_path / "model.npz")) == model.is_linear

    def test_it_classifies(self, method):
        X, Y = curved(90)
        labels = np.where(Y[:, 1] > np.median(Y[:, 1]), "high", "low")
        classifier = jaxpls.select_classifier(X, labels, 4, method=method).model
        assert (classifier.predict(X) == labels).mean() > 0.85

    @pytest.mark.slow
    def test_jit_and_jax_give_what_numpy_does(self, method):
        X, y = curved(40, q=1)

        def study(X, **options):
            model = jaxpls.fit(X, y, 2, method=method, **options)
            return model.predict(X), jaxpls.cross_validate(X, y, 2, method=method, **options).press

        with jax.enable_x64(True):
            traced = jax.jit(study)(jnp.asarray(X))
        for found in traced, study(X, backend="jax"):
            for part, expected in zip(found, study(X), strict=True):
                np.testing.assert_allclose(part, expected, rtol=1e-7)


def test_a_held_out_row_is_no_neighbour_of_its_group():
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(40, 5)).repeat(3, 0), generator.normal(size=40).repeat(3)
    result = jaxpls.cross_validate(X, y, 2, groups=np.arange(120) // 3, method=Local(8))
    assert result.q2.max() < 0.2


@pytest.mark.parametrize("method", [Kernel(), Local(20)], ids=["kernel", "local"])
def test_what_has_no_meaning_is_refused(method):
    X, Y = curved()
    with pytest.raises(AttributeError, match=r"not linear in X, so it has no coef\. Use predict"):
        _ = jaxpls.fit(X, Y, 2, method=method).coef
    with pytest.raises(ValueError, match="needs all the rows at once"):
        jaxpls.fit_batches([(X, Y)], 2, method=method)
    with pytest.raises(ValueError, match="not linear in X"):
        jaxpls.bootstrap(X, Y, 2, method=method)


def test_a_kernel_matrix_too_large_for_memory_is_refused():
    X = np.arange(2e6).reshape(-1, 2)
    with pytest.raises(MemoryError, match="kernel matrices of 1000000 rows"):
        jaxpls.fit(X, X[:, 0], 1, method=Kernel())


def test_rbf_values_survive_rows_far_from_the_origin():
    X, Y = curved()
    expected, weight = jaxpls.fit(X[5:], Y[5:], 3, method=Kernel()).predict(X), np.arange(60) >= 5
    wild = np.where(weight[:, None], X, X**12)
    model = jaxpls.fit(wild, Y, 3, method=Kernel(), sample_weight=weight)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-8)
    single = (X + 1000).astype("f"), Y.astype("f")
    found = jaxpls.fit(*single, 3, method=Kernel(), center=False).predict(single[0])
    expected = jaxpls.fit(X, Y, 3, method=Kernel(), center=False).predict(X)
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_a_kernels_errors_name_the_kernel():
    X, Y = curved()
    with pytest.raises(ValueError, match="one gamma"):
        jaxpls.fit(X, Y, 2, method=Kernel(gamma=np.array([0.1, 1])))
    with pytest.raises(ValueError, match=r"Kernel cannot take X.*overflow"):
        jaxpls.fit(X, Y, 2, method=Kernel("poly", gamma=1e9, degree=50))


def test_a_local_model_takes_one_width():
    with pytest.raises(ValueError, match="one width"):
        jaxpls.fit(*curved(), 2, method=Local(20, np.array([1, 2])))


def test_outliers_in_y_give_robust_pls_no_q2_on_noise():
    generator, q2 = np.random.default_rng(0), []
    for _ in range(8):
        X, y = generator.normal(size=(60, 20)), generator.normal(size=60) + 30 * (np.arange(60) < 3)
        q2.append((result := jaxpls.cross_validate(X, y, 1, method=Robust())).q2_total)
    assert abs(np.mean(q2, axis=0)[0]) < 0.1 and np.mean(q2, axis=0)[1] < 0
    assert "robust deviations" in repr(result)
    best = jaxpls.tune(X, y, {"method": [jaxpls.Regression(), Robust()]}, 1, cv=3, outer_cv=2)
    assert best.nested.q2_total < 0.2 and best.compared_loss.min() > 0.8


def test_local_models_fit_nothing_to_the_rounding_of_data_that_has_run_out():
    generator = np.random.default_rng(0)
    factors = generator.normal(size=(50, 3))
    X, y = factors @ generator.normal(size=(3, 20)) + 1000, np.sin(factors).sum(axis=1)
    path = jaxpls.fit(X[:40], y[:40], 5, method=Local(12)).predict_path(X[40:])
    assert_close(path[5], path[3])
    press = jaxpls.cross_validate(X, y, 5, method=Local(12)).press
    assert_close(press[5], press[3])


def test_a_robust_permutation_test_goes_by_the_q2_of_cross_validation():
    X, y = dirty(0, 60)[1]
    options = {"method": Robust(), "cv": np.arange(60) % 3}
    test = jaxpls.permutation_test(X, y, 3, 19, **options)
    assert_close(test.observed, jaxpls.cross_validate(X, y, 3, **options).q2_total[-1])
    assert test.observed > 0.9 and test.p_value == 0.05


def test_a_robust_monitor_makes_no_room_for_the_rows_that_it_ignores():
    clean, spoilt, _ = dirty(0)
    monitor, plain = (jaxpls.calibrate(*rows, 3, cv=5, method=Robust()) for rows in (spoilt, clean))
    assert np.flatnonzero(monitor.is_outlier).tolist() == list(range(12))
    assert monitor.half_width < 1.5 * plain.half_width and monitor.spe_limit < 1.5 * plain.spe_limit


def test_find_outliers_refuses_a_kernel():
    with pytest.raises(ValueError, match="hardly show a spike"):
        jaxpls.find_outliers(*curved(), 2, method=Kernel())


class TestLocalOnADesign:
    """The global model of an orthogonal design ends after one component. Local ones go on."""

    X = np.indices((3, 3, 3, 3)).reshape(4, -1).T - 1.0
    y = X[:, 0] * X[:, 1] + X[:, 2] ** 2 + X[:, 3]
    new = np.random.default_rng(0).uniform(-1, 1, (3, 4))

    @pytest.fixture
    def model(self):
        with jax.enable_x64(True):
            yield jaxpls.fit(self.X, self.y, 3, method=Local(20))

    def test_jit_predicts_the_same(self, model):
        path = model.predict_path(self.new)
        assert abs(path[3] - path[1]).max() > 0.01
        assert_close(model.predict(self.new), path[3])
        assert_close(jax.jit(lambda model: model.predict(self.new))(model), path[3])

    def test_a_count_that_was_traced_still_holds_afterwards(self, model):
        truncated = jax.jit(lambda model, count: model.truncate(count))(model, 2)
        assert_close(truncated.predict(self.new), model.predict_path(self.new)[2])


@pytest.mark.slow
def test_a_robust_selection_is_the_same_under_jit():
    X, Y = latent_data(60)
    Y[:5] += 30

    def selected(X, Y):
        choice = jaxpls.select_n_components(X, Y, 7, cv=3, n_repeats=1, method=Robust())
        return choice.n_components, choice.model.coef, choice.model.row_weight

    count, *expected = selected(X, Y)
    with jax.enable_x64(True):
        traced_count, *found = jax.device_get(jax.jit(selected)(X, Y))
    assert 0 < count == traced_count < 7
    for one, other in zip(found, expected, strict=True):
        assert_close(one, other, 1e-8)


def test_robust_cross_validation_without_components_equals_a_fit():
    (X, Y), train, test = latent_data(48), np.arange(16, 48), np.arange(16)
    result = jaxpls.cross_validate(X, Y, 2, cv=[(train, test)], method=Robust())
    expected = jaxpls.fit(X[train], Y[train], 0, method=Robust()).predict(X[test])
    assert_close(result.predictions[0, test], expected)
