"""Canonical PLS."""

from typing import ClassVar

from jaxtyping import Array, Int, PyTree

from .method import Direction, Method, State, strongest_direction


class Canonical(Method):
    """Wold's two-block mode A (PLS-W2A): each block is deflated by its own scores.

    Wegelin (2000), Technical Report 371, Department of Statistics, University of Washington.
    """

    symmetric: ClassVar[bool] = True
    deflates_y_by_own_scores: ClassVar[bool] = True

    def choose(self, state: State, index: Int[Array, ""]) -> tuple[Direction, PyTree]:
        return strongest_direction(state.remainder.cross), None
