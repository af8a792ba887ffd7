"""Permutation tests, the bootstrap and default selection, beside loops over a peer."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import numpy as np

from ..cases import IKPLS, IKPLS_JAX, SKLEARN, Call, Case, Contender, Work
from ..data import Shape, fold_labels, splits
from . import cv, fit, peers
from .interfaces import ESTIMATOR, NUMPY, labelled, preload, through

LOOPED = 100
"""A peer's loop is timed on so many resamples, and scaled up."""
N_FOLDS, N_REPEATS = 5, 10


def permutation_case(
    shape: Shape, count: int, interface: str = NUMPY, looped: int = LOOPED
) -> Case:
    """The answer is the Q2 of each permutation."""
    job, looped = cv.Job(shape, N_FOLDS), min(count, looped)
    loops = [
        Contender(
            IKPLS,
            f"{way}{peers.jobs(n_jobs)}",
            partial(_permutation_loop, job, way, looped, n_jobs),
            peers.guess_jobs(count * way.guess(job), n_jobs),
            n_jobs * way.elements(job),
            looped / count,
        )
        for way in cv.IKPLS_WAYS
        for n_jobs in peers.JOB_COUNTS
    ]
    ours = Contender("jaxpls", "", partial(_permutation_test, shape, count, interface))
    label = labelled(f"{count} permutations of {job}", interface)
    n_fits, (n, p, q, a) = count * N_FOLDS, shape[:4]
    # On the principal axes of a fold, a component needs no product with X.
    on_axes = Work(min(n, p) * (N_FOLDS * n * p + n_fits * (n * q + a * (a + q))), n * p)
    return Case(label, shape, ours, loops, [on_axes, *fit.least_work(shape, n_fits)])


def permutation_jax_peers(shape: Shape, count: int, interface: str) -> list[Contender]:
    """ikpls's JAX fit under `vmap`: a loop over its CV would compile for each permutation."""
    return [
        Contender(
            IKPLS_JAX,
            f"algorithm {algorithm} under vmap",
            partial(_mapped_permutations, shape, algorithm, count, interface),
        )
        for algorithm in (1, 2)
    ]


def bootstrap_case(
    shape: Shape, count: int, interface: str = NUMPY, looped: int = 5 * LOOPED
) -> Case:
    """The libraries draw different rows, so the answer is the estimate from all rows."""
    looped = min(count, looped)
    loops = [
        Contender(
            IKPLS,
            f"algorithm {algorithm}{peers.jobs(n_jobs)}",
            partial(_bootstrap_loop, shape, algorithm, looped, n_jobs),
            peers.guess_jobs(count * peers.guess_ikpls_fit(shape, algorithm), n_jobs),
            share=looped / count,
        )
        for algorithm in (1, 2)
        for n_jobs in peers.JOB_COUNTS
    ]
    ours = Contender("jaxpls", "", partial(_bootstrap, shape, count, interface))
    label = labelled(f"{count} bootstrap draws of {shape}", interface)
    return Case(label, shape, ours, loops, fit.least_work(shape, count))


def selection_case(shape: Shape, interface: str = NUMPY) -> Case:
    """Ten repeats of five folds. The answer is PRESS. ikpls is spared the final fit."""
    job = cv.Job(shape, N_FOLDS)
    loops = [
        Contender(
            IKPLS,
            f"{way}{peers.jobs(n_jobs)}",
            partial(_selection_loop, job, way, n_jobs),
            peers.guess_jobs(N_REPEATS * way.guess(job), n_jobs),
            n_jobs * way.elements(job),
        )
        for way in cv.IKPLS_WAYS
        for n_jobs in peers.JOB_COUNTS
    ]
    n_fits = N_FOLDS * N_REPEATS
    guess = n_fits * (2 * peers.guess_nipals_fit(shape) + 0.02)
    loops.append(Contender("process-improve", "", partial(_process_improve, shape), guess))
    ours = Contender("jaxpls", "", partial(_select, shape, interface))
    return Case(
        labelled(f"selection on {shape}", interface),
        shape,
        ours,
        loops,
        fit.least_work(shape, n_fits),
    )


def sklearn_permutations(shape: Shape, count: int, looped: int) -> Contender:
    prepare = partial(_sklearn_permutations, cv.Job(shape, N_FOLDS), looped)
    guess = count * N_FOLDS * peers.guess_nipals_fit(shape)
    return Contender(SKLEARN, "", prepare, guess, share=looped / count)


def sklearn_bootstrap(shape: Shape, count: int, looped: int) -> Contender:
    prepare = partial(_sklearn_bootstrap, shape, looped)
    guess = count * peers.guess_nipals_fit(shape)
    return Contender(SKLEARN, "", prepare, guess, share=looped / count)


def sklearn_selection(shape: Shape) -> Contender:
    guess = N_FOLDS * N_REPEATS * peers.guess_nipals_fit(shape)
    return Contender(SKLEARN, "", partial(_sklearn_selection, shape), guess)


def _draws(n: int, count: int) -> np.ndarray:
    """The first is every row once."""
    draws = np.random.default_rng(0).integers(n, size=(count, n))
    draws[0] = np.arange(n)
    return draws


