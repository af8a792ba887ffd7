"""The base of the modules that hold results, tuned for calls on small data."""

from functools import wraps
from typing import Any

import equinox as eqx

from .programs import Function, call_compiled


class Module(eqx.Module):
    def __getattribute__(self, name: str) -> Any:
        # Equinox makes each bound method a pytree, which takes longer than predicting a row.
        # Private methods are never passed to a transformation, so they can do without.
        if name[0] == "_":
            return object.__getattribute__(self, name)
        return super().__getattribute__(name)


def derived(getter: Function) -> Function:
    """Derive a member of JAX arrays in one program, not one for each step. NumPy needs none."""

    @wraps(getter)
    def get(module: Any) -> Any:
        return call_compiled(getter, module) if module._holds_jax_arrays else getter(module)

    return get  # pyright: ignore[reportReturnType]
