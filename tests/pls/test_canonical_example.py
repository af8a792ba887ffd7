"""Wold's two-block mode A on autoscaled blocks, as a learndataa tutorial on PLS-W2A prints it."""

import jax
import numpy as np
import pytest

import jaxpls
from jaxpls import kernels

X = [
    [2.88, -0.35, -0.07, 0.27],
    [-1.03, -0.13, -1.01, -0.45],
    [0.91, -0.97, 1.08, -1.48],
    [0.79, -0.69, -0.32, 1.42],
    [0.62, -1.11, 0.65, 0.13],
]
Y = [
    [2.742, 2.966, 0.195, 3.061, 2.119],
    [-2.385, -6.058, -1.357, -1.829, -2.618],
    [-0.421, -3.631, 0.252, -0.703, -0.799],
    [0.989, 4.085, 0.279, 1.698, -0.149],
    [0.251, 0.84, 0.865, 0.545, -0.922],
]
PRINTED = {
    "x_weights": [
        [0.79639603, 0.22436662],
        [-0.23755967, 0.70787937],
        [0.26769172, -0.59593871],
        [0.48750375, 0.30565253],
    ],
    "y_weights": [
        [0.4735017, 0.12150951],
        [0.44247997, 0.19162239],
        [0.42756377, -0.8921763],
        [0.45154019, 0.3364049],
        [0.4396684, 0.19841748],
    ],
    "x_scores": [
        [1.08987528, 1.28483657],
        [-1.91718685, 0.80397433],
        [-0.11115398, -1.72128859],
        [0.53500681, 0.74504642],
        [0.40345875, -1.11256872],
    ],
    "y_scores": [
        [2.29929773, 0.73171581],
        [-3.07210752, 0.63113051],
        [-0.77102556, -0.61218984],
        [1.11359293, 0.15719387],
        [0.43024241, -0.90785036],
    ],
    "x_loadings": [
        [0.76882714, 0.12299331],
        [-0.38437409, 0.63333542],
        [0.41897708, -0.64307046],
        [0.37792661, 0.46081329],
    ],
    "y_loadings": [
        [0.48157766, 0.16917896],
        [0.45578485, 0.04795733],
        [0.3672144, -0.89840858],
        [0.47494814, 0.30980952],
        [0.45222887, 0.32503774],
    ],
    "coef_scaled_x": [
        [0.85193267, 1.66173386, -0.06342306, 0.97394799, 0.84533836],
        [-0.00759823, -0.33432957, -0.55909958, 0.17202839, 0.17915096],
        [0.07274775, 0.41874609, 0.47952333, -0.07341912, -0.08957895],
        [0.57505242, 1.05226004, -0.16438514, 0.6966687, 0.61115557],
    ],
}


def assert_prints_as(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0.5e-8)


@pytest.fixture(scope="module")
def model():
    return jaxpls.fit(X, Y, 2, method=jaxpls.Canonical())


@pytest.mark.parametrize("member", ["x_weights", "y_weights", "x_loadings", "y_loadings"])
def test_vectors(model, member):
    assert_prints_as(getattr(model, member), PRINTED[member])


def test_scores(model):
    assert_prints_as(model.transform(X), PRINTED["x_scores"])
    assert_prints_as(model.transform_y(Y), PRINTED["y_scores"])


def test_coefficients(model):
    assert_prints_as(model.coef * model.x_scale[:, None], PRINTED["coef_scaled_x"])


def test_step_by_step_from_the_kernels():
    with jax.enable_x64(True):
        x, _, _ = kernels.standardize(np.array(X))
        y, _, _ = kernels.standardize(np.array(Y))
        for component in range(2):
            found = {}
            found["x_weights"], found["y_weights"] = kernels.svd_weights(x.T @ y)
            found["x_scores"] = kernels.scores(x, found["x_weights"])
            found["y_scores"] = kernels.scores(y, found["y_weights"])
            found["x_loadings"] = kernels.loadings(x, found["x_scores"])
            found["y_loadings"] = kernels.loadings(y, found["y_scores"])
            x = kernels.deflate(x, found["x_scores"], found["x_loadings"])
            y = kernels.deflate(y, found["y_scores"], found["y_loadings"])
            for name, vector in found.items():
                assert_prints_as(vector, np.array(PRINTED[name])[:, component])
