"""Sums of products for data on the host, where BLAS has a symmetric product and XLA has none."""

from contextlib import nullcontext
from functools import reduce
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from .buffers import Shifted, aligned_empty
from .threads import N_CORES, even_slices, in_threads, one_blas_thread, shares

_BLOCK_ELEMENTS = 2**17


def sum_on_host(
    x: Any, y: Any, rows: Int[np.ndarray, "sets m"] | None, weight: Float[np.ndarray, "sets m"]
) -> list[np.ndarray]:
    """For each set of rows: X'X, [1 Y]'X and [1 Y]'[1 Y]. The blocks may be `Shifted`."""
    (n_sets, m), p, q = weight.shape, x.shape[1], y.shape[1]
    # Each piece has its own sums, which must stay smaller than its rows.
    pieces = shares(m, m * (p + q), min(-(-N_CORES // n_sets), m // (2 * (p + q))))
    shapes = (p, p), (q + 1, p), (q + 1, q + 1)
    sums = [aligned_empty((len(pieces), n_sets, *shape), weight.dtype) for shape in shapes]
    tasks = list(np.ndindex(len(pieces), n_sets))
    block_rows = min(max(_BLOCK_ELEMENTS // p, 4 * p), -(-m // len(pieces)))

    def run(share: slice) -> None:
        room = [np.empty((block_rows, width), weight.dtype) for width in (p, q + 1)]
        for piece, number in tasks[share]:
            start, stop = pieces[piece].start, pieces[piece].stop
            for block in even_slices(start, stop, -((start - stop) // block_rows)):
                chosen = block if rows is None else rows[number, block]
                factors = _factors(x, y, chosen, weight[number, block], room)
                for total, (left, right) in zip(sums, factors, strict=True):
                    if block.start == start:
                        np.matmul(left.T, right, out=total[piece, number])
                    else:
                        total[piece, number] += left.T @ right

    threads = shares(len(tasks), weight.size * (p + q))
    with one_blas_thread() if len(threads) > 1 or m * p * p < 2**26 else nullcontext():
        in_threads(run, threads)
    with np.errstate(all="ignore"):
        return [reduce(np.add, total) for total in sums]


def _factors(
    x: Any, y: Any, rows: Any, weight: Float[np.ndarray, " m"], room: list[np.ndarray]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The pairs to multiply. NumPy takes the symmetric product when a pair is one array."""
    x_room, y = room[0][: len(weight)], _with_ones(y, rows, room[1][: len(weight)])
    x = _read(x, rows, x_room)
    if (weight != 1).any():
        root = np.sqrt(abs(weight))[:, None]
        x, y = np.multiply(x, root, x_room), y * root
    if (weight < 0).any():
        sign = np.sign(weight)[:, None]
        return [(x * sign, x), (y * sign, x), (y * sign, y)]
    return [(x, x), (y, x), (y, y)]


def _with_ones(block: Any, rows: Any, out: np.ndarray) -> np.ndarray:
    out[:, 0], out[:, 1:] = 1, _read(block, rows, out[:, 1:])
    return out


def _read(block: Any, rows: Any, out: np.ndarray) -> np.ndarray:
    if isinstance(block, Shifted):
        return block.read(rows, out)
    return block[rows] if isinstance(rows, slice) else np.take(block, rows, 0, out, mode="clip")
