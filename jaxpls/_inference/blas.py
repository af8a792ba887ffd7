"""Control of the BLAS threads that JAX's CPU decompositions use."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any


def one_blas_thread() -> AbstractContextManager:
    """For small decompositions, where LAPACK's threads only spin on the cores that XLA needs."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # JAX calls this copy of LAPACK, which must be loaded first.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
