"""The steps of PLS as pure functions. `jaxpls.fit` is built from them.

They check nothing, and take any leading axes. JAX arrays run jit-compiled, in JAX's current
precision. NumPy arrays run at once, and give NumPy arrays.
"""

from ._projection import deflate, loadings, rotation, scores
from ._scaling import center, column_scale, is_constant, standardize
from ._weights import normalize, singular_pair, svd_weights, weight_sign

__all__ = [
    "center",
    "column_scale",
    "deflate",
    "is_constant",
    "loadings",
    "normalize",
    "rotation",
    "scores",
    "singular_pair",
    "standardize",
    "svd_weights",
    "weight_sign",
]
