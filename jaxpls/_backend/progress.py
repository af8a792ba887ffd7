"""A progress bar for loops that turn out to be long, where someone is there to watch."""

import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

QUIET_SECONDS = 2.0
_inside_loop = ContextVar("inside_loop", default=False)


def with_progress(results: Iterable[Result], length: int) -> Iterator[Result]:
    """Pass on `results` as they are made. Of nested loops, the outermost shows the bar."""
    if length < 2 or _inside_loop.get() or not _is_watched():
        yield from results
        return
    bar, start = None, time.monotonic()
    with ExitStack() as cleanup:
        _inside_loop.set(True)
        cleanup.callback(_inside_loop.set, False)
        for done, result in enumerate(results, 1):
            yield result
            if bar is not None:
                bar.update()
            elif done < length and time.monotonic() - start > QUIET_SECONDS:
                bar = cleanup.enter_context(_open_bar(done, length))


def map_with_progress(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return list(with_progress(map(function, items), len(items)))


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or getattr(sys.stderr, "isatty", bool)()


def _open_bar(done: int, total: int) -> Any:
    # Imported late, as most calls never need it. Without ipywidgets it warns and draws text.
    with warnings.catch_warnings(action="ignore"):
        from tqdm.auto import tqdm
    return tqdm(desc="jaxpls", initial=done, total=total, unit="batch", leave=False)
