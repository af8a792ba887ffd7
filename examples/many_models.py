"""Fit a model to each of 2000 data sets in one call."""

import jax
import numpy as np

import jaxpls

rng = np.random.default_rng(0)
n_sensors, n_rows, n_features = 2000, 40, 6
true_coef = rng.standard_normal((n_sensors, n_features))
X = rng.standard_normal((n_sensors, n_rows, n_features))
y = np.einsum("snp,sp->sn", X, true_coef) + 0.1 * rng.standard_normal((n_sensors, n_rows))
y[123] = rng.standard_normal(n_rows)  # This sensor is broken.

# Data sets of different lengths share one shape: rows of padding get no weight.
length = rng.integers(30, n_rows + 1, n_sensors)
is_real = np.arange(n_rows) < length[:, None]


@jax.jit
@jax.vmap
def fit_each(X, y, weight):
    return jaxpls.fit(X, y, 4, sample_weight=weight)


models = fit_each(X, y, is_real)  # One PLSModel whose arrays have a leading axis of 2000.
coef, r2 = np.asarray(models.coef), np.asarray(models.r2y)[:, -1]
print(f"coef has shape {coef.shape}, and a median error of {np.median(abs(coef - true_coef)):.3f}.")
print(f"The median R2 is {np.median(r2):.3f}. Sensor {r2.argmin()} has the lowest, {r2.min():.3f}.")

predictions = jax.vmap(lambda model, rows: model.predict(rows))(models, X[:, :5])
print(f"Each model predicts its own rows: {predictions.shape}.\n")

print(jax.tree.map(lambda part: part[7], models))  # Any one of them is an ordinary model.
