"""Locally weighted PLS."""

from __future__ import annotations

from typing import ClassVar, NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Float, Int

from .._backend.arrays import (
    Absent,
    AnyArray,
    Flag,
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
from .._backend.threads import N_THREADS
from .._routes.columns import Scaling
from .._routes.dataset import Stored
from .._routes.resample import Rows
from .._routes.training_set import Block, TrainingSet
from .._routes.wide import RowProducts
from .method import Method, known_value
from .paths import prediction_path
from .refits import Refit, refit, refit_on_products, unshifted

_FARTHEST_DEVIATIONS = 4
_BATCH_ELEMENTS, _GATHERED_ELEMENTS = 2**20, 2**17
_SEARCHED_ROWS = 96  # Enough for a fast product, and few enough to reuse its memory.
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
    refits_together: ClassVar[bool] = True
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
    ) -> Float[AnyArray, "... counts h q"]:
        library, x, y = library_of(training), training.x.columns, training.y.columns
        scaling = Scaling(scalings[0].center, False, origin=x.mean * x.weight / x.scale)
        predict = self.predict_path if library.x.ndim == 2 else self._path_of_each
        path = predict(library, held.of_block(library.x), scaling, count)
        return path * y.scale[..., None, None, :] + y.mean[..., None, None, :]

    def predict_path(
        self, library: Library, rows: Float[AnyArray, "m p"], scaling: Scaling, count: int
    ) -> Float[AnyArray, "counts m q"]:
        """Scaled Y for scaled rows, from 0 to `count` components.

        `scaling.origin` is the mean that the library has lost, which sets its rounding.
        """
        xp, (n, p) = namespace(rows, *library, self.width), library.x.shape
        if not len(rows):
            return xp.zeros((count + 1, 0, library.y.shape[1]), rows.dtype)
        library = Library(*(xp.asarray(part, rows.dtype) for part in library))
        half_squares = _half_squares(library)

        def search(rows: Float[AnyArray, "b p"], _: object) -> Pooled:
            return Pooled(self._neighbours(library, half_squares, rows, scaling.origin))

        def of_rows(rows: Float[AnyArray, "b p"], _: object) -> Pooled:
            near = map_chunks(search, rows, _SEARCHED_ROWS if xp is np else len(rows)).kept
            return Pooled(_local_paths(library, near, scaling.center, count))

        is_long = len(rows) * min(self.n_neighbors, n) * p > _BATCH_ELEMENTS
        threads = N_THREADS if xp is np and is_long else 1
        n_batches = -(-len(rows) // (max(_BATCH_ELEMENTS // n, 1) * threads)) * threads
        most = -(-len(rows) // n_batches)
        return map_chunks(of_rows, xp.asarray(rows), most, n_threads=threads).kept.swapaxes(0, 1)

    def _path_of_each(
        self, libraries: Library, rows: Float[AnyArray, "folds m p"], scaling: Scaling, count: int
    ) -> Float[AnyArray, "folds counts m q"]:
        """For a few small folds on NumPy. Their libraries are joined, and fitted as one batch."""
        near = self._neighbours(libraries, _half_squares(libraries), rows, scaling.origin)
        starts = np.arange(len(rows))[:, None, None] * libraries.x.shape[1]
        near = near._replace(nearest=near.nearest + starts)
        library, near = jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:]), (libraries, near))
        paths = _local_paths(library, near, scaling.center, count)
        return paths.reshape(*rows.shape[:2], *paths.shape[1:]).swapaxes(1, 2)

    def _neighbours(
        self,
        library: Library,
        half_squares: Float[AnyArray, "... n"],
        rows: Float[AnyArray, "... m p"],
        origin: Float[AnyArray, "... p"] | Absent,
    ) -> _Neighbours:
        products, k = matmul(rows, library.x.mT), min(self.n_neighbors, half_squares.shape[-1])
        xp = namespace(products)
        # Half the squared distance, but for a constant in each row.
        halves = xp.broadcast_to(half_squares[..., None, :], products.shape)
        halves = subtract_into(halves, products)
        nearest = xp.argpartition(stop_gradient(halves), k - 1, axis=-1)[..., :k]
        squares = 2 * take_last(halves, nearest) + vecdot(rows, rows)[..., None]
        given = take_last(library.weight[..., None, :], nearest)
        weights = self._weights(safe_sqrt(xp.where(given > 0, squares, 0)), given)
        # The row itself comes last, with no weight, and so gets its scores.
        last_place = [(0, 0)] * (rows.ndim - 1) + [(0, 1)]
        origin = xp.broadcast_to(origin[..., None, :], rows.shape)
        return _Neighbours(rows, origin, xp.pad(nearest, last_place), xp.pad(weights, last_place))

    def _weights(
        self, distance: Float[AnyArray, "... k"], given: Float[AnyArray, "... k"]
    ) -> Float[AnyArray, "... k"]:
        xp = namespace(distance, self.width)
        width = xp.asarray(self.width, distance.dtype)
        beyond = distance - weighted_median(distance, given)[..., None]
        beyond = safe_divide(beyond, SD_PER_MAD * weighted_median(abs(beyond), given)[..., None])
        least = xp.where(given > 0, beyond, xp.inf).min(axis=-1, keepdims=True)
        is_near = (beyond <= _FARTHEST_DEVIATIONS) | xp.isinf(width)
        return given * is_near * xp.exp((least - beyond).clip(max=0) / width)


