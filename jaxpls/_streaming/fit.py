"""Fit a model to moments."""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple, Unpack

import jax
import jax.numpy as jnp
import numpy as np

from .._boundary import padding
from .._boundary.checks import is_traced, read_count
from .._boundary.fit import warn_unless_converged
from .._boundary.model import PLSModel
from .._boundary.options import Options, read_feature_weight, read_fit_options, read_missing
from .._boundary.placement import Mode
from .._boundary.tables import Table
from .._model.fitted import Estimates, FitOptions
from .._operators.columns import Scaling
from .moments import Moments, require_float64
from .training_set import fit_scatter

_FLOAT64 = np.dtype(np.float64)


def fit_batches(batches: Iterable[Any], n_components: int, **options: Unpack[Options]) -> PLSModel:
    """Fit a PLS model in one pass over the data, in O(p^2) memory.

    Args:
        batches: Each is (X, Y) or (X, Y, sample_weight). `row_batches` cuts arrays into them.
        n_components: How many components to find. Moments square the condition number, so the fit
            ends at a component that they cannot resolve, and `n_effective` says where.
        **options: See `Options`. Sample weights come with the batches.
    """
    check_before_reading("n_components", n_components, options)
    return fit_moments(Moments.from_batches(batches), n_components, **options)


def fit_moments(moments: Moments, n_components: int, **options: Unpack[Options]) -> PLSModel:
    """Fit a PLS model to the rows that `moments` summarises. See `fit_batches`."""
    if not isinstance(moments, Moments):
        raise TypeError(f"moments must be a jaxpls.Moments, not a {type(moments).__name__}.")
    fitter = Fitter.of(moments, options)
    count = fitter.read_components("n_components", n_components, moments)
    estimates = fitter.estimate(moments, count)
    warn_unless_converged(estimates.converged)
    layout = moments.layout
    return PLSModel(estimates, fitter.options, layout.y_is_vector, layout.names, "error")


class Fitter(NamedTuple):
    """Checked options, ready for any moments with the same columns."""

    options: FitOptions
    feature_weight: Any

    @classmethod
    def of(cls, moments: Moments, options: Options) -> "Fitter":
        fit_options = _read_stream_options(options)
        x = Table("X", np.empty((0, moments.layout.p)), moments.layout.names.x)
        weight = read_feature_weight(options.get("feature_weight"), x, _FLOAT64)
        return cls(fit_options, weight)

    def read_components(self, name: str, count: Any, moments: Moments, n_held: int = 0) -> int:
        """Check `count`, and that the method has a meaning once `n_held` rows are held out."""
        p, q, method = moments.layout.p, moments.layout.q, self.options.method
        n = sys.maxsize if is_traced(moments) else int(moments.n_samples)
        if n < 2:
            raise ValueError(f"The data has {n} row(s) with a weight. A fit needs 2 or more.")
        reason = f"with this {type(method).__name__} on {n} rows, {p} features and {q} target(s)"
        count = read_count(name, count, 0, method.most_components(n, p, q), reason)
        in_use = p if is_traced(self.feature_weight) else np.count_nonzero(self.feature_weight)
        if objection := method.objection(n - n_held, int(in_use), q, count):
            raise ValueError(objection)
        return count

    def estimate(self, moments: Moments, count: int) -> Estimates:
        require_float64(moments.scatter)
        method, center, scale, scale_y = self.options
        scalings = Scaling(center, scale, self.feature_weight), Scaling(center, scale_y, None)
        if is_traced(moments, self):
            estimates, valid = fit_scatter(moments.scatter, method, scalings, max(count, 1), None)
            valid &= moments.n_samples >= 2
            return jax.tree.map(lambda part: _nan_unless(valid, part), estimates.first(count))
        with Mode.HOST.computing():
            capacity = padding.padded_components(count)
            result = fit_scatter(moments.scatter, method, scalings, capacity, np.int32(count))
            estimates, in_range = jax.tree.map(np.asarray, result)
        if not in_range:
            raise ValueError("The squares of the data overflow float64. Rescale it.")
        # A stream can have more rows than an int32 holds.
        return estimates.first(count)._replace(n_samples=np.array(moments.n_samples))


def check_before_reading(name: str, count: Any, options: Options) -> None:
    """Raise now what would otherwise be raised after a long pass that cannot be repeated."""
    _read_stream_options(options)
    read_count(name, count, 0)


def _read_stream_options(options: Options) -> FitOptions:
    if options.get("sample_weight") is not None:
        raise TypeError(
            "sample_weight belongs with its rows. Make each batch (X, Y, sample_weight), "
            "or pass it to Moments.from_data or update."
        )
    if read_missing(options.get("missing", "error")) == "skip":
        raise ValueError('missing="skip" needs the rows themselves, which moments do not keep.')
    if is_traced(dict(options)) and not jax.enable_x64.value:
        raise TypeError("A fit from moments needs float64: to trace its options, enable x64.")
    return read_fit_options(options, _FLOAT64)


def _nan_unless(valid: jax.Array, part: jax.Array) -> jax.Array:
    return jnp.where(valid, part, jnp.nan) if part.dtype.kind == "f" else part
