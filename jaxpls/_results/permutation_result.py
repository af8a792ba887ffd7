"""The result of a permutation test."""

from __future__ import annotations

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Float

from .._backend.arrays import AnyArray, is_traced
from .display import Report, Reportable, formatted, labelled_frame
from .statistics import STATISTICS


class PermutationTest(Reportable, eqx.Module):
    """A statistic, and its values with Y shuffled. Singular values add a last axis."""

    observed: Float[AnyArray, "*a"]
    null: Float[AnyArray, "permutations *a"]
    p_value: Float[AnyArray, "*a"]
    """(1 + permutations that did at least as well) / (1 + permutations)."""
    statistic: str = eqx.field(static=True)
    observed_r2: Float[AnyArray, ""] | None = None
    """For Q2: the R2 of Y in a fit on all rows, with the targets pooled as they are in Q2."""
    null_r2: Float[AnyArray, " permutations"] | None = None
    """For Q2: that R2 with Y shuffled."""
    correlation: Float[AnyArray, " permutations"] | None = None
    """For Q2: the correlation of each shuffled Y with the true one."""

    __repr__ = Reportable.__repr__

    def to_frame(self, backend: str = "pandas") -> Any:
        """A pandas or polars data frame with a row for each order of Y. Row 0 is the true one."""
        values = np.concatenate([self.observed[None], self.null])
        if values.ndim == 1:
            columns = {self.statistic: values}
        else:
            columns = {f"component {a}": column for a, column in enumerate(values.T, 1)}
        if self.null_r2 is not None and self.correlation is not None:
            columns["r2"] = np.append(np.asarray(self.observed_r2), self.null_r2)
            columns["correlation"] = np.append(1.0, self.correlation)
        return labelled_frame("permutation", range(len(values)), columns, backend)

    def _report(self) -> Report:
        statistic = STATISTICS[self.statistic]
        heading = f"Permutation test of {statistic.title}"
        if is_traced(self) or self.null.ndim > (1 if statistic.needs_folds else 2):
            return Report(f"{heading}; {'traced' if is_traced(self) else 'a stack'}")
        null = np.asarray(self.null).reshape(len(self.null), -1)
        tail = 5 if statistic.needs_classes else 95
        columns = [
            ("observed", formatted(np.ravel(self.observed), "#.4g")),
            ("null median", formatted(np.median(null, axis=0), "#.4g")),
            (f"null {tail}%", formatted(np.percentile(null, tail, axis=0), "#.4g")),
            ("p", formatted(np.ravel(self.p_value), ".3g")),
        ]
        if not statistic.needs_folds:
            columns.insert(0, ("component", formatted(range(1, null.shape[1] + 1), "d")))
        return Report(f"{heading}: {len(null)} permutations", columns)
