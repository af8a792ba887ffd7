"""After the loop: where the data ran out, and whether the route had the digits to say so."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from .._backend.arrays import AnyArray, fill_unless, holds_everywhere, namespace
from .._routes.training_set import Factor, TrainingSet
from .method import Method, State


class Components(NamedTuple):
    """The components of one fit, as rows. Those past `n_effective` are zero."""

    x: Factor
    y: Factor
    n_effective: Int[AnyArray, "..."]
    converged: Bool[AnyArray, "..."]
    trusted: Bool[AnyArray, "..."]
    """False asks for a safer route."""


def review(method: Method, training: TrainingSet, state: State) -> Components:
    x, y, record = training.x.finish(state.x), state.y, state.record
    xp, count = namespace(x.variance), x.variance.shape[-1]
    has_rank, has_digits = x.variance > training.x.variance_floor(x), training.x.resolves(x)
    if method.deflates_y_by_own_scores:
        y = training.y.finish(y)
        has_rank = has_rank & (y.variance > training.y.variance_floor(y))
        has_digits = has_digits & training.y.resolves(y)
    else:
        y = y._replace(rotations=y.weights)
    has_signal = abs(record.covariance) > training.covariance_floor(x, y)

    # A component made of rounding error is set to zero, and so are all after it.
    numbers = np.arange(count, dtype=np.int32)
    n_effective = xp.where(has_signal & has_rank, count, numbers).min(axis=-1)
    is_supported = numbers < n_effective[..., None]
    x, y = fill_unless(is_supported, (x, y))

    # The component that ended the fit has to be beyond doubt too.
    if not holds_everywhere(has_signal):
        ends_anywhere = xp.asarray(training.resolves_end(y))[..., None]
        has_digits = xp.where(has_signal, has_digits, ends_anywhere)
    is_sure = (has_digits & record.resolved) | (numbers > n_effective[..., None])
    trusted = is_sure.all(axis=-1) & training.x.columns.trusted & training.y.columns.trusted

    x, y = fill_unless(method.is_defined(training), (x, y), np.nan)
    return Components(x, y, n_effective, (record.converged | ~is_supported).all(axis=-1), trusted)
