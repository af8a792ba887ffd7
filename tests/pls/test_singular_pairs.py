"""The decomposition behind `SVD` and `CCA`, on matrices whose singular vectors are known."""

import numpy as np
import pytest

from jaxpls._pls.svd import singular_pairs

COUNT = 6


def taken(matrix):
    pairs, found = singular_pairs(matrix, COUNT), []
    for _ in range(COUNT):
        direction, pairs = pairs.take()
        found.append(direction[:3])
    return map(np.array, zip(*found, strict=True))


@pytest.mark.parametrize("shape", [(8, 20), (8, 2000), (2000, 8), (60, 900)])
@pytest.mark.parametrize("smallest", [0.1, 1e-4, 1e-8])
def test_pairs_lose_no_more_digits_than_their_size_costs(shape, smallest):
    rng = np.random.default_rng(0)
    y, x = (np.linalg.qr(rng.normal(size=(size, COUNT)))[0].T for size in shape)
    values = np.geomspace(1, smallest, COUNT)
    found_x, found_y, found_values = taken(y.T * values @ x)
    sign = np.sign(np.vecdot(found_y, y))[:, None]
    allowed = 50 * np.finfo(float).eps / values
    assert (np.linalg.norm(sign * found_x - x, axis=1) < allowed).all()
    assert (np.linalg.norm(sign * found_y - y, axis=1) < allowed).all()
    assert (abs(found_values / values - 1) < allowed).all()


@pytest.mark.parametrize("rank", [0, 2])
def test_pairs_past_the_rank_have_no_value(rank):
    rng = np.random.default_rng(0)
    values = list(taken(rng.normal(size=(8, rank)) @ rng.normal(size=(rank, 2000))))[2]
    assert np.count_nonzero(values) == rank
