"""Read features and labels into a regression problem."""

from __future__ import annotations

import re
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
from jaxtyping import Float, Int

from .._backend.arrays import is_traced, matmul, namespace, safe_divide
from .._routes.resample import Resample
from .blocks import read_x
from .checks import require_memory
from .coding import Classes, balancing_weight, indicators, membership
from .options import Options, read_sample_weight
from .problem import Problem, read_problem
from .schemes import read_labels
from .tables import Table, as_narwhals

_BLANKS = "", "nan"  # NumPy turns a NaN among text into "nan".
_NUMERAL = re.compile(r"\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*")


class ClassProblem(NamedTuple):
    problem: Problem
    """The regression of the class indicators on X."""
    classes: Classes
    codes: Int[np.ndarray, " n"]
    """The position of each row's label among the classes."""
    is_balanced: bool = False

    def balanced(self) -> Self:
        """With the weights rescaled so that every class has the same total."""
        problem = self.problem
        with problem.mode.computing():
            weight = balancing_weight(self.codes, problem.sample_weight, len(self.classes.labels))
            weight = read_sample_weight(weight, problem.x, problem.dtype)
        return self._replace(problem=replace(problem, sample_weight=weight), is_balanced=True)

    def subset(self, rows: Int[np.ndarray, " m"], times: Float[np.ndarray, " m"]) -> Self:
        return self._replace(problem=self.problem.subset(rows, times), codes=self.codes[rows])

    def balanced_again(self) -> Self:
        """For a subset of a balanced problem, so that the labels of the other rows have no say."""
        return self.balanced() if self.is_balanced else self

    def balanced_within(self, folds: Resample) -> Resample:
        """`folds`, each with the weights that `balanced_again` gives its training rows."""
        if not self.is_balanced:
            return folds
        weight, n_classes = self.problem.sample_weight, len(self.classes.labels)
        times = folds.weights(np.ones(len(weight), weight.dtype))
        trains = folds.for_training(times)
        with self.problem.mode.computing():
            members = membership(self.codes, n_classes).astype(weight.dtype)
            totals = matmul(trains * weight[None], members)
            factor = safe_divide(totals.mean(axis=1, keepdims=True), totals)[:, self.codes]
            is_scaled = (trains > 0) & (factor > 0)
            return folds._replace(row_weight=namespace(factor).where(is_scaled, factor, 1) * times)


def holds_classes(Y: Any) -> bool:
    """Whether Y is one column of text or of categories. Numbers are targets, even 0 and 1."""
    column = as_narwhals("Y", Y)
    if isinstance(column, nw.DataFrame):
        return column.shape[1] == 1 and holds_classes(column[:, 0].to_native())
    if isinstance(column, nw.Series):
        if column.dtype in (nw.Categorical, nw.Enum):
            return True
        Y = [] if column.dtype.is_numeric() else column.to_list()
    elif hasattr(Y, "categories"):  # A pandas Categorical.
        return True
    if isinstance(Y, np.ndarray):
        Y = Y.tolist() if Y.ndim and Y.dtype.kind in "OSTU" else []
    if not isinstance(Y, list | tuple):
        return False
    cells = [row[0] if isinstance(row, list | tuple) and len(row) == 1 else row for row in Y]
    return _are_words(cells)


def _are_words(cells: list[Any]) -> bool:
    """Not so for measurements that a slip has made text of. The reader of numbers points to it."""
    if any(isinstance(cell, Real) and cell == cell for cell in cells):
        return False
    texts = {cell for cell in cells if isinstance(cell, str | bytes)}
    n_numerals = sum(isinstance(text, str) and bool(_NUMERAL.fullmatch(text)) for text in texts)
    return bool(texts) and 2 * n_numerals <= len(cells)


def read_targets(
    X: Any, Y: Any, options: Options, balanced: bool = False
) -> tuple[Problem, ClassProblem | None]:
    """Y as classes if it holds them or `balanced` says so, and otherwise as numbers."""
    if holds_classes(Y) or _read_balanced(balanced):
        task = read_class_problem(X, Y, options, balanced)
        return task.problem, task
    return read_problem(X, Y, options), None


def _read_balanced(balanced: Any) -> bool:
    if not isinstance(balanced, bool | np.bool_):
        raise TypeError(f"balanced must be True or False, not {balanced!r}.")
    return bool(balanced)


def read_class_problem(
    X: Any, labels: Any, options: Options, balanced: bool = False
) -> ClassProblem:
    balanced = _read_balanced(balanced)
    _require_regression(options.get("method"))
    classes, codes = _read_classes(labels, read_x(X)[0])
    n_classes = len(classes.labels)
    targets = indicators(codes, n_classes)
    problem = read_problem(X, targets[:, 0] if n_classes == 2 else targets, options)
    names = tuple(classes.names[-targets.shape[1] :])
    problem = replace(problem, y=problem.y._replace(columns=names))
    _require_two_weighted_classes(problem, classes, codes)
    task = ClassProblem(problem, classes, codes)
    return task.balanced() if balanced else task


def _require_regression(method: Any) -> None:
    if getattr(method, "symmetric", False) and not isinstance(method, type):
        raise ValueError(
            f"{type(method).__name__}() treats X and Y alike and is not built to predict, but a "
            "classifier predicts class indicators. Use Regression(), SIMPLS(), OPLS() or Sparse()."
        )


def _read_classes(labels: Any, x: Table) -> tuple[Classes, Int[np.ndarray, " n"]]:
    if is_traced(labels):
        raise TypeError("labels set the number of classes and the folds, so they cannot be traced.")
    if x.values.ndim == 0:
        raise ValueError("X must have rows and columns, not shape ().")
    distinct, codes = read_labels("labels", labels, x)
    n, n_classes = len(codes), len(distinct)
    is_blank = np.array([isinstance(v, str) and v.strip() in _BLANKS for v in distinct], bool)
    if is_blank.any():
        raise ValueError(f"labels has no label at {x.cell([int(is_blank[codes].argmax())])}.")
    if n_classes < 2:
        raise ValueError(f"labels has {n_classes} class. A classifier needs 2 or more.")
    fractional = distinct.dtype.kind == "f" and (distinct % 1).any()
    if n_classes == n or (fractional and 2 * n_classes > n):
        raise ValueError(
            f"labels has {n_classes} distinct values in {n} rows, too many for classes. "
            "For a continuous target, use jaxpls.fit."
        )
    require_memory(24.0 * n * n_classes, f"Indicators of {n_classes} classes", "Merge classes.")
    dtype = labels.dtype if isinstance(labels, np.ndarray) else distinct.dtype
    return Classes(tuple(distinct.tolist()), "T" if dtype.kind == "T" else dtype.str), codes


def _require_two_weighted_classes(
    problem: Problem, classes: Classes, codes: Int[np.ndarray, " n"]
) -> None:
    if is_traced(problem.sample_weight):
        return
    weighted = np.unique(codes[np.asarray(problem.sample_weight) > 0])
    if len(weighted) < 2:
        raise ValueError(
            f"sample_weight is above zero only in class {classes.labels[weighted[0]]!r}. "
            "A classifier needs 2 classes or more."
        )
