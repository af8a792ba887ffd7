"""Cross-validation of every component count. The answer is PRESS from one component up."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..cases import IKPLS, IKPLS_JAX, SKLEARN, Call, Case, Contender
from ..data import Shape, fold_labels, splits
from . import fit, peers
from .interfaces import ESTIMATOR, JIT, NUMPY, labelled, on_device, preload, through

CPU_BATCH_ELEMENTS = 2**22


class Job(NamedTuple):
    shape: Shape
    folds: int | str
    scale: bool = True

    @property
    def n_folds(self) -> int:
        return self.shape.n if isinstance(self.folds, str) else self.folds

    @property
    def labels(self) -> np.ndarray:
        return fold_labels(self.shape.n, self.folds)[0]

    def __str__(self) -> str:
        scheme = "leave-one-out" if self.folds == "loo" else f"{self.folds} folds"
        return f"{self.shape}, {scheme}{'' if self.scale else ', unscaled'}"


class Ikpls(NamedTuple):
    """One of ikpls's ways to cross-validate."""

    fast: bool
    algorithm: int

    def __str__(self) -> str:
        return f"{'fast CV, ' if self.fast else ''}algorithm {self.algorithm}"

    def guess(self, job: Job) -> float:
        shape = job.shape
        if self == (True, 2):
            return 2 * peers.guess_gram(shape) + job.n_folds * peers.guess_on_gram(shape)
        refits = job.n_folds * peers.guess_ikpls_fit(shape, self.algorithm)
        return refits + self.fast * peers.guess_gram(shape)

    def fold_elements(self, job: Job) -> int:
        n, p = job.shape[:2]
        return (
            (self != (True, 2)) * n * p + (self.algorithm == 2) * p * p + job.shape.components * p
        )

    def elements(self, job: Job, at_once: int = 1) -> int:
        return 3 * (at_once * self.fold_elements(job) + self.fast * job.shape.p**2)

    def model(self, backend: str, job: Job) -> Any:
        module = f"fast_cross_validation.{backend}" if self.fast else backend
        return peers.ikpls_model(
            module, self.algorithm, np.dtype(job.shape.dtype), job.scale, copy=False
        )

    def press(self, job: Job, n_jobs: int, X: Any, Y: Any, labels: np.ndarray) -> np.ndarray:
        errors = self.model("numpy", job).cross_validate(
            X, Y, job.shape.components, labels, squared_errors, n_jobs=n_jobs, verbose=0
        )
        return sum(errors.values())


IKPLS_WAYS = [Ikpls(fast, algorithm) for fast in (True, False) for algorithm in (1, 2)]


def case(job: Job, interface: str = NUMPY) -> Case:
    least_work = fit.least_work(job.shape, job.n_folds)
    if not job.scale:  # Without scaling inside the folds, XX' can stand in for X.
        least_work += fit.least_work(job.shape._replace(n=job.shape.p, p=job.shape.n), job.n_folds)
    return Case(
        labelled(f"CV {job}", interface),
        job.shape,
        Contender("jaxpls", "", partial(_jaxpls, job, interface)),
        [*ikpls_peers(job), *ikpls_jax_peers(job), *_other_peers(job)],
        least_work,
    )


def gradient_case(job: Job) -> Case:
    """The answer is the gradient of PRESS with respect to the column weights."""
    ours = Contender("jaxpls", "", partial(_jaxpls_gradient, job))
    return Case(labelled(f"gradient of CV {job}", JIT), job.shape, ours)


def squared_errors(Y: Any, path: Any) -> Any:
    return ((path - Y) ** 2).sum(axis=1)


def refit_each_fold(measure: Callable[..., np.ndarray], job: Job, X: Any, Y: Any) -> Call:
    """Add up `measure(X_train, Y_train, X_test, Y_test)` over the folds."""
    pairs = splits(job.labels)
    return lambda: sum(measure(X[train], Y[train], X[test], Y[test]) for train, test in pairs)


def ikpls_peers(job: Job) -> list[Contender]:
    return [
        Contender(
            IKPLS,
            f"{way}{peers.jobs(n_jobs)}",
            partial(_ikpls, job, way, n_jobs),
            peers.guess_jobs(way.guess(job), n_jobs),
            n_jobs * way.elements(job),
        )
        for way in IKPLS_WAYS
        for n_jobs in peers.JOB_COUNTS
    ]


