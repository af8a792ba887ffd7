"""Read Y for a plot: numbers as `fit` reads them, and labels as the classifier codes them."""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxtyping import Float

from .._inputs.checks import require_same_rows
from .._inputs.coding import indicators
from .._inputs.schemes import label_column, read_labels
from .._inputs.tables import Table, read_table
from .._results.classifier import Classifier
from ._inputs import find, model_of


def read_targets(source: Any, Y: Any, rows: Table) -> Float[np.ndarray, "n q"]:
    model = model_of(source)
    if (classes := class_names(source, Y)) is not None:
        return np.asarray(indicators(class_codes(classes, Y, rows), len(classes)), float)
    table, q = read_table("Y", Y, model.names.y), len(model.y_names)
    values = np.asarray(table.values, float)
    if values.ndim > 2 or ((values.ndim == 2 or q > 1) and values.shape[-1] != q):
        raise ValueError(f"Y has shape {values.shape}, but the model has {q} target(s).")
    is_lone_row = values.ndim == 1 and q > 1
    table = Table("Y", values.reshape(-1, q), index=None if is_lone_row else table.index)
    require_same_rows(rows, table)
    return np.asarray(table.values)


def class_names(source: Any, Y: Any) -> list[Any] | None:
    """The classes in the order of their codes, or None if Y holds numbers to predict."""
    labels, _, is_absent = label_column(Y)
    if labels.ndim != 1:
        return None
    given = set(labels[~is_absent].tolist())
    if classifier := find(source, Classifier):
        classes = classifier.classes.tolist()
        are_indicators = given <= {0, 1} and not given <= set(classes)
        return None if are_indicators else classes
    # The regression inside a classifier has targets that are named after the classes.
    model, by_name = model_of(source), {str(label): label for label in given}
    names = model.y_names
    if model.names.y is None or not all(0 <= mean <= 1 for mean in np.asarray(model.y_mean)):
        return None
    if len(names) > 1:
        return [by_name.get(name, name) for name in names] if by_name.keys() <= {*names} else None
    if len(given) == 2 and names[0] in by_name and by_name[names[0]] == max(given):
        return sorted(given)
    return None


def class_codes(classes: list[Any], labels: Any, rows: Table) -> np.ndarray:
    distinct, codes = read_labels("Y", labels, rows)
    if unknown := [label for label in distinct.tolist() if label not in classes]:
        raise ValueError(f"Y has the label {unknown[0]!r}. The classes start with {classes[:5]}.")
    return np.array([classes.index(label) for label in distinct.tolist()])[codes]
