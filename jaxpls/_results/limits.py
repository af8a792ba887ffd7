"""Upper limits for statistics that are sums of squares."""

from __future__ import annotations

from statistics import NormalDist
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from .._backend.arrays import AnyArray, namespace, safe_divide, safe_sqrt, sum_by_label

# The largest value and the moments are both noisy, and a limit that is too low costs more than one
# that is too high saves. With a power of 1, a 99% limit from 20 rows misses 1.5% to 2%.
_TAIL_POWER = 1.5
_NEWTON_STEPS = 6


def error_inflation(t2: Any, n_rows: Any, center: Any) -> Any:
    """sqrt(1 + leverage): how much larger a row's error is for lying far from the centre."""
    return safe_sqrt(1 + namespace(t2, center).where(center, 1 / n_rows, 0) + t2 / (n_rows - 1))


def effective_size(
    values: Float[AnyArray, "m k"],
    weight: Float[AnyArray, "m k"],
    rows: Int[np.ndarray, " m"],
    units: Int[np.ndarray, " n"],
) -> Float[AnyArray, " k"]:
    """How many independent rows of equal weight would say as much as each column of `values`.

    It runs from Kish's count of the units, where the rows of a unit agree, to that of the rows.
    """
    xp, n = namespace(values, weight), len(units)
    share = weight / weight.sum(axis=0, keepdims=True)
    row_share = sum_by_label(share, rows, n)
    as_rows = (row_share**2).sum(axis=0)
    if units.max() == n - 1:
        return 1 / as_rows
    as_units = (sum_by_label(row_share, units, n) ** 2).sum(axis=0)
    distance = safe_sqrt(xp.where(weight == 0, 0, values))
    deviation = distance - (share * distance).sum(axis=0, keepdims=True)
    terms = sum_by_label(share * deviation, rows, n)
    variance = safe_divide(terms**2, row_share).sum(axis=0)
    # Deviations from the sample's own mean sum to zero, which hides a part of what units share.
    of_mean = safe_divide((sum_by_label(terms, units, n) ** 2).sum(axis=0), variance)
    return 1 / xp.clip(safe_divide(of_mean, 1 - as_units), as_rows, as_units)


def empirical_limit(
    values: Float[AnyArray, "m k"],
    weight: Float[AnyArray, "m k"],
    n_rows: Float[AnyArray, " k"],
    confidence: Float[AnyArray, ""],
) -> Float[AnyArray, " k"]:
    """The value in each column that a new row stays under with probability `confidence`.

    A new row is under the i-th smallest of n with probability i / (n + 1), whatever their
    distribution. Past the largest, the limit follows a chi-square with the same moments.
    """
    xp = namespace(values, weight, confidence)
    values, share = xp.where(weight == 0, 0, values), weight / weight.sum(axis=0, keepdims=True)
    order = xp.argsort(values, axis=0)
    reach = n_rows / (n_rows + 1)
    ranked = xp.take_along_axis(values, order, axis=0)
    probability = xp.take_along_axis(share, order, axis=0).cumsum(axis=0) * reach[None]

    above = (probability < confidence).sum(axis=0, keepdims=True)
    ends = xp.concatenate([above - 1, above]).clip(0, len(values) - 1)
    (low, high), (start, end) = (xp.take_along_axis(a, ends, 0) for a in (ranked, probability))
    limit = low + (high - low) * safe_divide(confidence - start, end - start)

    mean = (share * values).sum(axis=0, keepdims=True)
    squared_cv = (share * (safe_divide(values, mean) - 1) ** 2).sum(axis=0)
    beyond = xp.maximum(confidence, reach)
    growth = _chi_square_shape(beyond, squared_cv) / _chi_square_shape(reach, squared_cv)
    return limit * growth**_TAIL_POWER


def _chi_square_shape(probability: AnyArray, squared_cv: AnyArray) -> AnyArray:
    """A chi-square quantile over its mean, by Wilson and Hilferty's cube-root approximation."""
    variance = (squared_cv / 9).clip(max=0.5)
    return (1 - variance + _normal_quantile(probability) * safe_sqrt(variance)) ** 3


def student_approximation(degrees_of_freedom: AnyArray, confidence: AnyArray) -> AnyArray:
    """`student_quantile` by Wallace's formula, which can be traced.

    At 95% it is too large by 4% with 2 degrees of freedom, 0.25% with 5, and 0.04% with 10.
    """
    xp, df = namespace(degrees_of_freedom, confidence), degrees_of_freedom.clip(min=1)
    z = _normal_quantile((1 + confidence) / 2) * (8 * df + 3) / (8 * df + 1)
    return xp.sqrt(df * xp.expm1(z * z / df))


def _normal_quantile(probability: AnyArray) -> AnyArray:
    """Importing SciPy's would take longer than most calibrations."""
    if namespace(probability) is not np:
        return jax.scipy.special.ndtri(probability)
    known = np.asarray(probability)
    values = (
        NormalDist().inv_cdf(p) if 0 < p < 1 else (p - 0.5) * np.inf for p in known.ravel().tolist()
    )
    return np.fromiter(values, known.dtype).reshape(known.shape)


def textbook_t2_limit(n_rows: int, n_components: int, confidence: float) -> float:
    """For a new row, if the scores were normal and their directions had not been fitted."""
    from scipy import special

    n, a = n_rows, n_components
    return a * (n * n - 1) / (n * (n - a)) * special.fdtri(a, n - a, confidence) if a else 0.0


def textbook_spe_limit(
    spe: Float[np.ndarray, " n"], weight: Float[np.ndarray, " n"], confidence: float
) -> float:
    """Box's scaled chi-square, with the mean and variance of the training rows' SPE."""
    from scipy import special

    n, mean = np.count_nonzero(weight), np.average(spe, weights=weight)
    squared_cv = np.average((safe_divide(spe, mean) - 1) ** 2, weights=weight) * n / (n - 1)
    if mean == 0 or squared_cv == 0:
        return mean
    return mean * squared_cv / 2 * special.chdtri(2 / squared_cv, 1 - confidence)


def student_quantile(degrees_of_freedom: Any, confidence: float) -> Any:
    """The multiple of a standard error that gives a two-sided interval.

    Importing `scipy.special` would take longer than a small bootstrap. With t = sqrt(df) sinh(u),
    the density of u falls as cosh(u)^-df. The log of its tail is concave, so Newton's method
    converges from any start.
    """
    df = np.asarray(degrees_of_freedom, float)[..., None]
    # The double-exponential rule for an integral over the positive numbers.
    steps = np.arange(-4, 4.5, 1 / 16)
    nodes = np.exp(steps - np.exp(-steps)) / np.sqrt(df)
    widths = nodes * (1 + np.exp(-steps)) / 16

    def density(u: np.ndarray) -> np.ndarray:
        return np.exp(-df * np.log1p(2 * np.sinh(u / 2) ** 2))

    def tail(u: np.ndarray) -> np.ndarray:
        return (widths * density(u + nodes)).sum(axis=-1, keepdims=True)

    u = np.arcsinh(NormalDist().inv_cdf((1 - confidence) / 2) / -np.sqrt(df))
    wanted = (1 - confidence) * tail(0 * u)
    for _ in range(_NEWTON_STEPS):
        u = u + np.log((beyond := tail(u)) / wanted) * beyond / density(u)
    return (np.sqrt(df) * np.sinh(u))[..., 0]
