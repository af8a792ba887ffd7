"""scikit-learn estimators. They need the extra `jaxpls[sklearn]`.

`PLSRegression`, `PLSCanonical`, `CCA` and `PLSSVD` stand in for those of
`sklearn.cross_decomposition`. `PLS` and `PLSDA` choose their own component count. `PLSSelector`
chooses variables.
"""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "sklearn":
        raise
    message = 'jaxpls.sklearn needs scikit-learn. Install it with: pip install "jaxpls[sklearn]"'
    raise ModuleNotFoundError(message, name="sklearn") from error

from ._drop_ins import CCA, PLSSVD, PLSCanonical, PLSRegression
from ._selection import PLSSelector
from ._self_tuning import PLS, PLSDA

__all__ = ["CCA", "PLS", "PLSDA", "PLSSVD", "PLSCanonical", "PLSRegression", "PLSSelector"]
