"""PLS as the textbooks give it, with explicit deflation in extended precision: the oracle."""

from types import SimpleNamespace

import numpy as np


def preprocess(block, weight, center, power):
    mean = weight @ block
    mean = mean + weight @ (block - mean)
    n = np.count_nonzero(weight)
    sd = np.sqrt(weight @ (block - mean) ** 2 * n / (n - 1))
    constant = np.ptp(block[weight > 0], axis=0) == 0
    scale = np.where(constant, 1, sd) ** power
    return mean * center, scale, ~(constant & center)


def leading_pair(cross):
    right = np.linalg.svd((cross / np.abs(cross).max()).astype(float), full_matrices=False)[2][0]
    for _ in range(3):
        left = cross @ right
        left = left / np.sqrt(left @ left)
        right = left @ cross
        right = right / np.sqrt(right @ right)
    sign = np.sign(left[np.abs(left).argmax()])
    return sign * left, sign * right


def fit(
    X,
    Y,
    n_components,
    *,
    canonical=False,
    center=True,
    scale=True,
    scale_y=None,
    sample_weight=None,
    feature_weight=1,
):
    X, Y = np.asarray(X, np.longdouble), np.asarray(Y, np.longdouble).reshape(len(X), -1)
    weight = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight)
    weight = weight.astype(np.longdouble) / weight.astype(np.longdouble).sum()
    x_mean, x_scale, x_kept = preprocess(X, weight, center, scale)
    y_mean, y_scale, y_kept = preprocess(Y, weight, center, scale if scale_y is None else scale_y)
    gain = x_kept * feature_weight / x_scale
    E, F = (X - x_mean) * gain, (Y - y_mean) * y_kept / y_scale

    W, C, P, Q, R, T = ([] for _ in range(6))
    x_left, y_left = [weight @ E**2], [weight @ F**2]
    for _ in range(n_components):
        w, c = leading_pair((E.T * weight) @ F)
        t = E @ w
        u = F @ c if canonical else t
        p, q = (weight * t) @ E / (weight @ t**2), (weight * u) @ F / (weight @ u**2)
        E, F = E - np.outer(t, p), F - np.outer(u, q)
        r = w - sum((p_a @ w) * r_a for p_a, r_a in zip(P, R, strict=True))
        for found, new in zip((W, C, P, Q, R, T), (w, c, p, q, r, t), strict=True):
            found.append(new)
        x_left.append(weight @ E**2)
        y_left.append(weight @ F**2)

    steps = [np.outer(gain * r, q * y_scale) for r, q in zip(R, Q, strict=True)]
    coefs = np.cumsum([np.zeros((X.shape[1], Y.shape[1])), *steps], axis=0)

    def columns(vectors):
        return np.array(vectors, float).T

    return SimpleNamespace(
        x_weights=columns(W),
        y_weights=columns(C),
        x_loadings=columns(P),
        y_loadings=columns(Q),
        x_rotations=columns(R),
        x_scores=columns(T),
        coef=coefs[-1].astype(float),
        intercept=(y_mean - x_mean @ coefs[-1]).astype(float),
        x_left=np.array(x_left, float),
        y_left=np.array(y_left, float),
        predict_path=lambda rows: ((rows - x_mean) @ coefs + y_mean).astype(float),
    )


def refit_predictions(X, Y, n_components, pairs, sample_weight=None, **options):
    """The held-out predictions of each fold: a list of (A + 1) x h x q arrays."""
    weight = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight)
    return [
        fit(X[train], Y[train], n_components, sample_weight=weight[train], **options).predict_path(
            X[test]
        )
        for train, test in pairs
    ]


def refit_press(X, Y, n_components, pairs, sample_weight=None, **options):
    weight = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
    weight = weight / weight[weight > 0].mean()
    targets = np.asarray(Y, float).reshape(len(X), -1)
    paths = refit_predictions(X, Y, n_components, pairs, weight, **options)
    return sum(
        weight[test] @ (path - targets[test]) ** 2
        for path, (_, test) in zip(paths, pairs, strict=True)
    )
