"""Refuse the members that a non-linear model does not have."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from .._backend.programs import Function
from .._pls.method import Method


def only_if_linear(member: Function) -> Function:
    return _refused_if(lambda method: not method.is_linear, member)


def not_for_kernels(member: Function) -> Function:
    """For what describes the columns of X, which a kernel model sees only through similarities."""
    return _refused_if(lambda method: not method.describes_x, member)


def no_meaning(method: Method, member: str) -> str:
    return (
        f"A {type(method).__name__} model is not linear in X, so it has no {member}. Use predict "
        "and transform. For a feature's effect near a row, use jax.grad of predict, and for "
        "overall effects fit Regression()."
    )


def _refused_if(refuses: Callable[[Method], bool], member: Function) -> Function:
    @wraps(member)
    def get(model: Any, *arguments: Any, **keywords: Any) -> Any:
        if refuses(model.method):
            raise AttributeError(no_meaning(model.method, member.__name__))
        return member(model, *arguments, **keywords)

    return get  # pyright: ignore[reportReturnType]
