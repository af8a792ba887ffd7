import numpy as np
import pytest
from helpers import assert_close

from jaxpls._backend.eigenvector import leading_eigenvector


@pytest.mark.parametrize("size", [2, 10, 30, 90])
@pytest.mark.parametrize("gap", [0.9, 0.5, 0.3, 1e-3])
def test_the_vector_is_as_good_as_the_gap_allows(size, gap):
    rng = np.random.default_rng(0)
    vectors = np.linalg.qr(rng.normal(size=(30, size, size)))[0]
    values = np.append(1, (1 - gap) * rng.random((size - 1,)) ** np.arange(size - 1))
    found = leading_eigenvector((vectors * values) @ vectors.mT * 1e-30)
    sign = np.sign(np.vecdot(found, vectors[..., 0]))[:, None]
    assert_close(found * sign, vectors[..., 0], 1e-14 / gap)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_spread_out_vector_wins_over_one_that_has_the_largest_diagonal(dtype):
    matrices = np.zeros((50, 61, 61), dtype)
    matrices[:, :60, :60], matrices[:, 60, 60] = 1 / 60, np.linspace(0.01, 0.99, 50)
    for matrix in matrices:
        assert_close(abs(leading_eigenvector(matrix)), (np.arange(61) < 60) / 60**0.5, 1e-5)
