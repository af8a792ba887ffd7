"""Judge a fitted model on a test set."""

from typing import Any

import numpy as np

from .._backend.arrays import is_traced
from .._inputs.checks import require_same_rows
from .._inputs.coding import membership
from .._inputs.holes import may_have_holes
from .._inputs.problem import as_matrix
from .._inputs.schemes import read_labels
from .._inputs.tables import Table, index_of, read_table
from .._results.classifier import Classifier
from .._results.estimators import fitted_part
from .._results.evaluation_result import ClassEvaluation, Evaluation
from .._results.model import PLSModel


def evaluate(
    model: Any, X: Any, Y: Any, *, missing: str | None = None
) -> Evaluation | ClassEvaluation:
    """Compare a model's predictions with the reference values of a test set.

    Args:
        model: A model or a classifier, anything that holds one as `.model`, or a fitted estimator
            from `jaxpls.sklearn`.
        X: The test rows, as `predict` takes them.
        Y: Their targets, of which missing ones are left out, or their labels for a classifier.
        missing: As in `predict`, for holes in X.
    """
    predictor = _predictor_of(model)
    if is_traced(predictor, X, Y):
        raise TypeError("evaluate cannot be traced. Compute errors from model.predict there.")
    is_classifier = isinstance(predictor, Classifier)
    if (predictor.model if is_classifier else predictor).y_mean.ndim > 1:
        raise ValueError("evaluate takes one model. Pick one from the stack with jax.tree.map.")
    if is_classifier:
        given = _predicted(predictor.predict_index(X, missing=missing), X, 1)
        return _compare_labels(predictor, given, Y)
    predicted = _predicted(predictor.predict(X, missing=missing), X, len(predictor.y_names))
    return _compare_targets(predictor, predicted, Y)


def _predictor_of(holder: Any) -> PLSModel | Classifier:
    found = fitted_part(holder)
    while not isinstance(found, PLSModel | Classifier):
        if (found := getattr(found, "model", None)) is None:
            raise TypeError(
                "evaluate(model, X, Y) takes a fitted model or classifier, or a result that has "
                f"one, not a {type(holder).__name__}."
            )
    return found


def _predicted(predictions: Any, X: Any, width: int) -> Table:
    """The predictions as a matrix on the host, with the row labels of X."""
    values = np.asarray(read_table("X", predictions).values).reshape(-1, width)
    if not len(values):
        raise ValueError("X has no rows.")
    index = index_of(X)  # A lone row's index names its columns.
    return Table("X", values, index=index if index is None or len(index) == len(values) else None)


def _compare_targets(model: PLSModel, predicted: Table, Y: Any) -> Evaluation:
    names, (n, q) = model.names.y, predicted.values.shape
    y = read_table("Y", Y, names)
    values = np.array(y.values, np.float64)
    is_lone_row = n == 1 and values.ndim < 2 and values.size == q
    y = as_matrix(y._replace(values=values.reshape(1, q) if is_lone_row else values))
    require_same_rows(predicted, y._replace(index=None) if is_lone_row else y)
    if y.values.shape[1] != q:
        raise ValueError(f"Y has {y.values.shape[1]} column(s), but the model has {q} target(s).")
    if names and y.columns not in (None, names):
        raise ValueError(
            f"Y is named {y.column(0)}, but the model predicts {names[0]!r}. "
            "If they are the same, pass Y.to_numpy()."
        )
    if may_have_holes(y) and np.isnan(y.values).all():
        raise ValueError("Y has no values to compare the predictions with.")
    y_names = names or y.columns or tuple(model.y_names)
    return Evaluation(np.asarray(y.values), np.array(predicted.values, np.float64), y_names)


def _compare_labels(classifier: Classifier, given: Table, labels: Any) -> ClassEvaluation:
    distinct, codes = read_labels("Y", labels, given)
    classes = classifier.classes
    truth = (distinct[:, None] == classes)[codes]
    if (is_unknown := ~truth.any(axis=1)).any():
        row = int(is_unknown.argmax())
        raise ValueError(
            f"Y has the label {distinct.tolist()[codes[row]]!r} at {given.cell([row])}, which the "
            f"classifier does not know. Its classes start with {classes[:5].tolist()}."
        )
    confusion = truth.T.astype(int) @ membership(given.values[:, 0], len(classes))
    return ClassEvaluation(np.asarray(confusion), truth.sum(axis=0), classifier.classes_)
