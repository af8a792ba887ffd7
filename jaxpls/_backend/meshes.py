"""Data that is spread over several devices. XLA's partitioner does the work."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import PyTree

from .arrays import is_traced, namespace


def sharding_of(array: Any) -> Any:
    """How `array` lies on a mesh, or None if there is no layout to respect."""
    if namespace(array) is np:
        return None
    sharding: Any = jax.typeof(array).sharding if is_traced(array) else array.sharding
    if not isinstance(sharding, NamedSharding) or sharding.mesh.manual_axes:
        return None
    return sharding if sharding.mesh.size > 1 or sharding.mesh.explicit_axes else None


def has_split_rows(array: Any) -> bool:
    """Under a trace an automatic mesh hides the layout, and rows count as split."""
    if (sharding := sharding_of(array)) is None:
        return False
    return any(sharding.spec) or (is_traced(array) and not sharding.mesh.explicit_axes)


def run_on_mesh(function: Callable[[tuple], PyTree], arrays: tuple, sharding: Any) -> PyTree:
    """Call `function(arrays)`, leaving the layout of its steps to XLA even on an explicit mesh."""
    if not sharding.mesh.explicit_axes:
        return function(arrays)
    n, row_axes = len(arrays[0]), (*sharding.spec, None)[0]

    def automatic(layouts: PyTree) -> Callable:
        return jax.sharding.auto_axes(function, out_sharding=layouts)

    def layout(result: Any) -> NamedSharding:
        has_every_row = result.shape[2:3] == (n,)  # Held-out results are folds x components x rows.
        spec = PartitionSpec(None, None, row_axes) if has_every_row else PartitionSpec()
        return NamedSharding(sharding.mesh, spec)

    results = jax.eval_shape(automatic(NamedSharding(sharding.mesh, PartitionSpec())), arrays)
    return automatic(jax.tree.map(layout, results))(arrays)


def spread_over(mesh_of: Any, items: PyTree) -> PyTree:
    """Deal the first axis of `items` out to the devices that each hold all of `mesh_of`."""
    mesh = jax.typeof(mesh_of).sharding.mesh
    layout = NamedSharding(mesh, PartitionSpec(mesh.axis_names))
    return jax.lax.with_sharding_constraint(items, layout)


def on_their_mesh(tree: PyTree) -> AbstractContextManager:
    """Under `vmap` over an explicitly sharded axis, new arrays need to know of its mesh."""
    tracers = (leaf for leaf in jax.tree.leaves(tree) if is_traced(leaf))
    meshes = (jax.typeof(tracer).sharding.mesh for tracer in tracers)
    mesh = next((mesh for mesh in meshes if mesh.explicit_axes), None)
    return nullcontext() if mesh is None else jax.sharding.use_abstract_mesh(mesh)
