"""The format version, and the steps that bring an older file up to it."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .encoding import Json

Migration: TypeAlias = Callable[[Json, dict[str, np.ndarray]], None]
"""Edits a file's content and arrays in place, from one version to the next."""

# Under this share of the largest, an eigenvalue of a correlation matrix is rounding.
_SMALLEST_EIGENVALUE = 2.0**-40

_ADDED_IN_VERSION_2 = {
    "PLSModel": ("steps", "blocks", "library", "row_weight"),
    "OPLS": ("n_predictive",),
    "Sparse": ("blocks",),
    "Monitor": ("mean_spe", "lost_multiple", "is_outlier", "outlier_labels"),
    "Classifier": ("t2_limit", "spe_limit"),
}


def _to_version_2(content: Json, arrays: dict[str, np.ndarray]) -> None:
    content["fields"] |= dict.fromkeys(_ADDED_IN_VERSION_2.get(content["kind"], ()))
    for name in content["fields"].keys() & {"model", "method"}:
        _to_version_2(content["fields"][name], arrays)
    if content["kind"] == "Moments":
        _factor_moments(content["fields"], arrays)


def _factor_moments(fields: dict[str, Json], arrays: dict[str, np.ndarray]) -> None:
    """Moments held the products of X and Y apart, and now hold one factor of them all."""

    def take(name: str) -> np.ndarray:
        return arrays.pop(fields.pop(name)["array"])

    fields["input_type"] = "float64"
    cross = take("yx_products")
    products = np.block([[take("x_products"), cross.T], [cross, take("y_products")]])
    size = np.sqrt(products.diagonal().clip(min=0))
    divisor = np.where(size > 0, size, 1)
    values, vectors = np.linalg.eigh(products / divisor / divisor[:, None])
    values = np.where(values > _SMALLEST_EIGENVALUE * values[-1], values, 0)
    arrays["factor"] = np.sqrt(values)[:, None] * vectors.T * size
    for name in "mean", "mean_correction":
        arrays[name] = np.append(take(f"x_{name}"), take(f"y_{name}"))
    fields |= {name: {"array": name} for name in ("mean", "mean_correction", "factor")}


MIGRATIONS: list[Migration] = [_to_version_2]
"""The first takes version 1 to 2, and so on. Adding one raises the version. None is removed."""


def current_version() -> int:
    return 1 + len(MIGRATIONS)


def migrate(version: int, content: Json, arrays: dict[str, np.ndarray]) -> None:
    for migration in MIGRATIONS[version - 1 :]:
        migration(content, arrays)
