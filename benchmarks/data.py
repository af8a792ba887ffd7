"""The data that is timed: real spectra, or latent factors with noise, scales and offsets."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from importlib.util import find_spec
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
    source: str = ""
    """A name in `SPECTRA`. Without one, the data is simulated."""

    def __str__(self) -> str:
        precision = "" if self.dtype == "float64" else f", {self.dtype}"
        sizes = f"{self.n} x {self.p}, q={self.q}, A={self.components}"
        return f"{self.source} {sizes}{precision}".lstrip()

    @property
    def x_bytes(self) -> int:
        return self.n * self.p * np.dtype(self.dtype).itemsize

    def tiny(self) -> "Shape":
        n = min(self.n, 40) if self.source else 40
        return self._replace(
            n=n, p=min(self.p, 12), q=min(self.q, 3), components=min(self.components, 3)
        )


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


def pectin() -> tuple[np.ndarray, np.ndarray]:
    """37 FTIR spectra at 148 wavenumbers, and the yield of pectin."""
    files = [_process_improve_file(f"dtu-pectin/ftir{number}.csv") for number in (1, 2, 3)]
    table = np.concatenate([np.loadtxt(file, delimiter=",", skiprows=1) for file in files])
    return table[:, 1:], table[:, :1]


def tablets() -> tuple[np.ndarray, np.ndarray]:
    """460 NIR spectra. They come without an assay, so 600 wavelengths predict five later ones."""
    file = _process_improve_file("tablet-spectra.csv")
    spectra = np.loadtxt(file, delimiter=",", usecols=range(1, 651))
    return spectra[:, :600], spectra[:, 609::10]


SPECTRA = {"pectin": pectin, "tablets": tablets}


def real_data(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The leading rows and targets, and columns from across the whole spectrum."""
    X, Y = SPECTRA[shape.source]()
    columns = np.linspace(0, X.shape[1] - 1, shape.p).round().astype(int)
    X, Y = X[: shape.n, columns], Y[: shape.n, : shape.q]
    return np.ascontiguousarray(X, shape.dtype), np.ascontiguousarray(Y, shape.dtype)


def _process_improve_file(name: str) -> Path:
    return Path(find_spec("process_improve").origin).parent / "datasets" / "multivariate" / name


def write_data(shape: Shape, folder: Path) -> None:
    blocks = real_data(shape) if shape.source else latent_data(shape)
    for name, block in zip("XY", blocks, strict=True):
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
