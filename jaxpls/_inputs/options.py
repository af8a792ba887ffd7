"""The keywords of every function that fits."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypedDict

import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float

from .._backend.arrays import AnyArray, Flag, is_traced, namespace
from .._backend.meshes import sharding_of
from .._engine.job import Backend
from .._pls.method import Method
from .._pls.regression import Regression
from ..steps._columns import as_positions
from .checks import require_finite, require_same_rows
from .tables import Table, labels_to_match, positions_of, read_table


class Options(TypedDict, total=False):
    """Keywords that every function that fits accepts. Their numbers may be traced."""

    method: Method
    """The member of the PLS family. Default `Regression()`."""
    steps: Any
    """A list of pretreatments from `jaxpls.steps`. With blocks, it may be a dict of lists."""
    blocks: Any
    """A dict that gives the columns of each block. X may be a dict of tables instead."""
    block_weight: Any
    """A dict with a factor for each block. By default, 1 / the root of its column count."""
    center: Any
    """Subtract the column means. Default True."""
    scale: Any
    """Divide X by its standard deviation to this power: 0 none, 0.5 Pareto, 1 (default) unit."""
    scale_y: Any
    """The same for Y. The default, None, follows `scale`."""
    sample_weight: Any
    """A weight for each row, as if it were repeated. 0 drops it."""
    feature_weight: Any
    """A factor for each column of X after the steps, applied after scaling. 0 drops it."""
    missing: Literal["error", "skip"]
    """Whether NaN is an error (default), or the fit uses the observed cells."""
    backend: Backend
    """By default, "auto", host data runs on NumPy unless JAX pays. Or "numpy" or "jax"."""


class FitOptions(NamedTuple):
    """The options that a model remembers."""

    method: Method
    center: Flag
    scale: ArrayLike
    scale_y: ArrayLike


_REGRESSION = Regression()


def read_fit_options(options: Options, dtype: np.dtype) -> FitOptions:
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"Unknown keyword {unknown[0]!r}. The options are {known}.")
    method = options.get("method", _REGRESSION)
    if not isinstance(method, Method):
        raise TypeError(f"method must be an instance such as jaxpls.Canonical(), not {method!r}.")
    center = _read_scalar("center", options.get("center", True))
    if not is_traced(center) and center not in (0, 1):
        raise ValueError(f"center must be True or False, not {center}.")
    scale = _read_power("scale", options.get("scale", True), dtype)
    scale_y = options.get("scale_y")
    scale_y = scale if scale_y is None else _read_power("scale_y", scale_y, dtype)
    return FitOptions(method, center.astype(bool), scale, scale_y)


def read_missing(missing: Any) -> str:
    if not isinstance(missing, str) or missing not in ("error", "skip"):
        raise ValueError(f'missing must be "error" or "skip", not {missing!r}.')
    return missing


def read_backend(backend: Any) -> Backend:
    if not isinstance(backend, str) or backend not in ("auto", "numpy", "jax"):
        raise ValueError(f'backend must be "auto", "numpy" or "jax", not {backend!r}.')
    return backend


def read_sample_weight(data: Any, x: Table, dtype: np.dtype) -> Float[AnyArray, " n"]:
    """The weights, scaled so that those above zero average 1."""
    if data is None:
        return np.ones(len(x.values), dtype)
    table = read_vector("sample_weight", data, "row")
    require_same_rows(x, table)
    weight = non_negative(table)
    if not is_traced(weight) and (positive := int((weight > 0).sum())) < 2:
        raise ValueError(f"sample_weight is above zero for {positive} rows. A fit needs 2 or more.")
    relative = (weight / weight.max()).astype(dtype)
    return relative * ((relative > 0).sum(dtype=dtype) / relative.sum())


def read_feature_weight(data: Any, x: Table, dtype: np.dtype) -> Float[AnyArray, " p"] | None:
    if data is None:
        return None
    p = x.values.shape[1]
    table = read_vector("feature_weight", data, "column of X")
    if x.columns and (present := labels_to_match(table, x.columns)):
        order = positions_of(table.name, x.columns, present)
        table = Table(table.name, table.values[np.array(order)])
    elif not x.columns and table.index is not None:
        labels = as_positions(table.index)
        if sorted(labels) == sorted(map(str, range(p))):
            table = Table(table.name, table.values[np.argsort(list(map(int, labels)))])
    if len(table.values) != p:
        raise ValueError(f"X has {p} columns, but feature_weight has {len(table.values)} values.")
    return non_negative(table).astype(dtype)


def read_vector(name: str, data: Any, each: str) -> Table:
    table = read_table(name, data)
    if table.values.ndim != 1:
        raise ValueError(f"{name} needs one value for each {each}, not shape {table.values.shape}.")
    require_finite(table)
    return table


def non_negative(table: Table) -> AnyArray:
    """The values as floats: on the host, unless they are traced or spread over devices."""
    if is_traced(table.values):
        return jnp.where(table.values >= 0, table.values.astype(float), np.nan)
    values = table.values if sharding_of(table.values) else np.asarray(table.values)
    values = values.astype(float)
    if (values < 0).any():
        position = int(values.argmin())
        raise ValueError(
            f"{table.name} must be 0 or more, but is {values[position]} at position {position}."
        )
    return values


def _read_scalar(name: str, value: Any) -> AnyArray:
    scalar = value if is_traced(value) else np.array(value)
    if scalar.ndim or not _is_real(scalar.dtype):
        raise TypeError(f"{name} must be True, False or one number, not {value!r}.")
    return scalar


def _is_real(dtype: np.dtype) -> bool:
    return dtype.kind in "fiub" or jnp.issubdtype(dtype, jnp.floating)


def _read_power(name: str, value: Any, dtype: np.dtype) -> AnyArray:
    power = _read_scalar(name, value)
    if power.dtype == bool:
        return power
    if is_traced(power):
        return namespace(power).where((power >= 0) & (power < np.inf), power.astype(dtype), np.nan)
    if not 0 <= power < np.inf:
        raise ValueError(f"{name} is the power of the standard deviation, 0 or more, not {value}.")
    return power.astype(bool if power in (0, 1) else dtype)
