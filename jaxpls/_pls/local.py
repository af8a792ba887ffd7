"""Locally weighted PLS."""

from __future__ import annotations

from typing import ClassVar, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float, Int

from .._backend.arrays import (
    AnyArray,
    matmul,
    multiply_into,
    namespace,
    safe_divide,
    safe_sqrt,
    stop_gradient,
    subtract_into,
    take_last,
    take_rows,
    vecdot,
)
from .._backend.chunks import Pooled, map_chunks, vectorize
from .._backend.loops import with_row
from .._backend.medians import SD_PER_MAD, weighted_median
from .._backend.module import setting
from .._backend.threads import N_CORES
from .._routes.columns import Scaling
from .._routes.dataset import Stored
from .._routes.resample import Rows
from .._routes.training_set import Block, TrainingSet
from .method import Method, known_value
from .paths import prediction_path
from .refits import Refit, refit, refit_on_products

_FARTHEST_DEVIATIONS = 4
_BATCH_ELEMENTS, _GATHERED_ELEMENTS = 2**20, 2**17
_SEARCHED_ELEMENTS, _FEWEST_SEARCHED = 2**18, 64
_ROWS_PER_PASS = 20  # The products of so many rows cost what two passes over them do.


class Library(NamedTuple):
    """The training rows, centred and scaled. Those without a weight are no one's neighbours."""

    x: Float[AnyArray, "... n p"]
    y: Float[AnyArray, "... n q"]
    weight: Float[AnyArray, "... n"]


