"""Plain fits that a method makes for itself, on rows and weights of its own choosing."""

from __future__ import annotations

from typing import NamedTuple

from jaxtyping import Float

from .._backend.arrays import AnyArray, Flag, epsilon, namespace, safe_sqrt, vecdot
from .._routes.columns import Scaling
from .._routes.data import DataRoute, DataTrainingSet, Keeps
from .._routes.dataset import Stored
from .._routes.training_set import TrainingSet
from .._routes.wide import RowProducts, wide_training_set
from ..kernels._scaling import is_in_range
from .loop import extract_components
from .regression import Regression

_BLOCK_ELEMENTS = 2**19
_ONLY_SCORES = Keeps(rotations=False, loadings=False, loadings_in_loop=False)
_EVERYTHING, _REGRESSION = Keeps(), Regression()


class Refit(NamedTuple):
    """Rows without a weight have scores too, which is how they are predicted."""

    scores: Float[AnyArray, "... a n"]
    slopes: Float[AnyArray, "... a q"]
    y_mean: Float[AnyArray, "... q"]
    trusted: Flag


def training_on(
    x: Stored,
    y: Stored,
    weight: Float[AnyArray, "... n"],
    scalings: tuple[Scaling, Scaling],
    keeps: Keeps = _EVERYTHING,
) -> DataTrainingSet:
    route = DataRoute(input_eps=epsilon(weight), block_elements=_BLOCK_ELEMENTS, stands_alone=True)
    share = weight / weight.sum(axis=-1, keepdims=True)
    n_rows = (weight > 0).sum(axis=-1, dtype=weight.dtype).clip(min=2)
    x_block = route.block(x, share, n_rows, scalings[0], keeps)
    y_block = route.block(y, share, n_rows, scalings[1], _EVERYTHING)
    return DataTrainingSet(x_block, y_block, n_rows, weight, None)


def refit(
    x: Stored,
    y: Stored,
    weight: Float[AnyArray, "... n"],
    scalings: tuple[Scaling, Scaling],
    count: int,
) -> Refit:
    return _fit(training_on(x, y, weight, scalings, _ONLY_SCORES), count)


def refit_on_products(
    products: RowProducts,
    y: Stored,
    weight: Float[AnyArray, "... n"],
    center: bool,
    count: int,
) -> Refit:
    """The same without scaling, from XX' alone."""
    # The guards need only the size of X, so one column of that size stands in for it.
    lengths = unshifted(safe_sqrt(products.squares)[..., None])
    scalings = Scaling(False, False), Scaling(center, False)
    training = training_on(lengths, y, weight, scalings, _ONLY_SCORES)
    columns = training.x.columns
    has_range = is_in_range(vecdot(training.shares, products.squares))
    training.x.is_centred, training.x.columns = center, columns._replace(trusted=has_range)
    factor = columns.multiplier**2
    working = RowProducts(
        lambda rows: products.times(rows) * factor[..., None], products.squares * factor
    )
    return _fit(wide_training_set(training.x, working, training.y, weight), count)


def unshifted(block: Float[AnyArray, "... n p"]) -> Stored:
    return Stored(block, namespace(block).zeros(1, block.dtype))


def _fit(training: TrainingSet, count: int) -> Refit:
    found = extract_components(_REGRESSION, training, count)
    columns = training.y.columns
    return Refit(found.x.scores, columns.slopes(found.y.loadings), columns.mean, found.trusted)
