"""The base of the modules that hold results, tuned for calls on small data."""

from functools import wraps
from types import MethodType
from typing import Any, Self, TypeVar

import equinox as eqx
import numpy as np

from .programs import Function, call_compiled

Changed = TypeVar("Changed", bound=eqx.Module)


class Module(eqx.Module):
    def __getattribute__(self, name: str) -> Any:
        # Equinox makes each bound method a pytree, which takes longer than predicting a row.
        # Private methods are never passed to a transformation, so they can do without.
        value = object.__getattribute__(self, name)
        if type(value) is MethodType and name[0] != "_":
            return super().__getattribute__(name)
        return value

    @classmethod
    def _of(cls, **fields: Any) -> Self:
        """An instance as unflattening makes it. Equinox's checks take as long as a small fit."""
        instance = object.__new__(cls)
        object.__getattribute__(instance, "__dict__").update(fields)
        return instance


def changed(module: Changed, **fields: Any) -> Changed:
    """`dataclasses.replace` for values known to be sound. Equinox would check each static item."""
    copy = object.__new__(type(module))
    object.__getattribute__(copy, "__dict__").update(vars(module), **fields)
    return copy


def derived(getter: Function) -> Function:
    """Derive a member of JAX arrays in one program, not one for each step. NumPy needs none."""

    @wraps(getter)
    def get(module: Any) -> Any:
        return call_compiled(getter, module) if module._holds_jax_arrays else getter(module)

    return get  # pyright: ignore[reportReturnType]


def setting(**keywords: Any) -> Any:
    """A static field. NumPy's integers, as from `arange`, become Python's."""
    return eqx.field(static=True, converter=_plain, **keywords)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
