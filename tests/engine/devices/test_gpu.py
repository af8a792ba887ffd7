"""The same answers on a GPU as on the CPU."""

import jax
import numpy as np
import pytest
from helpers import assert_close, latent_data

import jaxpls

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(jax.default_backend() != "gpu", reason="needs a GPU"),
]

X, Y = latent_data(3000, 60, 3)
OPTIONS = {
    "Regression": {},
    "Canonical": {"method": jaxpls.Canonical()},
    "SVD": {"method": jaxpls.SVD()},
    "CCA": {"method": jaxpls.CCA(0.01)},
    "SIMPLS": {"method": jaxpls.SIMPLS()},
    "OPLS": {"method": jaxpls.OPLS()},
    "Sparse": {"method": jaxpls.Sparse(20)},
    "holes": {"missing": "skip"},
}


def on_cpu():
    return jax.default_device(jax.devices("cpu")[0])


@pytest.mark.parametrize("name", OPTIONS)
def test_every_method_matches_the_cpu(name):
    features, targets = X.copy(), Y[:, 0] if name == "OPLS" else Y
    if name == "holes":
        features[::7, 3] = np.nan

    def results():
        model = jaxpls.fit(features, targets, 3, **OPTIONS[name])
        result = jaxpls.cross_validate(features, targets, 3, **OPTIONS[name])
        return model.coef, model.x_loadings, result.predictions

    with on_cpu():
        expected = results()
    for found, wanted in zip(results(), expected, strict=True):
        assert_close(found, wanted)


def test_float32_is_not_rounded_to_tf32_and_arrays_stay_on_their_device():
    features, targets = jax.device_put((X.astype("f4"), Y.astype("f4")))
    model = jaxpls.fit(features, targets, 5)
    predictions = model.predict(features)
    assert predictions.devices() == model.coef.devices() == features.devices()
    with on_cpu():
        assert_close(predictions, jaxpls.fit(X, Y, 5).predict(X), 2e-5)


def test_arrays_on_the_cpu_stay_there():
    features, targets = jax.device_put((X, Y), jax.devices("cpu")[0])
    assert jaxpls.cross_validate(features, targets, 3).q2.devices() == features.devices()


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_cuda_tensors_make_the_round_trip(library, order):
    module = pytest.importorskip(library)
    where = {"device": "cuda"} if library == "torch" else {}
    features, targets = (module.asarray(np.asarray(a, order=order), **where) for a in (X, Y))
    predictions = jaxpls.fit(features, targets, 3).predict(features[::2])
    assert type(predictions) is type(features)
    assert predictions.device == features.device
    with on_cpu():
        assert_close(predictions.tolist(), jaxpls.fit(X, Y, 3).predict(X[::2]))
        expected = jaxpls.cross_validate(X, Y, 3).q2
    assert_close(jaxpls.cross_validate(features, targets, 3).q2, expected)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_cuda_tensors_sliced_from_the_second_row(library):
    module = pytest.importorskip(library)
    where = {"device": "cuda"} if library == "torch" else {}
    features, targets = (module.asarray(a, **where) for a in (X, Y))
    with on_cpu():
        expected = jaxpls.fit(X[1:], Y[1:], 3).coef
    assert_close(jaxpls.fit(features[1:], targets[1:], 3).coef, expected)  # Y is 24 bytes in.
