"""Whether rows that share a label are more alike than other rows."""

import numpy as np
from jaxtyping import Float, Int

_MOST_ROWS_PAIRED = 200


def likeness_p_value(values: Float[np.ndarray, "n p"], labels: Int[np.ndarray, " n"]) -> float:
    """An analysis of variance, pooled over the standardised columns. NaN counts as the mean.

    Correlated columns count as fewer, by the correction of Box (1954), Ann. Math. Stat. 25.
    """
    from scipy import special

    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    scores, n, k = _standardised(values), len(labels), len(sizes)
    if not 1 < k < n or not scores.any():
        return 1.0
    sums = np.zeros((k, scores.shape[1]))
    np.add.at(sums, labels, scores)
    share_between = min((sums**2 / sizes[:, None]).sum() / (scores**2).sum(), 1.0)
    n_columns = _effective_columns(scores[:: -(-n // _MOST_ROWS_PAIRED)])
    return float(special.betaincc(n_columns * (k - 1) / 2, n_columns * (n - k) / 2, share_between))


def _standardised(values: Float[np.ndarray, "n p"]) -> Float[np.ndarray, "n varying"]:
    cells = np.ma.masked_invalid(values.astype(float))
    cells = cells[:, (np.ma.ptp(cells, axis=0) > 0).filled(False)]
    cells = cells / abs(cells).max(axis=0)  # Keeps the squares in range.
    return ((cells - cells.mean(axis=0)) / cells.std(axis=0)).filled(0)


def _effective_columns(scores: Float[np.ndarray, "m p"]) -> float:
    """trace(S)^2 / trace(S^2). The product of two independent rows has mean square trace(S^2)."""
    products = scores @ scores.T
    between_rows = np.mean(products[np.triu_indices(len(scores), 1)] ** 2)
    ratio = products.diagonal().mean() ** 2 / between_rows if between_rows else 1.0
    return float(np.clip(ratio, 1, scores.shape[1]))
