"""Sums of products for data on the host, where BLAS has a symmetric product and XLA has none."""

import math
from functools import reduce
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from .buffers import Shifted, aligned_empty
from .threads import N_CORES, SMALLEST_SHARE, even_slices, in_threads, one_blas_thread, shares


def sum_on_host(
    x: Any, y: Any, rows: Int[np.ndarray, "sets m"] | None, weight: Float[np.ndarray, "sets m"]
) -> list[np.ndarray]:
    """For each set of rows: X'X, [1 Y]'X and [1 Y]'[1 Y]. The blocks may be `Shifted`."""
    (n_sets, m), p, q = weight.shape, x.shape[1], y.shape[1]
    # Each piece has its own sums, which must stay smaller than its rows.
    pieces = shares(m, m * (p + q), min(-(-N_CORES // n_sets), m // (p + q)))
    shapes = (p, p), (q + 1, p), (q + 1, q + 1)
    sums = [aligned_empty((len(pieces), n_sets, *shape), weight.dtype) for shape in shapes]
    tasks = list(np.ndindex(len(pieces), n_sets))
    block_rows = min(max(SMALLEST_SHARE // p, 4 * p), -(-m // len(pieces)))

    def run(share: slice) -> None:
        room = [np.empty((block_rows, width), weight.dtype) for width in (p, q + 1)]
        for piece, number in tasks[share]:
            start, stop = pieces[piece].start, pieces[piece].stop
            totals, is_first = [total[piece, number] for total in sums], True
            for block in even_slices(start, stop, math.ceil((stop - start) / block_rows)):
                chosen = block if rows is None else rows[number, block]
                for combine, some, size in _by_sign(chosen, weight[number, block]):
                    pairs = _factors(x, y, some, size, room)
                    for total, pair in zip(totals, pairs, strict=True):
                        if is_first:
                            np.matmul(*pair, out=total)
                        else:
                            combine(total, np.matmul(*pair), out=total)
                    is_first = False

    threads = shares(len(tasks), weight.size * (p + q))
    # BLAS's own threads spin on for a while, in XLA's way. Only a long product is worth that.
    if m * p * p >= 2**33 and 2 * len(threads) <= N_CORES:
        in_threads(run, [slice(None)])
    else:
        with one_blas_thread():
            in_threads(run, threads)
    with np.errstate(all="ignore"):
        return [reduce(np.add, total) for total in sums]


def _by_sign(rows: Any, weight: Float[np.ndarray, " m"]) -> list[tuple[np.ufunc, Any, np.ndarray]]:
    """The rows to add and those to subtract, so that both have symmetric products."""
    if weight.min() >= 0:
        return [(np.add, rows, weight)]
    # Only folds have such weights, so `rows` is no slice.
    added, subtracted = weight > 0, weight < 0
    return [
        (np.add, rows[added], weight[added]),
        (np.subtract, rows[subtracted], -weight[subtracted]),
    ]


def _factors(
    x: Any, y: Any, rows: Any, weight: Float[np.ndarray, " m"], room: list[np.ndarray]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The pairs to multiply. NumPy takes the symmetric product when a pair is one array."""
    x_room, with_ones = (part[: len(weight)] for part in room)
    with_ones[:, 0], with_ones[:, 1:] = 1, _read(y, rows, with_ones[:, 1:])
    x, y = _read(x, rows, x_room), with_ones
    if (weight != 1).any():
        root = np.sqrt(weight)[:, None]
        x, y = np.multiply(x, root, x_room), np.multiply(y, root, y)
    return [(x.T, x), (y.T, x), (y.T, y)]


def _read(block: Any, rows: Any, out: np.ndarray) -> np.ndarray:
    if isinstance(block, Shifted):
        return block.read(rows, out)
    return block[rows] if isinstance(rows, slice) else np.take(block, rows, 0, out, mode="clip")
