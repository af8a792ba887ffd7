"""Learn a spectral filter by gradient descent on the cross-validated error.

The filter is a smooth gain for each wavelength. It learns to shut out the bands where
interference swamps the signal, without being told where they are.
"""

import jax
import jax.numpy as jnp
import numpy as np

import jaxpls

rng = np.random.default_rng(0)
position = np.linspace(0, 1, 60)


def bumps(centres, width):
    return np.exp(-(((position - np.asarray(centres)[:, None]) / width) ** 2))


def measure(n):
    amounts = rng.standard_normal((n, 2))
    noise_level = 0.1 + 3 * bumps([0.1, 0.8], 0.12).sum(axis=0)
    noise = noise_level * rng.standard_normal((n, len(position)))
    return amounts @ bumps([0.4, 0.5], 0.1) + noise, amounts[:, 0]


(X, y), (new_X, new_y) = measure(60), measure(500)
basis = bumps(np.linspace(0, 1, 10), 0.1)


def gain(knots):
    return jnp.exp(knots @ basis)


@jax.jit
@jax.value_and_grad
def log_rmsecv(knots):
    scores = jaxpls.cross_validate(X, y, 2, scale=False, feature_weight=gain(knots))
    return jnp.log(scores.rmsecv_total[2])


knots = jnp.zeros(len(basis))
for step in range(41):
    value, gradient = log_rmsecv(knots)
    knots -= 0.5 * gradient
    if step % 10 == 0:
        print(f"step {step:2}: RMSECV {np.exp(value):.3f}")

# That error has been optimised, so only new rows can judge the filter.
rmsep = {}
for name, weight in {"no filter": None, "learnt filter": np.asarray(gain(knots))}.items():
    model = jaxpls.fit(X, y, 2, scale=False, feature_weight=weight)
    rmsep[name] = np.sqrt(np.mean((model.predict(new_X) - new_y) ** 2))
    print(f"{name}: RMSEP {rmsep[name]:.3f}")
