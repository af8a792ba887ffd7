"""Orthogonal PLS."""

from jaxtyping import Bool, Float

from .._backend.arrays import AnyArray, matmul, matvec, namespace, safe_divide, safe_sqrt
from .method import Side, scores_of_weights
from .regression import Regression


class OPLS(Regression):
    """Trygg and Wold's O-PLS for one target: component 1 predicts, the others are orthogonal to y.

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
        loadings = matmul(y.loadings, _rotate(x)[0])
        # Orthogonal components have no Y scores. Their Y loadings would give rounding noise.
        xp = namespace(loadings)
        is_predictive = xp.broadcast_to(xp.arange(loadings.shape[-1]) == 0, loadings.shape)
        predictive = y._replace(loadings=xp.where(is_predictive, loadings, 0))
        return super().present_y(predictive, x)._replace(loadings=loadings)


def loading_vip(
    loadings: Float[AnyArray, "... p a"],
    r2x: Float[AnyArray, "... a"],
    r2y: Float[AnyArray, "... a"],
    in_use: Bool[AnyArray, "... p"],
    components: slice,
) -> Float[AnyArray, "... p"]:
    """VIP4 of Galindo-Prieto, Eriksson and Trygg (2014), with a mean square of 1 as in ropls.

    Each component's unit loadings count by its share of the explained X plus that of Y.
    """

    def shares(values: AnyArray, axis: int = -1) -> AnyArray:
        return safe_divide(values, values.sum(axis=axis, keepdims=True))

    importance = shares((shares(r2x) + shares(r2y))[..., components])
    squares = matvec(shares(loadings[..., components] ** 2, axis=-2), importance)
    return safe_sqrt(squares * in_use.sum(axis=-1, keepdims=True, dtype=squares.dtype))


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
