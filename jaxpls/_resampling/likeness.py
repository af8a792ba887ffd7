"""Whether rows that share a label are more alike than other rows."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float, Int

from .._backend.arrays import sum_by_label

_LEVEL = 0.001  # How often each test takes plain labels for replicates.
_MOST_ROWS_PAIRED = 200
_MOST_DISTANCES = 2**22
_MOST_ROWS_SEARCHED = 2**14


def units_within(
    x: Float[np.ndarray, "n p"], labels: Int[np.ndarray, " n"]
) -> Int[np.ndarray, " n"]:
    """The independent units under fold labels: rows, tight clusters of them, or the labels."""
    scores = _standardised(x)
    clusters = _replicates(scores, labels)
    _, first, clusters, sizes = np.unique(clusters, True, True, True)
    if len(sizes) < min(2 * len(np.unique(labels)), len(labels)):  # Stray rows of loose groups.
        return labels
    means = np.asarray(sum_by_label(scores, clusters, len(sizes))) / sizes[:, None]
    return labels if likeness_p_value(means, labels[first]) < _LEVEL else clusters


def _replicates(
    scores: Float[np.ndarray, "n p"], labels: Int[np.ndarray, " n"]
) -> Int[np.ndarray, " n"]:
    """Join each row to those that are nearer than any row with another label.

    That is done only if more rows have such neighbours than chance would give.
    """
    from scipy import special

    n, rows = len(labels), np.arange(len(labels))
    if n > _MOST_ROWS_SEARCHED or np.ptp(labels) == 0:
        return rows
    halves, pairs = (scores**2).sum(axis=1) / 2, []
    for block in np.array_split(rows, n * n // _MOST_DISTANCES + 1):
        distances = halves - scores[block] @ scores.T  # But for a constant in each row.
        distances[block - block[0], block] = np.inf
        nearest_other = distances.min(1, where=labels[block, None] != labels, initial=np.inf)
        row, neighbour = np.nonzero(distances < nearest_other[:, None])
        pairs.append((block[row], neighbour))
    row, neighbour = np.concatenate(pairs, axis=1)
    by_chance = (np.bincount(labels)[labels] - 1).mean() / (n - 1)
    # A binomial test on half as many, since neighbours tend to choose each other.
    found = len(np.unique(row)) / 2
    if not found or special.betainc(found, n / 2 - found + 1, by_chance) >= _LEVEL:
        return rows

    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(row)), (row, neighbour)), shape=(n, n))
    return csgraph.connected_components(links, directed=False)[1]


def likeness_p_value(values: Float[np.ndarray, "n p"], labels: Int[np.ndarray, " n"]) -> float:
    """An analysis of variance, pooled over the standardised columns. NaN counts as the mean.

    Correlated columns count as fewer, by the correction of Box (1954), Ann. Math. Stat. 25.
    """
    from scipy import special

    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    scores, n, k = _standardised(values), len(labels), len(sizes)
    if not 1 < k < n or not scores.any():
        return 1.0
    sums = sum_by_label(scores, labels, k)
    share_between = min((sums**2 / sizes[:, None]).sum() / (scores**2).sum(), 1.0)
    n_columns = _effective_columns(scores[:: -(-n // _MOST_ROWS_PAIRED)])
    return float(special.betaincc(n_columns * (k - 1) / 2, n_columns * (n - k) / 2, share_between))


def _standardised(values: Float[np.ndarray, "n p"]) -> Float[np.ndarray, "n varying"]:
    values = values.astype(float)
    is_observed = np.isfinite(values)
    highest = np.max(values, axis=0, where=is_observed, initial=-np.inf)
    lowest = np.min(values, axis=0, where=is_observed, initial=np.inf)
    varies = highest > lowest
    # Dividing by the range first keeps the squares from overflowing.
    cells = np.where(is_observed, values, np.nan)[:, varies] / (highest - lowest)[varies]
    return np.nan_to_num((cells - np.nanmean(cells, axis=0)) / np.nanstd(cells, axis=0))


def _effective_columns(scores: Float[np.ndarray, "m p"]) -> float:
    """trace(S)^2 / trace(S^2). The product of two independent rows has mean square trace(S^2)."""
    products = scores @ scores.T
    between_rows = np.mean(products[np.triu_indices(len(scores), 1)] ** 2)
    ratio = products.diagonal().mean() ** 2 / between_rows if between_rows else 1.0
    return float(np.clip(ratio, 1, scores.shape[1]))
