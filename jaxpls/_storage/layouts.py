"""What can be saved, and the name of each of its parts in a file.

The quoted names are the file format, and the keywords are the code's own fields. When a field is
renamed or moved, change the keyword only. Any other change needs a migration.
"""

from typing import Any

from .. import steps
from .._inputs.batches import Layout as BatchLayout
from .._inputs.blocks import Blocks
from .._inputs.coding import Classes
from .._inputs.options import FitOptions
from .._inputs.tables import Names
from .._pls.canonical import Canonical
from .._pls.cca import CCA
from .._pls.kernel import Kernel
from .._pls.local import Library, Local
from .._pls.method import Side
from .._pls.opls import OPLS
from .._pls.regression import Regression
from .._pls.robust import Robust
from .._pls.simpls import SIMPLS
from .._pls.sparse import Sparse
from .._pls.svd import SVD
from .._results.classifier import Classifier
from .._results.fitted import Estimates, FittedBlock
from .._results.model import PLSModel
from .._results.moments import Moments
from .._results.monitor import Monitor
from .._results.scatter import Scatter
from ..steps._chain import Chain, EachBlock
from ..steps._similarities import Similarities


class Layout:
    """A class, and for each of its fields a name in the file or a further layout."""

    def __init__(self, cls: type, /, **fields: "str | Layout") -> None:
        self.cls, self.fields = cls, fields

    @property
    def names(self) -> list[str]:
        parts = (
            part.names if isinstance(part, Layout) else [part] for part in self.fields.values()
        )
        return [name for names in parts for name in names]

    def take_apart(self, instance: Any) -> dict[str, Any]:
        values = {}
        for field, part in self.fields.items():
            value = getattr(instance, field)
            values |= part.take_apart(value) if isinstance(part, Layout) else {part: value}
        return values

    def build(self, values: dict[str, Any]) -> Any:
        fields = {
            field: part.build(values) if isinstance(part, Layout) else values[part]
            for field, part in self.fields.items()
        }
        if issubclass(self.cls, tuple):
            return self.cls(**fields)
        # As when a pytree is unflattened: a constructor would convert values, and refuse stacks.
        instance = object.__new__(self.cls)
        vars(instance).update(fields)
        return instance


def _fitted_block(block: str) -> Layout:
    return Layout(
        FittedBlock,
        mean=f"{block}_mean",
        scale=f"{block}_scale",
        weight=f"{block}_column_weight",
        spread=f"{block}_spread",
        explained=f"{block}_explained",
        observed_share=f"{block}_observed_share",
        side=Layout(
            Side,
            weights=f"{block}_nested_weights",
            loadings=f"{block}_nested_loadings",
            rotations=f"{block}_nested_rotations",
            score_sd=f"{block}_nested_score_sd",
        ),
    )


_NAMES = Layout(Names, x="x_names", y="y_names")

CONTENTS = {
    "PLSModel": Layout(
        PLSModel,
        estimates=Layout(
            Estimates,
            x=_fitted_block("x"),
            y=_fitted_block("y"),
            n_samples="n_samples",
            n_effective="n_effective",
            converged="converged",
        ),
        options=Layout(
            FitOptions, method="method", center="center", scale="scale", scale_y="scale_y"
        ),
        y_is_vector="y_is_vector",
        names=_NAMES,
        missing="missing",
        chain="steps",
        blocks="blocks",
        library="library",
        row_weight="row_weight",
    ),
    "Monitor": Layout(
        Monitor,
        model="model",
        t2_limit="t2_limit",
        spe_limit="spe_limit",
        half_width="half_width",
        confidence="confidence",
        limits="limits",
        mean_spe="mean_spe",
        lost_multiple="lost_multiple",
        is_outlier="is_outlier",
        outlier_labels="outlier_labels",
    ),
    "Classifier": Layout(
        Classifier,
        model="model",
        sharpness="sharpness",
        confusion="confusion",
        classes_=Layout(Classes, labels="classes", dtype="class_dtype"),
        t2_limit="t2_limit",
        spe_limit="spe_limit",
    ),
    "Moments": Layout(
        Moments,
        scatter=Layout(
            Scatter,
            n_rows="n_samples",
            weight="total_weight",
            mean="mean",
            mean_correction="mean_correction",
            factor="factor",
        ),
        layout=Layout(
            BatchLayout,
            p="n_features",
            input_type="input_type",
            q="n_targets",
            names=_NAMES,
            y_is_vector="y_is_vector",
        ),
    ),
}
"""What a file may hold."""

METHODS = {
    "Regression": Layout(Regression),
    "Canonical": Layout(Canonical),
    "SVD": Layout(SVD),
    "CCA": Layout(CCA, ridge="ridge"),
    "SIMPLS": Layout(SIMPLS),
    "OPLS": Layout(OPLS, n_predictive="n_predictive"),
    "Sparse": Layout(Sparse, keep_x="keep_x", keep_y="keep_y", blocks="blocks"),
    "Kernel": Layout(Kernel, kind="kind", gamma="gamma", degree="degree", coef0="coef0"),
    "Local": Layout(Local, n_neighbors="n_neighbors", width="width"),
    "Robust": Layout(Robust),
}

STEPS = {
    "SNV": Layout(steps.SNV),
    "MSC": Layout(steps.MSC, degree="degree", reference="reference"),
    "EMSC": Layout(steps.EMSC, degree="degree", reference="reference"),
    "Detrend": Layout(steps.Detrend, degree="degree"),
    "SavitzkyGolay": Layout(
        steps.SavitzkyGolay, window="window", polyorder="polyorder", deriv="deriv"
    ),
    "Normalize": Layout(steps.Normalize, norm="norm"),
    "PQN": Layout(steps.PQN, reference="reference"),
    "Log": Layout(steps.Log, offset="offset"),
    "Keep": Layout(steps.Keep, columns="columns"),
}

_PARTS = {
    "Chain": Layout(Chain, steps="steps", n_inputs="n_inputs", sources="sources"),
    "EachBlock": Layout(EachBlock, chains="chains", columns="columns"),
    "Similarities": Layout(
        Similarities,
        kernel="kernel",
        center="center",
        power="scale",
        feature_weight="feature_weight",
        mean="mean",
        gain="gain",
        rows="rows",
        root_weight="root_weight",
        gamma="gamma",
    ),
    "Blocks": Layout(Blocks, names="names", columns="columns", features="features"),
    "Library": Layout(Library, x="x", y="y", weight="weight"),
}

LAYOUTS = CONTENTS | METHODS | STEPS | _PARTS
"""The only classes that loading ever builds."""
