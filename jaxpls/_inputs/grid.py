"""Read a grid of options into its candidates."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import length_hint
from typing import Any, Self

import numpy as np

from .._pls.method import Method
from .options import Options

MOST_CANDIDATES = 100_000
"""Each takes from a tenth of a millisecond up, in each of the outer folds."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Every combination of some options' values. The last option changes fastest."""

    values: dict[str, Sequence[Any]]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.values.values()))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def only(self, *names: str) -> Self:
        return type(self)({name: each for name, each in self.values.items() if name in names})

    def without(self, *names: str) -> Self:
        return self.only(*(self.values.keys() - set(names)))

    def places(self, number: int) -> dict[str, int]:
        """Which of its values each option has in a candidate."""
        return dict(zip(self.values, map(int, np.unravel_index(number, self.shape)), strict=True))

    def candidate(self, number: int) -> dict[str, Any]:
        return {name: self.values[name][place] for name, place in self.places(number).items()}


def read_grid(grid: Any, fixed: Options) -> Grid:
    if not isinstance(grid, Mapping):
        raise TypeError(
            'grid must map options to lists of values, such as {"scale": [False, True]}, '
            f"not be a {type(grid).__name__}."
        )
    if not grid:
        raise ValueError("grid is empty. To choose only the count, use select_n_components.")
    values = {name: _read_values(name, given, fixed) for name, given in grid.items()}
    if math.prod(map(len, values.values())) > MOST_CANDIDATES:
        raise _too_large(" x ".join(f"{len(each):,}" for each in values.values()))
    methods = [method for method in values.get("method", []) if isinstance(method, Method)]
    if len({method.symmetric for method in methods}) > 1:
        raise ValueError(
            "grid mixes methods that predict with Canonical, SVD or CCA, whose loss is another "
            "measure. Tune each kind alone."
        )
    return Grid(values)


def _read_values(name: str, given: Any, fixed: Options) -> Sequence[Any]:
    if name == "sample_weight":
        raise ValueError("sample_weight cannot be tuned: it changes what the loss measures.")
    if name not in Options.__annotations__:
        known = ", ".join(option for option in Options.__annotations__ if option != "sample_weight")
        advice = " Every count is tried, up to max_components." if "components" in str(name) else ""
        raise ValueError(f"grid has the key {name!r}, but the options are {known}.{advice}")
    if name in fixed:
        raise TypeError(f"{name} is both in the grid and a keyword.")
    is_list = isinstance(given, Iterable) and getattr(given, "shape", None) != ()
    if not is_list or isinstance(given, str | Mapping | set) or hasattr(given, "columns"):
        raise TypeError(f"grid[{name!r}] must be a list of values, not a {type(given).__name__}.")
    if (length := length_hint(given)) > MOST_CANDIDATES:
        raise _too_large(f"{length:,} or more")
    values = list(islice(given, MOST_CANDIDATES + 1))
    if not values:
        raise ValueError(f"grid[{name!r}] has no values.")
    return values


def _too_large(size: str) -> ValueError:
    return ValueError(
        f"The grid has {size} candidates, and the limit is {MOST_CANDIDATES:,}. Use fewer values, "
        "tune some options at a time, or choose columns with select_features."
    )
