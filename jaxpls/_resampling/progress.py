"""A progress bar for loops that turn out to be long, where someone is there to watch."""

import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

QUIET_SECONDS = 2.0
_inside_loop = ContextVar("inside_loop", default=False)


def map_with_progress(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `function` to each item. Of nested loops, the outermost shows the bar."""
    if len(items) < 2 or _inside_loop.get() or not _is_watched():
        return [function(item) for item in items]
    results, bar, start = [], None, time.monotonic()
    with ExitStack() as cleanup:
        cleanup.callback(_inside_loop.reset, _inside_loop.set(True))
        for item in items:
            if bar is None and time.monotonic() - start > QUIET_SECONDS:
                bar = cleanup.enter_context(_open_bar(len(results), len(items)))
            results.append(function(item))
            if bar is not None:
                bar.update()
    return results


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or getattr(sys.stderr, "isatty", bool)()


def _open_bar(done: int, total: int) -> Any:
    # Imported late, as most calls never need it. Without ipywidgets it warns and draws text.
    with warnings.catch_warnings(action="ignore"):
        from tqdm.auto import tqdm
    return tqdm(desc="jaxpls", initial=done, total=total, unit="batch", leave=False)
