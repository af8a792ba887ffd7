"""Many small models under `vmap`. The answer is their coefficients."""

from functools import partial
from typing import Any

import numpy as np

from ..cases import IKPLS_JAX, Call, Case, Contender
from ..data import Shape
from . import fit, peers
from .interfaces import NUMPY, labelled, through


def case(shape: Shape, n_models: int, interface: str = NUMPY) -> Case:
    arguments = shape.components, n_models, interface
    all_rows = shape._replace(n=shape.n * n_models)
    return Case(
        labelled(f"{n_models} fits of {shape}", interface),
        all_rows,
        Contender("jaxpls", "", partial(_jaxpls, *arguments)),
        [Contender(IKPLS_JAX, f"algorithm {k}", partial(_ikpls, k, *arguments)) for k in (1, 2)],
        fit.least_work(all_rows),
    )


def _mapped(fit_one: Any, n_models: int, interface: str, X: np.ndarray, Y: np.ndarray) -> Call:
    import jax

    jax.config.update("jax_enable_x64", True)
    stacks = (block.reshape(n_models, -1, block.shape[1]) for block in (X, Y))
    return through(interface, jax.jit(jax.vmap(fit_one)), *stacks)


def _jaxpls(count: int, *arguments: Any) -> Call:
    import jaxpls

    return _mapped(lambda X, Y: jaxpls.fit(X, Y, count).coef, *arguments)


def _ikpls(algorithm: int, count: int, *arguments: Any) -> Call:
    model = peers.ikpls_model("jax", algorithm, np.dtype(float))

    def coef(X: Any, Y: Any) -> Any:
        coefs, *_, x_sd, y_sd = model.stateless_fit(X, Y, count)
        return coefs[-1] * y_sd.reshape(1, -1) / x_sd.reshape(-1, 1)

    return _mapped(coef, *arguments)
