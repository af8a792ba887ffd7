"""Cross-validate every mix of scaling, sparsity and wavelength interval in one call.

All three are numbers to jaxpls, not shapes, so `jax.vmap` runs the grid as one program.
"""

import itertools

import jax
import numpy as np

import jaxpls

rng = np.random.default_rng(0)
X = rng.standard_normal((60, 80)) * rng.uniform(0.5, 3, 80)
y = X[:, 44:48] @ (1 / X[:, 44:48].std(axis=0)) + 0.3 * rng.standard_normal(60)

powers = [0.0, 0.5, 1.0]  # None, Pareto, unit variance.
kept = [2, 4, 20]
intervals = [(0, 20), (20, 40), (40, 60), (60, 80)]
grid = list(itertools.product(powers, kept, intervals))


def q2_curve(power, keep, interval):
    channel = np.arange(X.shape[1])
    mask = (interval[0] <= channel) & (interval[1] > channel)
    method = jaxpls.Sparse(keep_x=keep)
    return jaxpls.cross_validate(X, y, 4, method=method, scale=power, feature_weight=mask).q2_total


q2 = np.asarray(jax.jit(jax.vmap(q2_curve))(*map(np.array, zip(*grid, strict=True))))

print(
    f"The best of {len(grid)} settings. Picking the best flatters its Q2, so test it on new rows."
)
print("power  keep  channels  components     Q2")
ranking = np.argsort(-q2.max(axis=1))
for row in ranking[:5]:
    power, keep, (start, stop) = grid[row]
    print(f"{power:5} {keep:5} {start:6}-{stop:2} {q2[row].argmax():11} {q2[row].max():6.3f}")
