"""The public model: the fitted state, with methods that take any kind of array."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np

from .._model import rows as algebra
from .._model.fitted import Estimates, FittedModel
from ..kernels._arithmetic import AnyArray, matmul
from .checks import is_traced, read_count, require_memory
from .display import Names, Report, Reportable, formatted, labelled_frame, labels
from .new_rows import apply_to_rows

_FRAME_AXES = {
    "coef": "xy",
    "vip": "x",
    "r2x_per_column": "cx",
    "r2y_per_column": "cy",
    **{f"{b}_{part}": f"{b}a" for b in "xy" for part in ("weights", "loadings", "rotations")},
}


class PLSModel(Reportable, FittedModel):
    """A fitted PLS model: an immutable pytree that holds nothing whose size grows with n.

    Methods take rows in original units and return the kind of array they were given. The columns
    of a data frame are matched by name.
    """

    names: Names = eqx.field(static=True)

    __repr__ = Reportable.__repr__

    @property
    def x_names(self) -> list[str]:
        """The names of X's columns: those of the data frame, or x0, x1, ..."""
        return labels(self.names.x, "x", self.x_mean.shape[-1])

    @property
    def y_names(self) -> list[str]:
        """The names of Y's columns: those of the data frame, or y0, y1, ..."""
        return labels(self.names.y, "y", self.y_mean.shape[-1])

    def predict(self, X: Any, n_components: Any = None) -> Any:
        """Predict Y (n x q) from the first `n_components`, which may be traced. 0 is the mean."""
        return self._on_x(algebra.predict, X, n_components, ends_in_targets=True)

    def predict_path(self, X: Any) -> Any:
        """Predictions from 0, 1, 2, ... components: (A + 1) x n x q."""

        def path(model: Estimates, rows: AnyArray) -> AnyArray:
            size = (self.n_components + 1) * len(rows) * model.y.mean.size * rows.dtype.itemsize
            require_memory(2 * size, "The predictions", "Pass fewer rows at a time.")
            return algebra.predict_path(model, rows)

        return self._on_x(path, X, ends_in_targets=True)

    def transform(self, X: Any) -> Any:
        """The X scores: n x A."""
        return self._on_x(lambda m, rows: algebra.project(m.x, self.x_rotations, rows), X)

    def transform_y(self, Y: Any) -> Any:
        """The Y scores: n x A."""
        block = self.estimates.y
        return apply_to_rows(
            lambda rows: algebra.project(block, self.y_rotations, rows),
            "Y",
            Y,
            block.mean.shape[-1],
            self.names.y,
            block.mean,
        )

    def inverse_transform(self, T: Any) -> Any:
        """The rows of X, in original units, that the scores `T` describe: n x p."""
        block = self.estimates.x
        return apply_to_rows(
            lambda scores: algebra.restore(block, matmul(scores, self.x_loadings.mT)),
            "T",
            T,
            self.n_components,
            None,
            block.mean,
        )

    def t2(self, X: Any) -> Any:
        """Hotelling's T2: each row's squared distance from the centre, in score deviations."""
        return self._on_x(algebra.t2, X, row_axis=-1)

    def spe(self, X: Any) -> Any:
        """Each row's sum of squared residuals in preprocessed X."""
        return self._on_x(algebra.spe, X, row_axis=-1)

    def truncate(self, n_components: Any) -> Self:
        """The model with its first `n_components`. A traced count zeroes the others instead."""
        return replace(self, estimates=self._first(n_components))

    def to_frame(self, member: str = "coef", backend: str = "pandas") -> Any:
        """A member such as "coef", "vip" or "x_loadings" as a pandas or polars data frame."""
        if member not in _FRAME_AXES:
            raise ValueError(f"member must be one of {', '.join(_FRAME_AXES)}, not {member!r}.")
        axes: dict[str, tuple[str, list]] = {
            "x": ("feature", self.x_names),
            "y": ("target", self.y_names),
            "a": ("component", [f"component_{a + 1}" for a in range(self.n_components)]),
            "c": ("n_components", list(range(self.n_components + 1))),
        }
        row_axis, *column_axis = _FRAME_AXES[member]
        title, row_labels = axes[row_axis]
        column_labels = axes[column_axis[0]][1] if column_axis else [member]
        values = np.asarray(getattr(self, member)).reshape(len(row_labels), len(column_labels))
        columns = dict(zip(column_labels, values.T, strict=True))
        return labelled_frame(title, row_labels, columns, backend)

    def _first(self, count: Any) -> Estimates:
        if count is None:
            return self.estimates
        if not is_traced(count):
            count = read_count(
                "n_components", count, 0, self.n_components, "as many as were fitted"
            )
        elif count.ndim or count.dtype.kind not in "iu":
            raise TypeError(f"n_components must be one integer, not {jax.typeof(count)}.")
        return self.estimates.first(count)

    def _on_x(
        self,
        function: Callable[[Estimates, AnyArray], AnyArray],
        X: Any,
        n_components: Any = None,
        ends_in_targets: bool = False,
        row_axis: int = -2,
    ) -> Any:
        estimates = self._first(n_components)
        if ends_in_targets and self.y_is_vector:
            compute, row_axis = (lambda rows: function(estimates, rows)[..., 0]), -1
        else:
            compute = lambda rows: function(estimates, rows)  # noqa: E731
        mean = estimates.x.mean
        return apply_to_rows(compute, "X", X, mean.shape[-1], self.names.x, mean, row_axis)

    def _report(self) -> Report:
        heading = (
            f"PLSModel: {type(self.method).__name__}, {self.x_mean.shape[-1]} features, "
            f"{self.y_mean.shape[-1]} target(s), {self.n_components} component(s)"
        )
        if not isinstance(self.x_mean, AnyArray) or is_traced(self) or self.x_mean.ndim > 1:
            return Report(f"{heading}; {'traced' if is_traced(self) else 'a stack'}")
        columns = [
            ("components", formatted(range(self.n_components + 1), "d")),
            ("R2X", formatted(self.r2x, ".3f")),
            ("R2Y", formatted(self.r2y, ".3f")),
        ]
        if 1 < len(self.y_names) <= 6:
            per_target = zip(self.y_names, self.r2y_per_column.T, strict=True)
            columns += [(f"R2 {name}", formatted(r2, ".3f")) for name, r2 in per_target]
        vip, names = np.asarray(self.vip), self.x_names
        top = ", ".join(f"{names[j]} {vip[j]:.2f}" for j in np.argsort(-vip, stable=True)[:5])
        notes = [f"Highest VIP: {top}"] if self.n_effective else []
        if self.n_effective < self.n_components:
            notes.append(f"The data supports {self.n_effective} component(s). The rest are zero.")
        return Report(heading, columns, notes)
