import numpy as np
import pytest
from helpers import assert_close, latent_data

import jaxpls

X, Y = latent_data()


@pytest.mark.filterwarnings("ignore:Maximum number of iterations")
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize(
    ("peer", "method", "count"),
    [("PLSRegression", jaxpls.Regression(), 4), ("PLSCanonical", jaxpls.Canonical(), 2)],
)
def test_scikit_learn(peer, method, count, scale):
    peers = pytest.importorskip("sklearn.cross_decomposition")
    expected = getattr(peers, peer)(count, scale=scale, tol=1e-28, max_iter=5000).fit(X, Y)
    model = jaxpls.fit(X, Y, count, method=method, scale=scale)
    for block in "xy":
        for part in "weights", "loadings", "rotations":
            assert_close(getattr(model, f"{block}_{part}"), getattr(expected, f"{block}_{part}_"))
    assert_close(model.coef, expected.coef_.T)
    assert_close(model.predict(X), expected.predict(X))
    x_scores, y_scores = expected.transform(X, Y)
    assert_close(model.transform(X), x_scores)
    assert_close(model.transform_y(Y), y_scores)
    assert_close(model.inverse_transform(x_scores), expected.inverse_transform(x_scores))


def test_scikit_learn_cross_validation():
    peers = pytest.importorskip("sklearn.cross_decomposition")
    selection = pytest.importorskip("sklearn.model_selection")
    folds = selection.KFold(5, shuffle=True, random_state=3)
    peer = peers.PLSRegression(3, tol=1e-28, max_iter=5000)
    expected = selection.cross_val_predict(peer, X, Y, cv=folds)
    assert_close(jaxpls.cross_validate(X, Y, 6, random_state=3).predictions[3], expected)


@pytest.mark.parametrize("algorithm", [1, 2])
@pytest.mark.parametrize(
    "weight", [None, np.resize([1.0, 2, 0, 0.5], 30)], ids=["plain", "weights"]
)
def test_ikpls(algorithm, weight):
    # Its JAX module would switch float64 on for the whole process.
    peer = pytest.importorskip("ikpls.numpy").PLS(algorithm=algorithm)
    peer.fit(X, Y, 4, weight)
    model = jaxpls.fit(X, Y, 4, sample_weight=weight)
    assert_close(model.predict_path(X)[1:], peer.predict(X))


def test_process_improve():
    peers = pytest.importorskip("process_improve.multivariate.methods")
    pd = pytest.importorskip("pandas")
    peer = peers.PLS(4, tol=1e-14, max_iter=5000).fit(pd.DataFrame(X), pd.DataFrame(Y))
    model = jaxpls.fit(X, Y, 4)
    assert_close(model.coef, peer.beta_coefficients_)
    assert_close(model.predict(X), peer.predictions_)
    assert_close(model.r2y[1:], peer.r2_cumulative_)
    assert_close(model.r2x_per_column[1:], peer.r2_per_variable_.T)
    assert_close(model.r2y_per_column[1:], peer.r2y_per_variable_.T)
    assert_close(model.t2(X), peer.hotellings_t2_.iloc[:, -1])
    assert_close(np.sqrt(model.spe(X)), peer.spe_.iloc[:, -1])
    assert_close(model.vip, peer.vip())
