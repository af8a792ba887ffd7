"""SIMPLS."""

from __future__ import annotations

from typing import ClassVar

from jaxtyping import Float, PyTree

from .. import kernels
from .._backend.arrays import AnyArray, matmul, namespace
from .._backend.loops import Index, rows_before, with_row
from .._routes.training_set import Remainder, TrainingSet, leading_pair
from .method import Direction, State
from .regression import Regression


class SIMPLS(Regression):
    """De Jong's method, MATLAB's `plsregress`: weights apply to X itself, not to deflated X.

    With one target it predicts as `Regression` does.
    """

    skips_missing: ClassVar[bool] = False
    runs_on_numpy: ClassVar[bool] = True
    is_rotation_invariant: ClassVar[bool] = True

    def start(self, training: TrainingSet, remainder: Remainder, capacity: int) -> PyTree:
        """An orthonormal basis of the X loadings so far."""
        *leading, _, p = remainder.cross.shape
        return namespace(remainder.cross).zeros((*leading, capacity, p), remainder.cross.dtype)

    def choose(self, training: TrainingSet, state: State, index: Index) -> tuple[Direction, PyTree]:
        # At index 0 this reads the last row, which is still zero.
        newest = state.x.loadings[..., index - 1, :][..., None, :]
        newest = _project_out(newest, rows_before(state.memory, index))[..., 0, :]
        basis = with_row(state.memory, index, kernels.normalize(newest))
        # Weights orthogonal to the earlier loadings give scores orthogonal to the earlier scores.
        cross = _project_out(state.remainder.cross, rows_before(basis, index + 1))
        return Direction(*leading_pair(cross)), basis


def _project_out(
    vectors: Float[AnyArray, "... k p"], basis: Float[AnyArray, "... a p"]
) -> Float[AnyArray, "... k p"]:
    for _ in range(2):  # The second pass removes the rounding error of the first.
        vectors = vectors - matmul(matmul(vectors, basis.mT), basis)
    return vectors
