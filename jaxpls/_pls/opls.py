"""Orthogonal PLS."""

from jaxtyping import Float

from .._backend.arrays import AnyArray, matmul, namespace, safe_divide
from .method import Side, scores_of_weights
from .regression import Regression


class OPLS(Regression):
    """Trygg and Wold's O-PLS for one target: component 0 predicts, the others are orthogonal to y.

    It is `Regression` with its scores rotated, so the two predict alike at every count.
    """

    def objection(self, n: int, p: int, q: int, n_components: int) -> str | None:
        if q > 1:
            return f"OPLS takes one target, not {q}. Fit each on its own, or use Regression()."
        return None

    def present_x(self, x: Side) -> Side:
        for_loadings, for_rotations, score_sd = _rotate(x)
        loadings, rotations = matmul(x.loadings, for_loadings), matmul(x.rotations, for_rotations)
        return Side(x.weights, loadings, rotations, score_sd)

    def present_y(self, y: Side, x: Side) -> Side:
        return super().present_y(y._replace(loadings=matmul(y.loadings, _rotate(x)[0])), x)


def _rotate(x: Side) -> tuple[Float[AnyArray, "*stack a a"], ...]:
    """The matrices that take PLS loadings and rotations to O-PLS ones, and the new score sds.

    O-PLS has the weights of PLS, but deflates by the first one last. That is a QR decomposition
    of their scores with the first column moved to the end.
    """
    xp = namespace(x.score_sd)
    supported = x.score_sd > 0
    sd = xp.where(supported, x.score_sd, 1)[..., None]
    basis, triangle = xp.linalg.qr(xp.roll(scores_of_weights(x) * sd, -1, axis=-1))
    basis, length = xp.roll(basis, 1, axis=-1), xp.roll(xp.linalg.diagonal(triangle), 1, axis=-1)
    for_loadings = safe_divide(basis * sd, length[..., None, :])
    return for_loadings, basis / sd * length[..., None, :], xp.where(supported, xp.abs(length), 0)
