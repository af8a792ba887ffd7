import numpy as np
import pytest
from scipy import stats

from jaxpls._results.limits import student_quantile


@pytest.mark.parametrize("confidence", [0.01, 0.5, 0.95, 0.999, 1 - 1e-12])
def test_it_equals_scipys(confidence):
    degrees = np.array([1, 1.01, 2, 5.5, 30, 1e3, 1e8])
    expected = stats.t.isf((1 - confidence) / 2, degrees)
    np.testing.assert_allclose(student_quantile(degrees, confidence), expected, rtol=1e-12)
