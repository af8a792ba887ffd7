"""The result inside a scikit-learn estimator, found without importing scikit-learn."""

from typing import Any


def fitted_part(holder: Any) -> Any:
    """An estimator's classifier, or else its model. Anything else is returned as it is."""
    if not any(kind.__module__.startswith("jaxpls.sklearn") for kind in type(holder).__mro__):
        return holder
    if not hasattr(holder, "model_"):
        raise ValueError(f"This {type(holder).__name__} is not fitted yet. Call its fit first.")
    if hasattr(holder, "support_"):  # A selector's may be either.
        return holder.selection_.model
    return getattr(holder, "classifier_", holder.model_)