class Local(Method):
    """Lesnoff's kNN-LWPLSR: each row is predicted by a weighted PLS on its nearest training rows.

    Distances d are between scaled rows. A neighbour weighs exp(-d / (width x s)), where s is the
    robust deviation of the distances, and nothing if d is 4 s past their median. An infinite
    `width` gives all neighbours one weight. Scores, T2 and SPE are those of the global model.
    """

    n_neighbors: int = setting()
    width: ArrayLike = 2.0

    is_linear: ClassVar[bool] = False
    needs_rows: ClassVar[bool] = True
    refits: ClassVar[bool] = True
    skips_missing: ClassVar[bool] = False

    def __check_init__(self) -> None:
        if not isinstance(count := self.n_neighbors, int) or count < 2:
            raise ValueError(f"n_neighbors must be an integer, 2 or more, not {count!r}.")
        width = known_value(self.width)
        if width is not None and not (width.dtype.kind in "fiu" and np.all(width > 0)):
            raise ValueError(f"Local's width must be above zero, not {self.width!r}.")

    def objection(self, n: int, p: int, q: int, n_components: int) -> str | None:
        is_one = np.ndim(self.width) == 0  # pyright: ignore[reportArgumentType]
        return None if is_one else "Local takes one width. To try several, use tune."

    def most_components(self, n: int, p: int, q: int) -> int:
        return min(n, p, self.n_neighbors - 1)

    def held_out_path(
        self, training: TrainingSet, scalings: tuple[Scaling, Scaling], held: Rows, count: int
    ) -> Float[AnyArray, "counts h q"]:
        library, y = library_of(training), training.y.columns
        x = training.x.columns
        scaling = Scaling(scalings[0].center, False, origin=x.mean * x.weight / x.scale)
        path = self.predict_path(library, held.of_block(library.x), scaling, count)
        return path * y.scale + y.mean

    def predict_path(
        self, library: Library, rows: Float[AnyArray, "m p"], scaling: Scaling, count: int
    ) -> Float[AnyArray, "counts m q"]:
        """Scaled Y for scaled rows, from 0 to `count` components.

        `scaling.origin` is the mean that the library has lost, which sets its rounding.
        """
        xp, (n, p) = namespace(rows, *library, self.width), library.x.shape
        if not len(rows):
            return xp.zeros((count + 1, 0, library.y.shape[1]), rows.dtype)
        k, (x, y, weight) = min(self.n_neighbors, n), (xp.asarray(a, rows.dtype) for a in library)
        half_squares = xp.where(weight > 0, vecdot(x, x) / 2, xp.inf)
        # Products of rows are cheaper to pass over than the rows, but take half the digits.
        fits_products = xp is np and x.dtype == np.float64 and k <= min(p, _ROWS_PER_PASS * count)
        predict = _from_products if fits_products else _from_rows
        scaling = scaling._replace(center=bool(scaling.center)) if xp is np else scaling

        def search(rows: Float[AnyArray, "b p"], _: object) -> Pooled:
            # Half the squared distance, but for a constant in each row.
            halves = subtract_into(xp.broadcast_to(half_squares, (len(rows), n)), matmul(rows, x.T))
            nearest = xp.argpartition(stop_gradient(halves), k - 1, axis=-1)[:, :k].copy()
            return Pooled((nearest, 2 * take_last(halves, nearest) + vecdot(rows, rows)[:, None]))

        def of_rows(rows: Float[AnyArray, "b p"], _: object) -> Pooled:
            searched = max(_SEARCHED_ELEMENTS // n, _FEWEST_SEARCHED) if xp is np else len(rows)
            nearest, squares = map_chunks(search, rows, searched).kept
            squares = xp.where((given := weight[nearest]) > 0, squares, 0)
            weights = self._weights(safe_sqrt(squares), given)
            # The row itself comes last, with no weight, and so gets its scores.
            near = _Neighbours(rows, *(xp.pad(a, [(0, 0), (0, 1)]) for a in (nearest, weights)))
            with np.errstate(all="ignore"):
                path = predict(Library(x, y, weight), near, scaling, max(count, 1))[:, : count + 1]
                return Pooled(path + 0 * rows.sum(axis=-1)[:, None, None])  # A NaN must show.

        threads = min(N_CORES, 4) if xp is np and len(rows) * k * p > _BATCH_ELEMENTS else 1
        n_batches = -(-len(rows) // (max(_BATCH_ELEMENTS // n, 1) * threads)) * threads
        most = -(-len(rows) // n_batches)
        return map_chunks(of_rows, xp.asarray(rows), most, n_threads=threads).kept.swapaxes(0, 1)

    def _weights(
        self, distance: Float[AnyArray, "b k"], given: Float[AnyArray, "b k"]
    ) -> Float[AnyArray, "b k"]:
        xp = namespace(distance, self.width)
        width = xp.asarray(self.width, distance.dtype)
        beyond = distance - weighted_median(distance, given)[:, None]
        beyond = safe_divide(beyond, SD_PER_MAD * weighted_median(abs(beyond), given)[:, None])
        least = xp.where(given > 0, beyond, xp.inf).min(axis=-1, keepdims=True)
        is_near = (beyond <= _FARTHEST_DEVIATIONS) | xp.isinf(width)
        return given * is_near * xp.exp((least - beyond).clip(max=0) / width)


def library_of(training: TrainingSet) -> Library:
    def scaled(block: Block) -> AnyArray:
        columns = block.columns
        centred = block.stored.values - columns.offset
        return multiply_into(centred, columns.multiplier * columns.largest_rms)

    return Library(scaled(training.x), scaled(training.y), training.shares)


class _Neighbours(NamedTuple):
    """Rows to predict, and their neighbours in the library. Each takes the last place itself."""

    row: Float[AnyArray, "*batch p"]
    nearest: Int[AnyArray, "*batch k"]
    weight: Float[AnyArray, "*batch k"]

    def x(self, library: Library) -> Float[AnyArray, "*batch k p"]:
        return with_row(take_rows(library.x, self.nearest), self.weight.shape[-1] - 1, self.row)

    def y(self, library: Library) -> Stored:
        return _unshifted(take_rows(library.y, self.nearest))


def _unshifted(block: Float[AnyArray, "... k p"]) -> Stored:
    return Stored(block, namespace(block).zeros(1, block.dtype))


def _last_row_path(fit: Refit) -> Float[AnyArray, "... counts q"]:
    return prediction_path(fit.scores[..., -1:], fit.slopes, fit.y_mean)[..., 0, :]


def _from_rows(
    library: Library, near: _Neighbours, scaling: Scaling, count: int
) -> Float[AnyArray, "b counts q"]:
    def predict(near: _Neighbours) -> AnyArray:
        x, scalings = _unshifted(near.x(library)), (scaling, scaling._replace(origin=None))
        return _last_row_path(refit(x, near.y(library), near.weight, scalings, count))

    most = max(_BATCH_ELEMENTS // (near.weight.shape[1] * near.row.shape[1]), 1)
    return map_chunks(lambda some, _: Pooled(vectorize(predict, some)), near, most).kept


def _from_products(
    library: Library, near: _Neighbours, scaling: Scaling, count: int
) -> Float[AnyArray, "b counts q"]:
    k, p, center = near.weight.shape[1], near.row.shape[1], bool(scaling.center)

    def predict(near: _Neighbours, _: object) -> Pooled:
        products, size = np.empty((len(near.row), k, k)), max(_GATHERED_ELEMENTS // (k * p), 1)
        for start in range(0, len(products), size):
            some = _Neighbours(*(part[start : start + size] for part in near))
            x = some.x(library)
            if center:
                x -= some.row[:, None]
            np.matmul(x, x.mT, out=products[start : start + size])
        fit = refit_on_products(products, near.y(library), near.weight, center, count)
        path = _last_row_path(fit)
        if len(doubted := np.flatnonzero(np.logical_not(fit.trusted))):
            others = _Neighbours(*(part[doubted] for part in near))
            path[doubted] = _from_rows(library, others, scaling, count)
        return Pooled(path)

    return map_chunks(predict, near, max(_BATCH_ELEMENTS // k**2, 1)).kept
