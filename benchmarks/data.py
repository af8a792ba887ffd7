"""The data that is timed: latent factors, with noise, unequal scales and offsets."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

N_FACTORS = 40


class Shape(NamedTuple):
    n: int
    p: int
    q: int
    components: int
    dtype: str = "float64"

    def __str__(self) -> str:
        precision = "" if self.dtype == "float64" else f", {self.dtype}"
        return f"{self.n} x {self.p}, q={self.q}, A={self.components}{precision}"

    @property
    def x_bytes(self) -> int:
        return self.n * self.p * np.dtype(self.dtype).itemsize

    def tiny(self) -> "Shape":
        return Shape(40, min(self.p, 12), min(self.q, 3), min(self.components, 3), self.dtype)


def latent_data(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((shape.n, N_FACTORS)) * 0.85 ** np.arange(N_FACTORS)

    def block(width: int) -> np.ndarray:
        loadings = rng.standard_normal((N_FACTORS, width))
        noise, scale = rng.uniform(0.1, 0.6, width), rng.uniform(0.5, 4, width)
        offset = rng.uniform(-20, 20, width)
        values = np.empty((shape.n, width), shape.dtype)

        def fill(start: int, generator: np.random.Generator) -> None:
            signal = factors[start : start + 8192] @ loadings
            noisy = signal + noise * generator.standard_normal(signal.shape)
            values[start : start + 8192] = noisy * scale + offset

        starts = range(0, shape.n, 8192)
        with ThreadPoolExecutor() as pool:
            list(pool.map(fill, starts, rng.spawn(len(starts))))
        return values

    return block(shape.p), block(shape.q)


def write_data(shape: Shape, folder: Path) -> None:
    for name, block in zip("XY", latent_data(shape), strict=True):
        np.save(folder / f"{name}.npy", block)


@lru_cache(maxsize=1)
def read_data(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    return np.load(folder / "X.npy"), np.load(folder / "Y.npy")


def fold_labels(n: int, folds: int | str, n_repeats: int = 1) -> np.ndarray:
    """A row of labels for each repeat: the folds that jaxpls deals for `cv=folds`, seed 0."""
    if isinstance(folds, str):
        return np.arange(n)[None]
    state, labels = np.random.RandomState(0), np.empty((n_repeats, n), int)
    for repeat in labels:
        for fold, rows in enumerate(np.array_split(state.permutation(n), folds)):
            repeat[rows] = fold
    return labels


def splits(labels: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in np.unique(labels)]
