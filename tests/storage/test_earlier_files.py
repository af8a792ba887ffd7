"""Files that earlier releases wrote. They, and the values here, are never changed."""

from pathlib import Path

import numpy as np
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
