"""Results as text, as HTML and as data frames."""

import html
import importlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import jax
import narwhals.stable.v2 as nw
import numpy as np

from .._backend.arrays import is_concrete_jax


def labels(names: tuple[str, ...] | None, prefix: str, count: int) -> list[str]:
    return list(names) if names else [f"{prefix}{number}" for number in range(count)]


class Report(NamedTuple):
    """A heading, a table given by its columns, and notes."""

    heading: str
    columns: Sequence[tuple[str, Sequence[str]]] = ()
    notes: Sequence[str] = ()

    @property
    def _rows(self) -> list[tuple[str, ...]]:
        return list(zip(*([title, *cells] for title, cells in self.columns), strict=True))

    def text(self) -> str:
        widths = [max(map(len, [title, *cells])) for title, cells in self.columns]
        lines = ["  ".join(map(str.rjust, row, widths)).rstrip() for row in self._rows]
        return "\n".join([self.heading, *lines, *self.notes])

    def html(self) -> str:
        def tag(name: str, text: str) -> str:
            return f"<{name}>{html.escape(text)}</{name}>"

        rows = "".join(
            "<tr>" + "".join(tag("td" if number else "th", cell) for cell in row) + "</tr>"
            for number, row in enumerate(self._rows)
        )
        notes = "".join(tag("p", note) for note in self.notes)
        # The classes stop notebooks from typesetting a name with dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{tag("p", self.heading)}'
            f"<table>{rows}</table>{notes}</div>"
        )


class Reportable:
    """Prints as its `_report()`, in a terminal and in a notebook."""

    def _report(self) -> Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._on_host()._report().text()

    def _repr_html_(self) -> str:
        return self._on_host()._report().html()

    def _on_host(self) -> Self:
        """Inside a caller's `jit`, even concrete JAX arrays would give traced numbers."""
        return jax.tree.map(
            lambda leaf: (
                np.asarray(leaf) if is_concrete_jax(leaf) and leaf.is_fully_addressable else leaf
            ),
            self,
        )


def formatted(values: Any, spec: str) -> list[str]:
    return [format(value, spec) for value in np.asarray(values).tolist()]


def labelled_frame(
    row_title: str, row_labels: Sequence[Any], columns: Mapping[str, Any], backend: str
) -> Any:
    """A data frame whose row labels are pandas's index, or else the first column."""
    if backend not in ("pandas", "polars"):
        raise ValueError(f'backend must be "pandas" or "polars", not {backend!r}.')
    while row_title in columns:
        row_title += "_"
    data = {row_title: list(row_labels)} | {name: np.array(c) for name, c in columns.items()}
    frame = nw.from_dict(data, backend=importlib.import_module(backend))
    return nw.maybe_set_index(frame, row_title).to_native()
