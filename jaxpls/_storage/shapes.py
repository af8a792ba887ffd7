"""Check that the fields of a file fit together. NumPy would broadcast many that do not.

Fields go by their names in the file. One that is not listed here is not checked.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from .._pls.method import Method
from .._results.model import PLSModel
from ..steps import Keep, Step
from ..steps._chain import Chain, EachBlock
from ..steps._similarities import Similarities

Fields: TypeAlias = Mapping[str, Any]
Sizes: TypeAlias = dict[str, Any]
"""The length of each named axis, and under "stack" the axes that a stack puts before them."""

_FLOATS, _INTEGERS, _FLAGS, _NUMBERS = "f", "iu", "b", "fiub"
_IN_WORDS = {_FLOATS: "floats", _INTEGERS: "integers", _FLAGS: "booleans", _NUMBERS: "numbers"}


def _block(block: str, width: str) -> dict[str, tuple[str, str]]:
    per_column = "mean", "scale", "column_weight", "spread", "observed_share"
    per_component = "nested_weights", "nested_loadings", "nested_rotations", "explained"
    return {
        **{f"{block}_{name}": (_FLOATS, width) for name in per_column},
        **{f"{block}_{name}": (_FLOATS, f"{width} a") for name in per_component},
        f"{block}_nested_score_sd": (_FLOATS, "a"),
    }


# The type and the axes of each array. The first to have an axis sets its length.
_ARRAYS = {
    "PLSModel": {
        "n_effective": (_INTEGERS, ""),
        "n_samples": (_INTEGERS, ""),
        "converged": (_FLAGS, ""),
        "center": (_FLAGS, ""),
        "scale": (_NUMBERS, ""),
        "scale_y": (_NUMBERS, ""),
        **_block("x", "p"),
        **_block("y", "q"),
        "row_weight": (_FLOATS, "n"),
    },
    "Monitor": {
        "t2_limit": (_FLOATS, ""),
        "spe_limit": (_FLOATS, ""),
        "confidence": (_FLOATS, ""),
        "half_width": (_FLOATS, "q"),
        "mean_spe": (_FLOATS, ""),
        "lost_multiple": (_FLOATS, ""),
        "is_outlier": (_FLAGS, "n"),
    },
    "Classifier": {
        "sharpness": (_FLOATS, ""),
        "confusion": (_FLOATS, "classes classes"),
        "t2_limit": (_FLOATS, ""),
        "spe_limit": (_FLOATS, ""),
    },
    "Library": {"x": (_FLOATS, "n p"), "y": (_FLOATS, "n q"), "weight": (_FLOATS, "n")},
    "Similarities": {
        "rows": (_FLOATS, "n p"),
        "mean": (_FLOATS, "p"),
        "gain": (_FLOATS, "p"),
        "root_weight": (_FLOATS, "n"),
        "gamma": (_FLOATS, ""),
    },
    "Moments": {
        "n_samples": (_INTEGERS, ""),
        "total_weight": (_FLOATS, ""),
        "mean": (_FLOATS, "p+q"),
        "mean_correction": (_FLOATS, "p+q"),
        "factor": (_FLOATS, "p+q p+q"),
    },
}

_MAY_BE_NULL = {
    "PLSModel": {"row_weight"},
    "Monitor": {"mean_spe", "lost_multiple", "is_outlier"},
    "Classifier": {"t2_limit", "spe_limit"},
}

_TYPES = {
    "PLSModel": {"method": Method, "y_is_vector": bool, "missing": str},
    "Monitor": {"model": PLSModel, "limits": str},
    "Classifier": {"model": PLSModel, "classes": tuple, "class_dtype": str},
    "Moments": {"n_features": int, "n_targets": int, "y_is_vector": bool},
}

# A method's numbers may be plain or arrays, and may be listed for each component.
_SETTINGS = {"CCA": {"ridge": _NUMBERS}, "Sparse": {"keep_x": _INTEGERS, "keep_y": _INTEGERS}}


def check_fields(kind: str, fields: Fields) -> None:
    """Raise a ValueError that names the first field of the wrong type or shape."""
    for name, expected in _listed(_TYPES, kind, fields):
        if not isinstance(fields[name], expected):
            raise ValueError(f"its {name} is not a {expected.__name__}")
    for name, types in _listed(_SETTINGS, kind, fields):
        if fields[name] is not None:
            _check_type(name, np.asarray(fields[name]), types)
    sizes = _sizes_given(kind, fields)
    for name, (types, axes) in _listed(_ARRAYS, kind, fields):
        if fields[name] is None and name in _MAY_BE_NULL.get(kind, ()):
            continue
        _check_type(name, fields[name], types)
        _check_shape(name, fields[name].shape, axes.split(), sizes)
    if kind in ("PLSModel", "Moments"):
        _check_columns(fields, sizes)
    if (library := fields.get("library")) is not None:
        _check_shape("library.x", library.x.shape, ["n", "p"], sizes)
        _check_shape("library.y", library.y.shape, ["n", "q"], sizes)


def _listed(table: Mapping[str, Fields], kind: str, fields: Fields) -> list[tuple[str, Any]]:
    return [(name, rule) for name, rule in table.get(kind, {}).items() if name in fields]


def _sizes_given(kind: str, fields: Fields) -> Sizes:
    """What the fields that are not arrays say of the axes."""
    if kind == "Moments":
        p, q = fields["n_features"], fields["n_targets"]
        return {"p": p, "q": q, "p+q": p + q}
    if kind not in ("Monitor", "Classifier"):
        return {}
    *stack, q = fields["model"].y_mean.shape
    n_classes = max(q, 2)  # Two classes are one target.
    if kind == "Classifier" and len(fields["classes"]) != n_classes:
        raise ValueError(f"it lists {len(fields['classes'])} classes for a model of {n_classes}")
    return {"stack": tuple(stack), "q": q, "classes": n_classes}


def _check_type(name: str, value: object, types: str) -> None:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in types:
        raise ValueError(f"its {name} is not an array of {_IN_WORDS[types]}")


def _check_shape(name: str, shape: tuple[int, ...], axes: list[str], sizes: Sizes) -> None:
    stack = sizes.setdefault("stack", shape[: len(shape) - len(axes)])
    if len(shape) != len(stack) + len(axes):
        raise ValueError(f"its {name} has shape {shape}, and needs {len(stack) + len(axes)} axes")
    expected = (*stack, *map(sizes.setdefault, axes, shape[len(stack) :]))
    if shape != expected:
        raise ValueError(f"its {name} has shape {shape}, where the other fields need {expected}")


def _check_columns(fields: Fields, sizes: Sizes) -> None:
    if fields["y_is_vector"] and sizes["q"] != 1:
        raise ValueError(f"its y_is_vector is true, but it has {sizes['q']} targets")
    n_inputs = sizes["p"]
    if (chain := fields.get("steps")) is not None:
        n_inputs = chain.n_inputs
        if (width := _width_after(chain, n_inputs)) != sizes["p"]:
            raise ValueError(f"its steps give {width} columns, but it was fitted on {sizes['p']}")
    for name, width in ("x_names", n_inputs), ("y_names", sizes["q"]):
        if (names := fields[name]) is None:
            continue
        if not isinstance(names, tuple) or not all(isinstance(each, str) for each in names):
            raise ValueError(f"its {name} is not a list of names")
        if not len(set(names)) == len(names) == width:
            raise ValueError(f"its {name} does not give each of {width} columns its own name")


def _width_after(step: Step, width: int) -> int:
    """How many columns `step` makes of `width`, if what it has learnt is of that width."""
    match step:
        case Chain():
            for each in step.steps:
                width = _width_after(each, width)
            return width
        case EachBlock():
            return sum(map(_width_after, step.chains, map(len, step.columns)))
        case Keep():
            return len(np.arange(width)[list(step.columns)])
    learnt = step.rows if isinstance(step, Similarities) else getattr(step, "reference", None)
    if learnt is None:
        return width
    _check_type(type(step).__name__, learnt, _FLOATS)
    if learnt.shape[-1:] != (width,):
        raise ValueError(f"its {type(step).__name__} has shape {learnt.shape}, for {width} columns")
    return learnt.shape[-2] if isinstance(step, Similarities) else width
