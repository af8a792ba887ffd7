"""Wold's two-block mode A (PLS-W2A), built step by step from `jaxpls.kernels`."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxpls
from jaxpls import kernels

rng = np.random.default_rng(0)
shared = rng.standard_normal((50, 2)) * [2, 1]
X = shared @ rng.standard_normal((2, 5)) + 0.5 * rng.standard_normal((50, 5))
Y = shared @ rng.standard_normal((2, 3)) + 0.5 * rng.standard_normal((50, 3))

x_weights = []
with jax.enable_x64(True):  # The kernels compute in JAX's current precision.
    # 1. Centre both blocks and scale them to unit variance.
    x_left, _, _ = kernels.standardize(jnp.asarray(X))
    y_left, _, _ = kernels.standardize(jnp.asarray(Y))
    for component in (1, 2):
        # 2. The weights are the leading singular vectors of X'Y.
        u, v = kernels.svd_weights(jnp.matmul(x_left.T, y_left, precision="highest"))
        # 3. The scores project each block on its weights.
        xi, omega = kernels.scores(x_left, u), kernels.scores(y_left, v)
        # 4. The loadings regress each block on its own scores.
        gamma, delta = kernels.loadings(x_left, xi), kernels.loadings(y_left, omega)
        # 5. Deflation removes what those scores describe.
        x_left, y_left = kernels.deflate(x_left, xi, gamma), kernels.deflate(y_left, omega, delta)

        x_weights.append(np.asarray(u))
        print(f"Component {component}: the scores correlate at {np.corrcoef(xi, omega)[0, 1]:.3f}")
        print("  X weights", np.round(np.asarray(u), 3), " Y weights", np.round(np.asarray(v), 3))

model = jaxpls.fit(X, Y, 2, method=jaxpls.Canonical())
difference = np.abs(model.x_weights - np.transpose(x_weights)).max()
print(f"jaxpls.fit finds the same weights, to {difference:.0e}.")