def library_of(training: TrainingSet) -> Library:
    def scaled(block: Block) -> AnyArray:
        columns = block.columns
        centred = block.stored.values - columns.offset[..., None, :]
        return multiply_into(centred, (columns.multiplier * columns.largest_rms)[..., None, :])

    return Library(scaled(training.x), scaled(training.y), training.shares)


class _Neighbours(NamedTuple):
    """Rows to predict, and their neighbours in the library. Each takes the last place itself."""

    row: Float[AnyArray, "*batch p"]
    origin: Float[AnyArray, "*batch p"]
    """The mean that the row's library has lost."""
    nearest: Int[AnyArray, "*batch k"]
    weight: Float[AnyArray, "*batch k"]

    def x(self, library: Library) -> Float[AnyArray, "*batch k p"]:
        return with_row(take_rows(library.x, self.nearest), self.weight.shape[-1] - 1, self.row)

    def y(self, library: Library) -> Stored:
        return unshifted(take_rows(library.y, self.nearest))


def _half_squares(library: Library) -> Float[AnyArray, "... n"]:
    halves = vecdot(library.x, library.x) / 2
    return namespace(halves).where(library.weight > 0, halves, np.inf)


def _local_paths(
    library: Library, near: _Neighbours, center: Flag, count: int
) -> Float[AnyArray, "b counts q"]:
    k, p, predict = near.weight.shape[1] - 1, near.row.shape[1], _from_rows
    if namespace(near.weight) is np:
        center = bool(center)
        # Products of rows are cheaper to pass over than the rows, but take half the digits.
        if near.row.dtype == np.float64 and k <= min(p, _ROWS_PER_PASS * count):
            predict = _from_products
    with np.errstate(all="ignore"):
        path = predict(library, near, center, max(count, 1))[:, : count + 1]
        return path + 0 * near.row.sum(axis=-1)[:, None, None]  # A NaN must show.


def _last_row_path(fit: Refit) -> Float[AnyArray, "... counts q"]:
    return prediction_path(fit.scores[..., -1:], fit.slopes, fit.y_mean)[..., 0, :]


def _from_rows(
    library: Library, near: _Neighbours, center: Flag, count: int
) -> Float[AnyArray, "b counts q"]:
    def predict(near: _Neighbours) -> AnyArray:
        x = unshifted(near.x(library))
        scalings = Scaling(center, False, origin=near.origin), Scaling(center, False)
        return _last_row_path(refit(x, near.y(library), near.weight, scalings, count))

    most = max(_BATCH_ELEMENTS // (near.weight.shape[1] * near.row.shape[1]), 1)
    return map_chunks(lambda some, _: Pooled(vectorize(predict, some)), near, most).kept


def _from_products(
    library: Library, near: _Neighbours, center: Flag, count: int
) -> Float[AnyArray, "b counts q"]:
    k, p, center = near.weight.shape[1], near.row.shape[1], bool(center)

    def predict(near: _Neighbours, _: object) -> Pooled:
        products, size = np.empty((len(near.row), k, k)), max(_GATHERED_ELEMENTS // (k * p), 1)
        for start in range(0, len(products), size):
            some = _Neighbours(*(part[start : start + size] for part in near))
            x = some.x(library)
            if center:
                x -= some.row[:, None]
            np.matmul(x, x.mT, out=products[start : start + size])
        fit = refit_on_products(
            RowProducts.of(products), near.y(library), near.weight, center, count
        )
        path = _last_row_path(fit)
        if len(doubted := np.flatnonzero(np.logical_not(fit.trusted))):
            others = _Neighbours(*(part[doubted] for part in near))
            path[doubted] = _from_rows(library, others, center, count)
        return Pooled(path)

    return map_chunks(predict, near, max(_BATCH_ELEMENTS // k**2, 1)).kept
