"""A report suits its model, and can be read."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import latent_data

import jaxpls

plot = pytest.importorskip("jaxpls.plot", exc_type=ImportError)
faults = runpy.run_path(str(Path(__file__).with_name("legibility.py")))["faults"]

_X, Y = latent_data(78, 109)
X = pd.DataFrame(_X, columns=[f"{k}-Hydroxymethyl glucuronide (and isomers)" for k in range(109)])
rank = np.argsort(np.argsort(Y[:, 0]))
TWO, THIRTEEN = np.where(rank < 39, "F", "M"), np.array([f"cultivar {k // 6}" for k in rank])
slow = pytest.mark.slow


def test_the_checker_finds_faults():
    figure = plot.r2(jaxpls.fit(X, Y, 1)).figure
    figure.text(0.5, 0.5, "one"), figure.text(0.5, 0.5, "two"), figure.text(0.99, 0.5, "three")
    assert faults(figure) == ["'one' overlaps 'two'", "'three' is cut off"]


@pytest.mark.parametrize(
    ("analyse", "targets", "expected"),
    [
        (lambda t: jaxpls.fit_classifier(X, t, 3, method=jaxpls.OPLS()), TWO, "Covariance"),
        pytest.param(lambda t: jaxpls.fit_classifier(X, t, 3), THIRTEEN, "False pos", marks=slow),
        pytest.param(lambda t: jaxpls.select_n_components(X, t, 3), Y, "Held-out", marks=slow),
        pytest.param(lambda t: jaxpls.calibrate(X, t, 2), Y, "Hotelling", marks=slow),
        pytest.param(lambda t: jaxpls.jackknife(X, t, 1), Y[:, 0], "Predicted", marks=slow),
        pytest.param(lambda t: jaxpls.fit(X, t, 1, method=jaxpls.SVD()), Y, "X score", marks=slow),
        pytest.param(lambda t: jaxpls.fit(X, t, 2, method=jaxpls.Local(20)), Y, "Pred", marks=slow),
        pytest.param(
            lambda t: jaxpls.select_classifier(X, t, 3, method=jaxpls.Kernel("rbf")),
            TWO,
            "False pos",
            marks=slow,
        ),
    ],
    ids=[
        *("OPLS-DA", "13 classes", "selection", "monitor"),
        *("one component", "symmetric", "local", "kernel"),
    ],
)
def test_report(analyse, targets, expected):
    figure = plot.report(analyse(targets), X, targets)
    assert any(ax.get_xlabel().startswith(expected) for ax in figure.axes)
    assert faults(figure) == []
