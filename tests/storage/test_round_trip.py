import dataclasses
import datetime
import json
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, latent_data

import jaxpls
from jaxpls._inputs.coding import Classes
from jaxpls._storage.layouts import LAYOUTS, METHODS, Layout

X, Y = latent_data()
NAMES = ["$a$", "<b>", 'c"', "é", "e/f", "温度", "g.h", ""]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def assert_survives(model, path):
    """The same classes, static fields, types and bits."""
    jaxpls.save(path, model)
    loaded = jaxpls.load(path)
    assert jax.tree.structure(loaded) == jax.tree.structure(model)
    for new, old in zip(jax.tree.leaves(loaded), jax.tree.leaves(model), strict=True):
        assert not isinstance(new, jax.Array)
        new, old = np.asarray(new), np.asarray(old)
        assert (new.dtype, new.shape, new.tobytes()) == (old.dtype, old.shape, old.tobytes())
    return loaded


def test_names_and_options_are_kept(path):
    x = pd.DataFrame(X, columns=NAMES)
    model = jaxpls.fit(x, pd.Series(Y[:, 0], name="<y>"), 3, scale=0.5, feature_weight=range(8))
    loaded = assert_survives(model, path)
    assert (loaded.x_names, loaded.y_names, loaded.options.scale) == (NAMES, ["<y>"], 0.5)
    np.testing.assert_array_equal(loaded.predict(x.iloc[:, ::-1]), model.predict(x))


@pytest.mark.parametrize(
    "method",
    [
        *(jaxpls.Regression(), jaxpls.Canonical(), jaxpls.SVD(), jaxpls.SIMPLS(), jaxpls.OPLS()),
        *(jaxpls.CCA(), jaxpls.CCA(np.float32(0.1)), jaxpls.Sparse(3), jaxpls.Sparse([3, 2], 1)),
    ],
    ids=lambda method: type(method).__name__,
)
def test_a_method_is_kept_with_its_settings(method, path):
    model = dataclasses.replace(
        base := jaxpls.fit(X, Y, 2), options=base.options._replace(method=method)
    )
    assert type(assert_survives(model, path).method) is type(method)


def test_a_model_fitted_with_holes_still_takes_them(path):
    x = np.where(np.eye(*X.shape), np.nan, X)
    model = jaxpls.fit(x, Y, 2, missing="skip")
    np.testing.assert_array_equal(assert_survives(model, path).predict(x), model.predict(x))


def test_a_model_without_components(path):
    assert_close(assert_survives(jaxpls.fit(X, Y, 0), path).predict(X[0]), Y.mean(axis=0))


def test_a_float32_stack_from_vmap(path):
    stack = jax.vmap(lambda power: jaxpls.fit(X, Y, 2, scale=power))(np.array([0, 0.5, 1]))
    loaded = assert_survives(stack, path)
    assert (loaded.coef.dtype, np.load(path)["coef"].shape) == (np.float32, (3, 8, 2))


def test_float64_jax_arrays_are_saved_in_full_with_x64_off(path):
    model = jaxpls.fit(X, Y, 2)
    with jax.enable_x64(True):
        on_device = jax.device_put(model)
    assert_survives(on_device, path)
    np.testing.assert_array_equal(np.load(path)["coef"], model.coef)


def test_a_monitor(path):
    monitor = jaxpls.calibrate(X, Y, 2, cv=5)
    loaded = assert_survives(monitor, path)
    np.testing.assert_array_equal(loaded.predict_interval(X), monitor.predict_interval(X))


def test_a_classifier(path):
    classifier = jaxpls.fit_classifier(X, np.where(Y[:, 0] > 2, "high", "low"), 2)
    loaded = assert_survives(classifier, path)
    np.testing.assert_array_equal(loaded.predict(X), classifier.predict(X), strict=True)


@pytest.mark.parametrize(
    "labels",
    [
        (False, True),
        (2**70, 2**71),
        (0.1, float("inf")),
        (b"\x00a", b"\xff"),
        (datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3, 4)),
        (datetime.timedelta(1), datetime.timedelta(2, 3, 4)),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_class_labels_keep_their_types(labels, path):
    classifier = jaxpls.fit_classifier(X, Y[:, 0] > 2, 2)
    loaded = assert_survives(dataclasses.replace(classifier, classes_=Classes(labels, "|O")), path)
    assert list(map(type, loaded.classes)) == list(map(type, labels))


def test_moments_can_be_updated_after_loading(path):
    loaded = assert_survives(jaxpls.Moments.from_data(X[:20], Y[:20]), path)
    assert_close(loaded.update(X[20:], Y[20:]).x_covariance, np.cov(X.T))


def test_numpy_alone_can_predict(path):
    model = jaxpls.fit(pd.DataFrame(X, columns=NAMES), Y, 3)
    jaxpls.save(path, model)
    script = (
        "import json, sys, numpy\n"
        "file = numpy.load(sys.argv[1])\n"
        "names = json.loads(file['header.json'])['content']['fields']['x_names']\n"
        "row = numpy.arange(8) @ file['coef'] + file['intercept']\n"
        "print(json.dumps([names, row.tolist(), 'jax' in sys.modules]))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, path])
    names, prediction, used_jax = json.loads(output)
    assert (names, used_jax) == (NAMES, False)
    assert_close(prediction, model.predict(np.arange(8)), 1e-14)


def test_every_public_method_has_a_layout():
    public = (getattr(jaxpls, name) for name in jaxpls.__all__)
    methods = {cls for cls in public if isinstance(cls, type) and issubclass(cls, jaxpls.Method)}
    assert {layout.cls for layout in METHODS.values()} == methods - {jaxpls.Method}


@pytest.mark.parametrize("kind", LAYOUTS)
def test_a_layout_gives_every_field_a_name_of_its_own(kind):
    def check(layout):
        cls = layout.cls
        fields = (
            cls._fields if issubclass(cls, tuple) else [f.name for f in dataclasses.fields(cls)]
        )
        assert set(layout.fields) == set(fields)
        for part in layout.fields.values():
            if isinstance(part, Layout):
                check(part)

    check(LAYOUTS[kind])
    names = [*LAYOUTS[kind].names, "coef", "intercept"]
    assert len(set(names)) == len(names)
