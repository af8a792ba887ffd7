"""Many small arrays as a few, since each trip to or from a device costs microseconds."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from ..kernels._arithmetic import AnyArray

_LARGEST_PACKED = 2**12


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    buffers: list[AnyArray]
    """The small arrays of each type, end to end."""
    loose: list[Any]
    structure: Any = field(metadata={"static": True})
    kinds: tuple = field(metadata={"static": True})
    """The type and shape of each leaf, or None if it is loose."""


def pack(tree: PyTree, xp: Any) -> Packed:
    """Pack the small leaves that are arrays of `xp`, NumPy or `jax.numpy`."""
    leaves, structure = jax.tree.flatten(tree)
    array_types = (np.ndarray, np.generic) if xp is np else jax.Array
    groups, loose, kinds = {}, [], []
    for leaf in leaves:
        if isinstance(leaf, array_types) and leaf.size <= _LARGEST_PACKED:
            groups.setdefault(leaf.dtype, []).append(leaf)
            kinds.append((leaf.dtype, leaf.shape))
        else:
            loose.append(leaf)
            kinds.append(None)
    buffers = [xp.concatenate(group, axis=None) for group in groups.values()]
    return Packed(buffers, loose, structure, tuple(kinds))


def unpack(packed: Packed, receive: Any = lambda array: array) -> PyTree:
    buffers, loose = list(map(receive, packed.buffers)), map(receive, packed.loose)
    return packed.structure.unflatten(
        [
            buffers[place[0]][place[1]].reshape(place[2]) if place else next(loose)
            for place in _places(packed.kinds)
        ]
    )


@lru_cache(maxsize=256)
def _places(kinds: tuple) -> list[tuple[int, slice, tuple] | None]:
    """Each leaf's buffer, its span there and its shape."""
    ends, places = {}, []
    for kind in kinds:
        if kind is None:
            places.append(None)
            continue
        dtype, shape = kind
        start = ends.get(dtype, 0)
        ends[dtype] = start + int(np.prod(shape))
        places.append((list(ends).index(dtype), slice(start, ends[dtype]), shape))
    return places
