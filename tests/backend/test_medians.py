import numpy as np
import pytest

from jaxpls._backend.medians import weighted_median

VALUES = np.random.default_rng(0).normal(size=(3, 6))


@pytest.mark.parametrize(
    "times", [[1, 1, 1, 1, 1, 1], [2, 0, 2, 2, 0, 0], [1, 2, 0, 3, 1, 1], [0, 0, 5, 0, 0, 0]]
)
def test_a_weight_acts_as_repeats(times):
    expected = np.median(VALUES.repeat(times, axis=1), axis=1)
    np.testing.assert_allclose(weighted_median(VALUES, np.array(times) / 7), expected)
    np.testing.assert_allclose(weighted_median(VALUES, np.tile(times, (3, 1)) / 7), expected)
