"""A fit from batches of rows, beside peers that hold them all. The answer is the coefficients."""

from functools import partial
from typing import Any

import numpy as np

from ..cases import Call, Case, Contender
from ..data import Shape
from . import fit
from .interfaces import NUMPY, labelled, through


def case(shape: Shape, interface: str = NUMPY) -> Case:
    ours = Contender("jaxpls", "", partial(_jaxpls, shape.components, interface))
    return fit.case(shape)._replace(label=labelled(f"batches {shape}", interface), ours=ours)


def _jaxpls(count: int, interface: str, X: np.ndarray, Y: np.ndarray) -> Call:
    import jaxpls

    def coef(X: Any, Y: Any) -> Any:
        return jaxpls.fit_batches(jaxpls.row_batches(X, Y), count).coef

    return through(interface, coef, X, Y)
