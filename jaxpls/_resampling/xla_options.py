"""XLA's settings for programs that run on a CPU. They halve the time to compile."""

from typing import Any

import jax
import numpy as np


def cpu_options(dtype: np.dtype, is_brief: bool) -> dict[str, Any]:
    """`is_brief` is for a program so short that only its compile time matters."""
    if jax.__version_info__ >= (0, 13):  # XLA drops options, and refuses those it does not know.
        return {}
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
    if jax.__version_info__ < (0, 11):
        options["xla_cpu_use_fusion_emitters"] = False
    if dtype == np.float64:  # One kernel for a short sum, not three. Float32 needs their digits.
        options["xla_disable_hlo_passes"] = "tree_reduction_rewriter"
    if is_brief:
        options |= {"xla_backend_optimization_level": 1, "xla_llvm_disable_expensive_passes": True}
    return options
