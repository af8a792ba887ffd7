"""Canonical PLS."""

from typing import ClassVar

from .method import Method


class Canonical(Method):
    """Wold's two-block mode A (PLS-W2A): each block is deflated by its own scores.

    Wegelin (2000), Technical Report 371, Department of Statistics, University of Washington.
    """

    symmetric: ClassVar[bool] = True
    deflates_y_by_own_scores: ClassVar[bool] = True
