"""Steps for data that is seen once: each batch is pretreated as it passes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs.batches import Batch, read_batches
from .._inputs.blocks import Blocks, read_x
from .._inputs.options import Options
from .._inputs.pretreatment import Pretreated, as_steps, read_steps, run_steps
from .._inputs.tables import Table
from .._results.model import PLSModel


class StreamSteps:
    """The first batch binds the steps to its columns."""

    def __init__(self, options: Options) -> None:
        self.given, self.steps = options, listed_steps(options)
        self.first: Pretreated | None = None
        self.blocks: Blocks | None = None
        if learners := [step for step in self.steps if step.learns]:
            raise ValueError(
                f"{learners[0]} learns from all the training rows, which one pass cannot wait for. "
                "Use SNV, Normalize or another step that learns nothing, or jaxpls.fit."
            )

    def applied_to(self, batches: Iterable[Any]) -> Iterable[Any]:
        return self._pretreated(read_batches(batches)) if self.steps else batches

    @property
    def options(self) -> Any:
        """For the moments of the pretreated batches."""
        options = {**self.given, "steps": None}
        if self.blocks is not None:
            options["blocks"] = dict(zip(self.blocks.names, self.blocks.features, strict=True))
        return options

    def put_into(self, model: PLSModel) -> PLSModel:
        if self.first is None:
            return model
        names = model.names._replace(x=self.first.raw.columns)
        return replace(model, chain=self.first.chain, blocks=self.blocks, names=names)

    def _pretreated(self, batches: Iterator[Batch]) -> Iterator[tuple]:
        for x, y, weight, layout in batches:
            x = x._replace(values=np.asarray(x.values, layout.input_type))
            if not len(weight):
                continue
            if self.first is None:
                blocks, ones = read_x(x, self.given.get("blocks"))[1], np.ones(len(weight))
                self.first, self.blocks = read_steps(self.given.get("steps"), x, blocks, ones)
            assert self.first is not None
            x = Table(x.name, run_steps(self.first.chain.steps, x), self.first.table.columns)
            yield x, y._replace(values=y.values[:, 0]) if layout.y_is_vector else y, weight


def listed_steps(options: Options) -> list[Any]:
    steps = options.get("steps")
    lists = steps.values() if isinstance(steps, Mapping) else [steps]
    return [step for each in lists for step in as_steps(each)]
