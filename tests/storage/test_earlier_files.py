"""Files that earlier releases wrote. They, and the values here, are never changed."""

from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close

import jaxpls

VERSION_1 = Path(__file__).parent / "fixtures" / "version_1"
ROW = np.array([[1.0, 12, 18, 33]])


def test_a_version_1_model():
    model = jaxpls.load(VERSION_1 / "model.npz")
    assert (model.x_names, model.y_names) == (["pH", "$cost$", "<T>", "débit"], ["yield", "purity"])
    assert (model.method.keep_x.tolist(), model.options.scale) == ([3, 2], 0.5)
    assert (model.n_components, model.n_effective, model.n_samples) == (2, 2, 12)
    assert_close(model.predict(ROW), [[-10.827951653707885, 9.178915969566898]])
    assert_close(model.r2y, [0.0, 0.7576196362456435, 0.9860995435831674])
    assert_close(
        model.vip, [1.2837372577715243, 1.192679685284038, 0.9625551454003098, 0.0549673847240675]
    )
    assert_close(model.t2(ROW), [0.11368130953901116])
    assert_close(model.spe(ROW), [2.167562113965663])


def test_a_version_1_monitor():
    monitor = jaxpls.load(VERSION_1 / "monitor.npz")
    assert_close(monitor.predict_interval(ROW), [[-15.799753881446865], [-6.747352981965115]])
    assert_close([monitor.t2_limit, monitor.spe_limit], [8.810537479436164, 6.726934082060894])


def test_a_version_1_classifier():
    classifier = jaxpls.load(VERSION_1 / "classifier.npz")
    assert classifier.predict(ROW).tolist() == ["high"]
    assert_close(classifier.predict_proba(ROW), [[0.5727457879737731, 0.42725421202622693]])


def test_version_1_moments():
    moments = jaxpls.load(VERSION_1 / "moments.npz")
    assert moments.n_samples == 12
    assert_close(moments.y_mean, [-10.208333333333334, 10.266666666666666])
    assert_close(moments.cross_covariance[0], [59.30765151515152, -2.5812121212121224])


VERSION_2 = VERSION_1.with_name("version_2")
SPECTRUM = 20 + 5 * np.sin(np.arange(12))[None] + np.arange(12) % 3
PREDICTIONS = {
    "steps": -1.4504151665964686,
    "blocks": 1.8104914575340345,
    "kernel": 0.7116658221511557,
    "local": 0.8591984730817238,
    "robust": 1.4305535222504489,
}


@pytest.mark.parametrize("name", PREDICTIONS)
def test_a_version_2_model(name):
    assert_close(jaxpls.load(VERSION_2 / f"{name}.npz").predict(SPECTRUM), [PREDICTIONS[name]])


def test_a_version_2_monitor():
    monitor = jaxpls.load(VERSION_2 / "monitor.npz")
    assert_close(monitor.predict_interval(SPECTRUM), [[0.650105050405661], [2.026006934758075]])
    assert_close([monitor.t2_limit, monitor.spe_limit], [8.092905772669116, 5.041526816832491])


def test_a_version_2_classifier():
    classifier = jaxpls.load(VERSION_2 / "classifier.npz")
    assert classifier.model.n_predictive == 2
    assert_close(
        classifier.predict_proba(SPECTRUM),
        [[0.0034900497241154562, 0.9693329168947377, 0.027177033381147]],
    )
    assert_close(classifier.spe_limit, 16.953516094304938)


def test_version_2_moments():
    model = jaxpls.fit_moments(jaxpls.load(VERSION_2 / "moments.npz"), 2)
    assert_close(model.predict(SPECTRUM), [1.3380557957678647])
