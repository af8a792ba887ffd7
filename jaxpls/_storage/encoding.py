"""Objects as JSON values that point to named arrays."""

import datetime
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

from .layouts import LAYOUTS
from .shapes import check_fields

Json: TypeAlias = Any

_KINDS = {layout.cls: kind for kind, layout in LAYOUTS.items()}


class _AsText(NamedTuple):
    cls: type
    write: Callable[[Any], str]
    read: Callable[[str], Any]


# What JSON lacks, but a class label or an option may be. A datetime is also a date, so it is first.
_AS_TEXT = {
    "float": _AsText(float, repr, float),
    "bytes": _AsText(bytes, bytes.hex, bytes.fromhex),
    "microseconds": _AsText(
        datetime.timedelta,
        lambda duration: str(duration // datetime.timedelta.resolution),
        lambda text: int(text) * datetime.timedelta.resolution,
    ),
    **{
        cls.__name__: _AsText(cls, cls.isoformat, cls.fromisoformat)
        for cls in (datetime.datetime, datetime.date, datetime.time)
    },
}


def encode(value: Any, path: str, arrays: dict[str, np.ndarray]) -> Json:
    """Describe `value`, and add its arrays to `arrays` under names that start with `path`."""
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        arrays[path] = _plain_array(value, path)
        return {"array": path}
    if kind := _KINDS.get(type(value)):
        parts = LAYOUTS[kind].take_apart(value).items()
        fields = {name: encode(part, _join(path, name), arrays) for name, part in parts}
        return {"kind": kind, "fields": fields}
    if isinstance(value, tuple | list):
        return [encode(item, _join(path, str(i)), arrays) for i, item in enumerate(value)]
    if isinstance(value, int | str | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    for tag, as_text in _AS_TEXT.items():
        if isinstance(value, as_text.cls):
            return {tag: as_text.write(value)}
    raise TypeError(
        f"{path} is a {type(value).__name__}, which cannot be saved: a file holds only arrays, "
        "plain values and jaxpls's own classes."
    )


def decode(value: Json, arrays: Mapping[str, np.ndarray]) -> Any:
    match value:
        case {"array": str(name)}:
            if name not in arrays:
                raise ValueError(f"the array {name!r} is absent")
            return arrays[name]
        case {"kind": str(kind), "fields": dict(fields)}:
            return _build(kind, {name: decode(field, arrays) for name, field in fields.items()})
        case list():
            return tuple(decode(item, arrays) for item in value)
        case dict():
            ((tag, text),) = value.items()
            return _AS_TEXT[tag].read(text)
        case _:
            return value


def _build(kind: str, values: dict[str, Any]) -> Any:
    if kind not in LAYOUTS:
        raise ValueError(f"it holds a {kind!r}, which this release of jaxpls does not know")
    if absent := [name for name in LAYOUTS[kind].names if name not in values]:
        raise ValueError(f"its {kind} has no {absent[0]!r}")
    check_fields(kind, values)
    return LAYOUTS[kind].build(values)


def _plain_array(value: Any, path: str) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind in "OVT":  # These would need pickle, or would come back as raw bytes.
        raise TypeError(f"{path} has dtype {array.dtype}, which cannot be saved.")
    return array


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
