"""Ways to choose variables, for `jaxpls.select_features`."""

from ._base import Search, Selector
from ._cars import CARS
from ._elimination import Elimination
from ._intervals import Intervals
from ._uve import UVE

__all__ = ["CARS", "UVE", "Elimination", "Intervals", "Search", "Selector"]
