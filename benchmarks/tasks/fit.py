"""One fit. The answer is the coefficients."""

from functools import partial
from importlib import import_module

import numpy as np

from ..cases import IKPLS, IKPLS_JAX, Call, Case, Contender, Work
from ..data import Shape
from . import peers
from .interfaces import ESTIMATOR, NUMPY, labelled, through


def case(shape: Shape, interface: str = NUMPY) -> Case:
    count = shape.components
    ours = partial(_estimator, "jaxpls.sklearn", count) if interface == ESTIMATOR else None
    return Case(
        labelled(f"fit {shape}", interface),
        shape,
        Contender("jaxpls", "", ours or partial(_jaxpls, count, interface)),
        [*_ikpls_peers(shape), *ikpls_jax_peers(shape), *_other_peers(shape)],
        least_work(shape),
    )


def native_case(shape: Shape) -> Case:
    """Beside the C++ libraries, whose SIMPLS is the same model for one target."""
    fitters = {"fastpls": ("fastpls", "PLS"), "pls4all": ("pls4all.sklearn", "PLSRegression")}
    others = [
        Contender(library, "", partial(_fit_and_predict, *fitter, shape.components))
        for library, fitter in fitters.items()
    ]
    ours = Contender("jaxpls", "", partial(_jaxpls_and_predict, shape.components))
    return Case(f"fit {shape}", shape, ours, others, least_work(shape))


def _fit_and_predict(module: str, name: str, count: int, X: np.ndarray, Y: np.ndarray) -> Call:
    estimator = getattr(import_module(module), name)(count)
    return lambda: np.ravel(estimator.fit(X, Y).predict(X[:1]))


def _jaxpls_and_predict(count: int, X: np.ndarray, Y: np.ndarray) -> Call:
    import jaxpls

    return lambda: np.ravel(jaxpls.fit(X, Y, count).predict(X[:1]))


def least_work(shape: Shape, n_fits: int = 1) -> list[Work]:
    """By products with X, or with X'X."""
    n, p, q, a = shape[:4]
    width = np.dtype(shape.dtype).itemsize / 8
    return [
        Work(width * n_fits * (2 * a + q) * n * p, width * (a + 1) * n * p),
        Work(width * (n * p * (p / 2 + q) + n_fits * a * p * p), width * (n + p) * p),
    ]


def _ikpls_peers(shape: Shape) -> list[Contender]:
    return [_ikpls_peer(IKPLS, "numpy", shape, algorithm, NUMPY) for algorithm in (1, 2)]


def ikpls_jax_peers(shape: Shape, interface: str = NUMPY) -> list[Contender]:
    return [_ikpls_peer(IKPLS_JAX, "jax", shape, algorithm, interface) for algorithm in (1, 2)]


def _ikpls_peer(library: str, module: str, shape: Shape, algorithm: int, via: str) -> Contender:
    return Contender(
        library,
        f"algorithm {algorithm}",
        partial(_ikpls, module, algorithm, shape.components, via),
        peers.guess_ikpls_fit(shape, algorithm),
        3 * shape.n * shape.p + 2 * (algorithm - 1) * shape.p**2,
    )


def _other_peers(shape: Shape) -> list[Contender]:
    count, guess = shape.components, peers.guess_nipals_fit(shape)
    sklearn = partial(_estimator, "sklearn.cross_decomposition", count)
    return [
        Contender("scikit-learn", "", sklearn, guess),
        Contender("process-improve", "", partial(_process_improve, count), 2 * guess + 0.02),
    ]


def _jaxpls(count: int, interface: str, X: np.ndarray, Y: np.ndarray) -> Call:
    import jaxpls

    return through(interface, lambda X, Y: jaxpls.fit(X, Y, count).coef, X, Y)


def _estimator(module: str, count: int, X: np.ndarray, Y: np.ndarray) -> Call:
    estimator = import_module(module).PLSRegression(count)
    return lambda: estimator.fit(X, Y).coef_.T


def _ikpls(
    module: str, algorithm: int, count: int, interface: str, X: np.ndarray, Y: np.ndarray
) -> Call:
    model = peers.ikpls_model(module, algorithm, X.dtype)

    def fit(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        model.fit(X, Y, count)
        return peers.ikpls_coef(model)

    return through(interface, fit, X, Y)


def _process_improve(count: int, X: np.ndarray, Y: np.ndarray) -> Call:
    from process_improve.multivariate import PLS

    return through("pandas", lambda X, Y: PLS(count).fit(X, Y).beta_coefficients_.to_numpy(), X, Y)
