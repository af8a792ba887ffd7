"""Find the cross-validation in a result."""

from typing import Any, NamedTuple

from .._results.cv_result import CVResult
from .._results.nested_result import NestedCVResult
from .._results.search_result import FeatureSelection, Tuning
from ._inputs import find, member, require_single


class HeldOut(NamedTuple):
    """The entry of a cross-validation that describes a result's model."""

    cv: CVResult
    n_components: int
    title: str


def is_search(source: Any) -> bool:
    """If so its `cv` is optimistic, as the choice was made on it."""
    return bool(find(source, Tuning) or find(source, FeatureSelection))


def cv_of(source: Any) -> CVResult | None:
    cv = source if isinstance(source, CVResult) else member(source, "cv")
    if cv is None:
        return None
    require_single(cv, cv.y.ndim > 2)
    return cv


def held_out_of(source: Any) -> HeldOut | None:
    """The outer folds where there are any, as the inner ones of a search flatter it."""
    if nested := find(source, NestedCVResult) or member(source, "nested"):
        require_single(nested, nested.n_components.ndim > 1)
        return HeldOut(nested._chosen, nested.cv.max_components, "Outer-fold")
    if (cv := cv_of(source)) is None or cv is source:
        return None
    title = "Inner-fold" if is_search(source) else "Held-out"
    return HeldOut(cv, int(member(source, "n_components")), title)