def _orders(n: int, count: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.array([rng.permutation(n) for _ in range(count)])


def _permutation_test(shape: Shape, count: int, interface: str, X: Any, Y: Any) -> Call:
    import jaxpls

    orders = _orders(shape.n, count)  # The peers find no R2 either.
    test = partial(jaxpls.permutation_test, cv=N_FOLDS, permutations=orders, with_r2=False)
    return through(interface, lambda X, Y: test(X, Y, shape.components).null, X, Y)


def _bootstrap(shape: Shape, count: int, interface: str, X: np.ndarray, Y: np.ndarray) -> Call:
    import jaxpls

    def estimate(X: Any, Y: Any) -> Any:
        result = jaxpls.bootstrap(X, Y, shape.components, count)
        return result.coef.estimate + 0 * result.coef.lower  # Or jit would skip the draws.

    return through(interface, estimate, X, Y)


def _select(shape: Shape, interface: str, X: np.ndarray, Y: np.ndarray) -> Call:
    library = preload(interface)

    def press(X: Any, Y: Any) -> Any:
        if interface == ESTIMATOR:
            choice = library.PLS(max_components=shape.components).fit(X, Y).selection_
        else:
            choice = library.select_n_components(X, Y, shape.components)
        return choice.cv.press[1:] + 0 * choice.model.coef.sum()  # Or jit would skip the model.

    return through(interface, press, X, Y)


def _loop(step: Callable[[np.ndarray], Any], items: np.ndarray, n_jobs: int) -> Call:
    """Each job takes one run of the items, so that the data is sent to it only once."""
    from joblib import Parallel, delayed

    peers.start_jobs(n_jobs)
    runs = [run for run in np.array_split(items, n_jobs) if len(run)]
    return lambda: np.concatenate(Parallel(n_jobs)(delayed(_quietly)(step, run) for run in runs))


def _quietly(step: Callable[[np.ndarray], Any], items: np.ndarray) -> list:
    with redirect_stdout(io.StringIO()):
        return [step(item) for item in items]


def _permutation_loop(job: cv.Job, way: cv.Ikpls, count: int, n_jobs: int, X: Any, Y: Any) -> Call:
    labels, tss = job.labels, len(Y) * Y.var(axis=0)

    def q2(order: np.ndarray) -> float:
        return np.mean(1 - way.press(job, 1, X, Y[order], labels)[-1] / tss)

    return _loop(q2, _orders(len(X), count), n_jobs)


def _mapped_permutations(
    shape: Shape, algorithm: int, count: int, interface: str, X: Any, Y: Any
) -> Call:
    import jax

    model = peers.ikpls_model("jax", algorithm, X.dtype)
    pairs = splits(fold_labels(shape.n, N_FOLDS)[0])
    trains, tests = (np.array(side) for side in zip(*pairs, strict=True))
    orders = _orders(shape.n, count)

    def q2(X: Any, Y: Any) -> Any:
        def press(train: Any, test: Any) -> Any:
            fitted = model.stateless_fit(X[train], Y[train], shape.components)
            coefs, *_, x_mean, y_mean, x_sd, y_sd = fitted
            return (((X[test] - x_mean) / x_sd @ coefs[-1] * y_sd + y_mean - Y[test]) ** 2).sum(0)

        return (1 - jax.vmap(press)(trains, tests).sum(0) / (len(Y) * Y.var(axis=0))).mean()

    return through(interface, jax.jit(lambda X, Y: jax.vmap(q2, (None, 0))(X, Y[orders])), X, Y)


def _bootstrap_loop(shape: Shape, algorithm: int, count: int, n_jobs: int, X: Any, Y: Any) -> Call:
    model = peers.ikpls_model("numpy", algorithm, X.dtype, copy=False)

    def coef(rows: np.ndarray) -> np.ndarray:
        model.fit(X[rows], Y[rows], shape.components)
        return peers.ikpls_coef(model)

    refit = _loop(coef, _draws(len(X), count), n_jobs)
    return lambda: refit()[0]


def _selection_loop(job: cv.Job, way: cv.Ikpls, n_jobs: int, X: Any, Y: Any) -> Call:
    repeats = fold_labels(len(X), N_FOLDS, N_REPEATS)
    press = _loop(partial(way.press, job, 1, X, Y), repeats, n_jobs)
    return lambda: press().sum(axis=0)


def _sklearn_permutations(job: cv.Job, count: int, X: Any, Y: Any) -> Call:
    press, labels = cv.sklearn_cross_validation(job), job.labels
    orders, tss = _orders(len(X), count), len(Y) * Y.var(axis=0)
    return lambda: [np.mean(1 - press(X, Y[order], labels)[-1] / tss) for order in orders]


def _sklearn_bootstrap(shape: Shape, count: int, X: Any, Y: Any) -> Call:
    from sklearn.cross_decomposition import PLSRegression

    estimator, draws = PLSRegression(shape.components), _draws(len(X), count)
    return lambda: np.array([estimator.fit(X[rows], Y[rows]).coef_.T for rows in draws])[0]


def _sklearn_selection(shape: Shape, X: Any, Y: Any) -> Call:
    press = cv.sklearn_cross_validation(cv.Job(shape, N_FOLDS))
    repeats = fold_labels(len(X), N_FOLDS, N_REPEATS)
    return lambda: sum(press(X, Y, labels) for labels in repeats)


def _process_improve(shape: Shape, X: np.ndarray, Y: np.ndarray) -> Call:
    arguments = {"cv": N_FOLDS, "n_repeats": N_REPEATS, "random_state": 0}
    return cv.process_improve_press(shape, N_REPEATS, arguments, X, Y)
