"""Compiled programs, of which only the most recently used are kept."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import PyTree
from numpy import ndarray

from .arrays import is_traced, namespace

Function = TypeVar("Function", bound=Callable)

# A program holds a few hundred memory maps, of which Linux allows a process 65,530.
MOST_PROGRAMS = 40


def call_compiled(function: Callable, *arguments: PyTree, **keywords: PyTree) -> Any:
    """Call under `jax.jit`. Arrays and numbers are traced. True, False and the rest are static."""
    leaves, structure = jax.tree.flatten((arguments, keywords))
    is_number = [hasattr(leaf, "shape") or type(leaf) in (int, float) for leaf in leaves]
    numbers = [leaf for leaf, traced in zip(leaves, is_number, strict=True) if traced]
    static = tuple(None if traced else leaf for leaf, traced in zip(leaves, is_number, strict=True))
    shapes = tuple(getattr(leaf, "shape", ()) for leaf in numbers)
    return _program(function, structure, static, shapes)(numbers)


@lru_cache(maxsize=MOST_PROGRAMS)
def _program(function: Callable, structure: Any, static: tuple, shapes: tuple) -> Callable:
    """JAX keeps all that a function has compiled while it lives, so each shape gets its own."""

    def call(numbers: list) -> Any:
        remaining = iter(numbers)
        leaves = [next(remaining) if leaf is None else leaf for leaf in static]
        arguments, keywords = structure.unflatten(leaves)
        with jax.numpy_rank_promotion("allow"):  # Leading axes broadcast, as they do in NumPy.
            return function(*arguments, **keywords)

    call.__name__ = function.__name__
    return jax.jit(call)


def compiled_for_jax(function: Function) -> Function:
    """Run as one program on JAX arrays, not one for each step. NumPy and tracers need none."""

    @wraps(function)
    def call(*arguments: PyTree, **keywords: PyTree) -> Any:
        is_host = arguments and type(arguments[0]) is ndarray
        if is_host or namespace(*arguments) is np or is_traced(arguments, keywords):
            return function(*arguments, **keywords)
        return call_compiled(function, *arguments, **keywords)

    return call  # pyright: ignore[reportReturnType]
