"""The base of the modules that hold results, tuned for calls on small data."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import equinox as eqx
import jax

Getter = TypeVar("Getter", bound=Callable)


class Module(eqx.Module):
    def __getattribute__(self, name: str) -> Any:
        # Equinox makes each bound method a pytree, which takes longer than predicting a row.
        # Private methods are never passed to a transformation, so they can do without.
        if name[0] == "_":
            return object.__getattribute__(self, name)
        return super().__getattribute__(name)


def compiled_for_jax(getter: Getter) -> Getter:
    """Derive a member of JAX arrays in one program, not one for each step. NumPy needs none."""
    compiled = jax.jit(getter)

    @wraps(getter)
    def get(module: Any) -> Any:
        return (compiled if module._holds_jax_arrays else getter)(module)

    return get  # type: ignore
