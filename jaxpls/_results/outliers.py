"""What `find_outliers` found."""

from __future__ import annotations

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Bool, Float

from .._backend.arrays import AnyArray
from .display import Report, Reportable, labels
from .flagged_rows import flagged_report, row_frame


class Outliers(Reportable, eqx.Module):
    """Each training row against models that were fitted without it and without the outliers.

    A row that has no weight, or that `cv` never holds out, has NaN and no flag.
    """

    t2: Float[AnyArray, " n"]
    spe: Float[AnyArray, " n"]
    y_residual: Float[AnyArray, "n *q"]
    """Observed less predicted, in standard errors of an ordinary row with this leverage."""
    t2_flagged: Bool[AnyArray, " n"]
    spe_flagged: Bool[AnyArray, " n"]
    y_flagged: Bool[AnyArray, "n *q"]
    t2_limit: Float[AnyArray, ""]
    spe_limit: Float[AnyArray, ""]
    y_limit: Float[AnyArray, "*q"]
    """For the size of `y_residual`. Infinite for a target in which most values are the same."""
    index: Any
    """The rows' pandas index, if they had one."""
    y_names: tuple[str, ...] | None = eqx.field(static=True)

    __repr__ = Reportable.__repr__

    @property
    def flagged(self) -> Bool[AnyArray, " n"]:
        """Whether the row is over any limit."""
        in_y = self.y_flagged.reshape(len(self.t2), -1).any(axis=1)
        return self.t2_flagged | self.spe_flagged | in_y

    def to_frame(self, backend: str = "pandas") -> Any:
        """The statistics and flags of each row as a pandas or polars data frame."""
        columns = {
            "t2": self.t2,
            "spe": self.spe,
            **self._for_each_target("y_residual", self.y_residual),
            "t2_flagged": self.t2_flagged,
            "spe_flagged": self.spe_flagged,
            **self._for_each_target("y_flagged", self.y_flagged),
            "flagged": self.flagged,
        }
        return row_frame(self.index, columns, backend)

    def _for_each_target(self, title: str, values: AnyArray) -> dict[str, np.ndarray]:
        if self.y_residual.ndim == 1:
            return {title: np.asarray(values)}
        names = labels(self.y_names, "y", self.y_residual.shape[1])
        return {f"{title} {name}": np.asarray(values)[..., k] for k, name in enumerate(names)}

    def _report(self) -> Report:
        def by_name(t2: AnyArray, spe: AnyArray, y: AnyArray) -> dict[str, Any]:
            return {"T2": t2, "SPE": spe, **self._for_each_target("residual", y)}

        return flagged_report(
            "Outliers",
            self.index,
            by_name(self.t2, self.spe, self.y_residual),
            by_name(self.t2_flagged, self.spe_flagged, self.y_flagged),
            by_name(self.t2_limit, self.spe_limit, self.y_limit),
        )
