import numpy as np
from helpers import assert_close, latent_data, quick_jit

import jaxpls


def test_a_traced_float32_fit_with_a_rare_value_in_the_first_and_last_rows():
    X, Y = (block.astype(np.float32) for block in latent_data(10_000, 4))
    X[:, 0] = 0
    X[[0, -1], 0] = 1
    coef = quick_jit(lambda X, Y: jaxpls.fit(X, Y, 2).coef)(X, Y)
    assert_close(coef, jaxpls.fit(X.astype(float), Y, 2).coef, 1e-3)
