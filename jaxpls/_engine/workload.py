"""Describe a job to the cost model."""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool, Int

from .._backend.arrays import is_traced, known_or_ones, limits
from .._pls.method import Method
from .._routes.resample import Resample, Rows, n_covering
from .costs import Workload
from .job import Job

_ANCHOR_TRIES = 20


def describe(
    job: Job, traced: bool, has_split_rows: bool
) -> tuple[Workload, Int[np.ndarray, " 3"]]:
    """The workload, and the three rows whose median serves as a typical one."""
    (n, p), q = job.x.shape, job.y.shape[1]
    request, method, x_scaling = job.task.request, job.task.method, job.task.scalings[0]
    weighted = np.flatnonzero(known_or_ones(job.weight))
    anchors = weighted[[0, len(weighted) // 2, -1]]
    work = Workload(
        n,
        p,
        q,
        request.n_components,
        request.detail,
        job.weight.dtype,
        n_training=n,
        has_holes=request.has_holes,
        is_autoscaled=x_scaling.power is True and x_scaling.weight is None,
        reads_vectors=method.reads_vectors,
        reads_cross=method.reads_cross,
        is_symmetric=method.symmetric,
        is_rotation_invariant=method.is_rotation_invariant,
        takes_leading_pair=type(method).choose is Method.choose
        and type(method).start is Method.start,
        iterates=method.iterates and q > 1,
        calls_lapack=method.calls_lapack,
        needs_rows=method.needs_rows,
        refits=method.refits,
        refits_together=method.refits_together and _changes_only_rows(job),
        input_type=job.input_type,
        is_traced=traced,
        has_split_rows=has_split_rows,
    )
    left_out = job.resamples and job.resamples.left_out
    if job.resamples is not None:
        work = _with_resamples(work, job.resamples, job.crossed_with)
    if job.learning and (work.n_left_out or work.reweights_rows):
        only_rescales = job.learning.only_rescales and x_scaling.center is True
        return work._replace(relearns=True, only_rescales=only_rescales), anchors
    if traced and not (work.reweights_rows or work.reorders_y or is_traced(job.weight, left_out)):
        weight = known_or_ones(job.weight)[weighted]
        # A value that only two anchors have cancels by up to the inverse of a row's share.
        is_even = weight.sum() <= limits(work.dtype)[0] ** -0.5 * weight.min()
        if is_even and (safe := _safe_anchors(left_out, weighted, n)) is not None:
            return work._replace(has_safe_anchors=True), safe
    return work, anchors


def _with_resamples(work: Workload, resamples: Resample, crossed_with: Resample | None) -> Workload:
    crossed = crossed_with or Resample(np.zeros(1, np.int32))
    reweights_rows = resamples.row_weight is not None or crossed.row_weight is not None
    work = work._replace(
        n_resamples=len(resamples.number),
        n_crossed=len(crossed.number),
        n_held=_width(resamples.held),
        n_left_out=_width(resamples.left_out),
        reweights_rows=reweights_rows,
        crosses_rows=crossed.row_weight is not None,
        reorders_y=resamples.order is not None or crossed.order is not None,
        crosses_only_orders=crossed.order is not None
        and crossed.row_weight is crossed.column_weight is resamples.column_weight is None,
        is_autoscaled=work.is_autoscaled
        and resamples.column_weight is crossed.column_weight is None,
    )
    if (left_out := resamples.left_out) is None or is_traced(left_out):
        return work
    n_training = work.n - int(left_out.is_real.sum(axis=-1).min())
    covering = n_covering(left_out, work.n) if work.n > work.p else 0  # Wide X has no use for it.
    return work._replace(n_training=n_training, n_covering=covering)


def _changes_only_rows(job: Job) -> bool:
    folds = job.resamples
    return (
        job.crossed_with is None
        and folds is not None
        and folds.order is folds.column_weight is None
    )


def _width(rows: Rows | None) -> int:
    return 0 if rows is None else rows.is_real.shape[-1]


def _safe_anchors(
    left_out: Rows | None, candidates: Int[np.ndarray, " m"], n: int
) -> Int[np.ndarray, " 3"] | None:
    """Three rows of which no fold leaves out two. Their median lies among any training rows."""

    def apart_from(row: int) -> Bool[np.ndarray, " m"]:
        is_apart = np.arange(n) != row
        if left_out is not None:
            numbers, is_real = np.broadcast_arrays(left_out.of(np.arange(n)), left_out.is_real)
            has_row = ((numbers == row) & is_real).any(axis=-1, keepdims=True)
            is_apart[numbers[has_row & is_real]] = False
        return is_apart[candidates]

    for first in candidates[:_ANCHOR_TRIES]:
        others = apart_from(first)
        for second in candidates[others][::-1][:_ANCHOR_TRIES]:
            if len(thirds := candidates[others & apart_from(second)]):
                return np.array([first, second, thirds[len(thirds) // 2]])
    return None
