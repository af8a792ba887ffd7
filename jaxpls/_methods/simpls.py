"""SIMPLS."""

from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree

from .. import kernels
from .._operators.training_set import Remainder, TrainingSet, working_pair
from ..kernels._arithmetic import matmul
from .method import Direction, State, direction_for
from .regression import Regression


class SIMPLS(Regression):
    """De Jong's method, MATLAB's `plsregress`: weights apply to X itself, not to deflated X.

    With one target it predicts as `Regression` does.
    """

    skips_missing: ClassVar[bool] = False
    reads_loadings: ClassVar[bool] = True

    def start(self, training: TrainingSet, remainder: Remainder, capacity: int) -> PyTree:
        """An orthonormal basis of the X loadings so far."""
        return jnp.zeros((capacity, remainder.cross.shape[1]), remainder.cross.dtype)

    def choose(
        self, training: TrainingSet, state: State, index: Int[Array, ""]
    ) -> tuple[Direction, PyTree]:
        # At index 0 this reads the last row, which is still zero.
        newest = kernels.normalize(_project_out(state.x.loadings[index - 1], state.memory))
        basis = state.memory.at[index].set(newest)
        # Weights orthogonal to the earlier loadings give scores orthogonal to the earlier scores.
        cross = _project_out(state.remainder.cross, basis)
        return direction_for(cross, *working_pair(cross)), basis


def _project_out(vectors: Float[Array, "*k p"], basis: Float[Array, "a p"]) -> Float[Array, "*k p"]:
    for _ in range(2):  # The second pass removes the rounding error of the first.
        vectors = vectors - matmul(matmul(basis, vectors.T).T, basis)
    return vectors
