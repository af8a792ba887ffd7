"""What a method of your own is written with. See "Writing a method" in the manual."""

from ._backend.arrays import matmul, matvec, namespace, vecdot, vecmat
from ._backend.fixed_point import fixed_point
from ._pls.method import Direction, Method, Side, State
from ._routes.training_set import Factor, Remainder, TrainingSet

__all__ = [
    "Direction",
    "Factor",
    "Method",
    "Remainder",
    "Side",
    "State",
    "TrainingSet",
    "fixed_point",
    "matmul",
    "matvec",
    "namespace",
    "vecdot",
    "vecmat",
]
