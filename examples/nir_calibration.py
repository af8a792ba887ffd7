"""Calibrate a concentration on near-infrared spectra, and test the model on new samples.

The spectra are simulated: four overlapping absorbers, with scatter and a drifting baseline.
"""

import numpy as np
from scipy.signal import savgol_filter

import jaxpls

rng = np.random.default_rng(0)
nanometres = np.linspace(1100, 2500, 200)
peaks = np.array([[1700, 2270], [1450, 1930], [1760, 2100], [1200, 2320]])
pure = np.exp(-(((nanometres - peaks[..., None]) / 45) ** 2)).sum(axis=1)


def measure(n_samples, n_scans):
    """Spectra, the percentage of the first absorber, and the sample that each scan is of."""
    sample = np.repeat(np.arange(n_samples), n_scans)
    fractions = rng.dirichlet([4, 6, 6, 6], n_samples)[sample]
    scatter = rng.normal(1, 0.1, (len(sample), 1))
    baseline = rng.normal(0, 0.05, (len(sample), 2)) @ np.vander(np.linspace(-1, 1, 200), 2).T
    spectra = scatter * (fractions @ pure) + baseline + rng.normal(0, 0.002, baseline.shape)
    return spectra, 100 * fractions[:, 0], sample


def pretreat(spectra):
    """A second derivative removes the baseline, and unit length then removes the scatter."""
    curvature = savgol_filter(spectra, 15, 2, deriv=2)
    return curvature / np.linalg.norm(curvature, axis=1, keepdims=True)


spectra, percent, sample = measure(40, 3)
new_spectra, new_percent, _ = measure(100, 1)

rmsep = {}
for name, prepare in {"raw": np.asarray, "pretreated": pretreat}.items():
    # Scans of one sample share a fold, or the error would look smaller than it is.
    # Spectra share a unit, so they are centred but not scaled.
    choice = jaxpls.select_n_components(prepare(spectra), percent, 10, groups=sample, scale=False)
    residuals = choice.model.predict(prepare(new_spectra)) - new_percent
    rmsep[name] = np.sqrt(np.mean(residuals**2))
    print(
        f"{name:>10}: {choice.n_components} components, "
        f"RMSECV {choice.cv.rmsecv_total[choice.n_components]:.2f}, "
        f"RMSEP {rmsep[name]:.2f}, bias {residuals.mean():+.2f}"
    )

print(f"The most important wavelength is {nanometres[choice.model.vip.argmax()]:.0f} nm.")
