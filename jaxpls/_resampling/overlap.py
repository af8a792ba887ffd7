"""Run several batches at once, since XLA uses one core for most of a batch's steps."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import wait
from typing import Any

import jax
from jaxtyping import PyTree

from .._operators.threads import N_CORES, submit

# Each holds a batch in memory, and the matrix products spread over the other cores anyway.
N_AT_ONCE = min(N_CORES, 4)


def overlapped(function: Callable[[Any], PyTree], items: Sequence) -> Generator[PyTree, None, None]:
    """`map(function, items)`, with a few results under way ahead of time.

    JAX runs the programs of one thread one after another, even when it returns early.
    """
    x64, device = jax.enable_x64.value, jax.default_device.value

    def run(item: Any) -> PyTree:
        with jax.enable_x64(x64), jax.default_device(device):  # Both are set for each thread.
            return jax.block_until_ready(function(item))

    under_way = deque(submit(run, item) for item in items[:N_AT_ONCE])
    try:
        for item in items[N_AT_ONCE:]:
            under_way.append(submit(run, item))
            yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
    finally:
        wait(under_way)
