"""PLS regression."""

from .._backend.arrays import namespace
from .method import Method, Side


class Regression(Method):
    """PLS1 and PLS2: Y is regressed on the X scores, and both blocks are deflated by those.

    Wold, Sjöström and Eriksson (2001), Chemom. Intell. Lab. Syst. 58, 109-130.
    """

    def present_y(self, y: Side, x: Side) -> Side:
        # As in NIPALS, the Y weights are not normalised, which makes them the Y loadings.
        if y.rotations is None:
            return y._replace(weights=y.loadings)
        rotations = namespace(y.loadings).linalg.pinv(y.loadings).mT
        return y._replace(weights=y.loadings, rotations=rotations)
