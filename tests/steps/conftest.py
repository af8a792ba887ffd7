import numpy as np
import pytest


@pytest.fixture(scope="session")
def spectra():
    """Sixty spectra of three absorbers, with scatter, and the amount of the first."""
    generator = np.random.default_rng(0)
    axis = np.linspace(0, 1, 130)
    peaks = np.exp(-(((axis - np.array([[0.3], [0.45], [0.7]])) / 0.08) ** 2))
    amounts = generator.uniform(0.5, 1.5, (60, 3))
    X = (amounts @ peaks + 2 + np.sin(9 * axis)) * generator.uniform(0.7, 1.4, (60, 1))
    X += generator.uniform(0, 0.5, (60, 1)) + generator.normal(0, 0.01, X.shape)
    return X, amounts[:, 0] + generator.normal(0, 0.01, 60)
