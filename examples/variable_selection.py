"""Choose a pretreatment and then wavelengths, and see what the search itself is worth.

The spectra are simulated. The analyte absorbs near 1700 nm, and the rest of the range is taken up
by other absorbers that vary on their own.
"""

import numpy as np

import jaxpls
from jaxpls import selectors, steps

rng = np.random.default_rng(0)
nanometres = np.linspace(1100, 2500, 200)
peaks = np.r_[1700, np.linspace(1120, 1560, 20), np.linspace(1840, 2480, 28)]
pure = np.exp(-(((nanometres - peaks[:, None]) / 20) ** 2))


def measure(n_samples):
    amounts = rng.normal(1, 0.2, (n_samples, len(peaks)))
    baseline = rng.normal(0, 0.3, (n_samples, 2)) @ np.vander(np.linspace(-1, 1, 200), 2).T
    return amounts @ pure + baseline + rng.normal(0, 0.02, baseline.shape), amounts[:, 0]


spectra, amount = measure(50)
new_spectra, new_amount = measure(300)

pretreatments = [[], [steps.SNV()], [steps.Detrend()], [steps.SavitzkyGolay(9, deriv=1)]]
tuned = jaxpls.tune(spectra, amount, {"steps": pretreatments, "scale": [False, True]}, 8)
print(tuned, end="\n\n")

chosen = jaxpls.select_features(spectra, amount, selectors.Intervals(20), 8, **tuned.options)
print(chosen, end="\n\n")
steady = nanometres[chosen.frequency == 1]
print(f"Chosen in every outer fold: {', '.join(f'{each:.0f}' for each in steady)} nm.")

# The second search took the pretreatment as given, so only new samples test the two together.
rmsep = {}
for name, result in {"all wavelengths": tuned, "chosen wavelengths": chosen}.items():
    rmsep[name] = jaxpls.evaluate(result.model, new_spectra, new_amount).rmsep[0]
    print(f"RMSEP with {name}: {rmsep[name]:.4f}")

print("\nWith amounts drawn at random, there is nothing to find:")
noise = jaxpls.select_features(spectra, rng.standard_normal(50), selectors.CARS(), 8)
print(*repr(noise).splitlines()[:2], sep="\n")