def ikpls_jax_peers(
    job: Job, interface: str = NUMPY, batch_elements: int = CPU_BATCH_ELEMENTS
) -> list[Contender]:
    def peer(way: Ikpls) -> Contender:
        # Equal batches, since a last, shorter one would be compiled too.
        n_batches = -(-job.n_folds // max(batch_elements // way.fold_elements(job), 1))
        size = -(-job.n_folds // n_batches)
        prepare = partial(_ikpls_jax, job, way, size, interface)
        return Contender(IKPLS_JAX, str(way), prepare, way.guess(job), way.elements(job, size))

    return [peer(way) for way in IKPLS_WAYS]


def scaled_up(peers_on_few: list[Contender], n_rows: int, n_all: int) -> list[Contender]:
    """Leave-one-out on the leading rows, by the one way whose cost is linear in the rows."""
    return [
        peer._replace(prepare=partial(_on_leading_rows, peer.prepare, n_rows), share=n_rows / n_all)
        for peer in peers_on_few
        if peer.variant.startswith(str(Ikpls(fast=True, algorithm=2)))
    ]


def _on_leading_rows(prepare: Callable[..., Call], n_rows: int, X: Any, Y: Any) -> Call:
    call = prepare(X[:n_rows], Y[:n_rows])
    return lambda: call()[:0]  # Other data has another answer.


def _other_peers(job: Job) -> list[Contender]:
    guess = job.n_folds * peers.guess_nipals_fit(job.shape)
    others = [Contender(SKLEARN, "", partial(_sklearn, job), guess)]
    if job.scale:
        slower = 2 * guess + 0.02 * job.n_folds
        others.append(Contender("process-improve", "", partial(_process_improve, job), slower))
    return others


def cross_validate(interface: str, job: Job, X: Any, Y: Any, **options: Any) -> Any:
    """The estimator that cross-validates also fits the model that it chooses."""
    import jaxpls

    options |= {"max_components": job.shape.components, "cv": job.folds, "scale": job.scale}
    if interface == ESTIMATOR:
        return jaxpls.sklearn.PLS(n_repeats=1, **options).fit(X, Y).selection_.cv
    return jaxpls.cross_validate(X, Y, **options)


def _jaxpls(job: Job, interface: str, X: np.ndarray, Y: np.ndarray) -> Call:
    preload(interface)
    return through(interface, lambda X, Y: cross_validate(interface, job, X, Y).press[1:], X, Y)


def _jaxpls_gradient(job: Job, X: np.ndarray, Y: np.ndarray) -> Call:
    import jax

    def loss(weight: jax.Array, X: jax.Array, Y: jax.Array) -> jax.Array:
        return cross_validate(JIT, job, X, Y, feature_weight=weight).press[-1].sum()

    preload(JIT)
    gradient, arrays = jax.jit(jax.grad(loss)), on_device(np.ones(X.shape[1], X.dtype), X, Y)
    return lambda: jax.block_until_ready(gradient(*arrays))


def _ikpls(job: Job, way: Ikpls, n_jobs: int, X: np.ndarray, Y: np.ndarray) -> Call:
    peers.start_jobs(n_jobs)
    return partial(way.press, job, n_jobs, X, Y, job.labels)


def _ikpls_jax(
    job: Job, way: Ikpls, batch_size: int, interface: str, X: np.ndarray, Y: np.ndarray
) -> Call:
    model, labels = way.model("jax", job), job.labels
    arguments: dict[str, Any] = {"batch_size": batch_size, "show_progress": False}
    if not way.fast:
        arguments["metric_names"] = ["press"]

    def press(X: Any, Y: Any) -> np.ndarray:
        count = job.shape.components
        errors = model.cross_validate(X, Y, count, labels, squared_errors, **arguments)
        return sum(errors.values() if way.fast else errors["press"])

    return through(interface, press, X, Y)


def sklearn_press(estimator: Any, X: Any, Y: Any, X_test: Any, Y_test: Any) -> np.ndarray:
    """Its models are nested, so one fit gives every count."""
    estimator.fit(X, Y)
    slopes = estimator.y_loadings_.T * (Y.std(axis=0, ddof=1) if estimator.scale else 1)
    steps = estimator.transform(X_test).T[:, :, None] * slopes[:, None]
    return squared_errors(Y_test, steps.cumsum(axis=0) + Y.mean(axis=0))


def sklearn_cross_validation(job: Job) -> Callable[..., np.ndarray]:
    """A function from X, Y and the fold labels to PRESS."""
    from sklearn.cross_decomposition import PLSRegression

    estimator = PLSRegression(job.shape.components, scale=job.scale)
    return lambda X, Y, labels: sum(
        sklearn_press(estimator, X[train], Y[train], X[test], Y[test])
        for train, test in splits(labels)
    )


def _sklearn(job: Job, X: np.ndarray, Y: np.ndarray) -> Call:
    return partial(sklearn_cross_validation(job), X, Y, job.labels)


def _process_improve(job: Job, X: np.ndarray, Y: np.ndarray) -> Call:
    from sklearn.model_selection import PredefinedSplit

    return process_improve_press(job.shape, 1, {"cv": PredefinedSplit(job.labels)}, X, Y)


def process_improve_press(shape: Shape, n_repeats: int, folds: dict, X: Any, Y: Any) -> Call:
    from process_improve.multivariate import PLS

    def press(X: Any, Y: Any) -> np.ndarray:
        result = PLS.select_n_components(X, Y, max_components=shape.components, **folds)
        return n_repeats * len(X) * result.rmsecv.drop(columns="total").to_numpy() ** 2

    return through("pandas", press, X, Y)
