"""Methods as one would write them in NumPy, for want of a fast library that has them.

`rows` are a fold's training X and Y, then its test X and Y.
"""

from collections.abc import Callable

import numpy as np

from .cv import squared_errors
from .peers import ikpls_model


def standardized(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, ...]:
    mean, sd = train.mean(axis=0), train.std(axis=0, ddof=1)
    return (train - mean) / sd, (test - mean) / sd, sd


def press(model: Callable[..., tuple], count: int, *rows: np.ndarray) -> np.ndarray:
    """For a `model(X, Y, count)` that returns rotations and Y loadings."""
    (X, X_test, _), (Y, Y_test, y_sd) = standardized(*rows[::2]), standardized(*rows[1::2])
    rotations, y_loadings = model(X, Y, count)
    steps = (rotations @ X_test.T)[:, :, None] * y_loadings[:, None]
    return squared_errors(Y_test, steps.cumsum(axis=0)) * y_sd**2


def leading_pair(cross: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    y_weights = np.linalg.eigh(cross.T @ cross)[1][:, -1]
    return _unit(cross @ y_weights), y_weights


def simpls(X: np.ndarray, Y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    cross, basis = X.T @ Y, np.zeros((count, X.shape[1]))
    rotations, y_loadings = np.zeros_like(basis), np.zeros((count, Y.shape[1]))
    for a in range(count):
        rotations[a] = leading_pair(cross)[0]
        scores = X @ rotations[a]
        loadings, y_loadings[a] = scores @ X, scores @ Y / (scores @ scores)
        basis[a] = _unit(loadings - (basis @ loadings) @ basis)
        cross -= np.outer(basis[a], basis[a] @ cross)
    return rotations, y_loadings


def sparse(keep: int, X: np.ndarray, Y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    cross, loadings = X.T @ Y, np.zeros((count, X.shape[1]))
    rotations, y_loadings = np.zeros_like(loadings), np.zeros((count, Y.shape[1]))
    for a in range(count):
        y_weights = leading_pair(cross)[1]
        for _ in range(500):
            dense = cross @ y_weights
            threshold = np.partition(np.abs(dense), -keep - 1)[-keep - 1]
            weights = _unit(np.sign(dense) * np.maximum(np.abs(dense) - threshold, 0))
            y_weights, earlier = _unit(weights @ cross), y_weights
            if np.abs(y_weights - earlier).max() < 1e-10:
                break
        rotations[a] = weights - (loadings @ weights) @ rotations
        scores = X @ rotations[a]
        loadings[a], y_loadings[a] = scores @ X / (scores @ scores), scores @ Y / (scores @ scores)
        cross -= np.outer(loadings[a], scores @ Y)
    return rotations, y_loadings


def canonical(X: np.ndarray, Y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The X and Y rotations."""
    blocks, cross = (X, Y), X.T @ Y
    rotations, loadings = ([np.zeros((count, b.shape[1])) for b in blocks] for _ in range(2))
    for a in range(count):
        pair = leading_pair(cross)
        for block, weights, R, P in zip(blocks, pair, rotations, loadings, strict=True):
            R[a] = weights - (P @ weights) @ R
            scores = block @ R[a]
            P[a] = scores @ block / (scores @ scores)
        cross -= np.outer(loadings[0][a], pair[0] @ cross)
        cross -= np.outer(cross @ pair[1], loadings[1][a])
    return rotations[0], rotations[1]


def svd(X: np.ndarray, Y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    left, _, right = np.linalg.svd(X.T @ Y, full_matrices=False)
    return left.T[:count], right[:count]


def cca(X: np.ndarray, Y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    x_whiten, y_whiten = (np.linalg.inv(np.linalg.cholesky(b.T @ b)) for b in (X, Y))
    left, _, right = np.linalg.svd(x_whiten @ (X.T @ Y) @ y_whiten.T, full_matrices=False)
    variates = left.T[:count] @ x_whiten, right[:count] @ y_whiten
    # Mode B sizes each variate so that its weights on the deflated block have unit length.
    x, y = (v / np.abs(np.linalg.qr(v.T, mode="r").diagonal())[:, None] for v in variates)
    return x, y


def paired_scores(model: Callable[..., tuple], count: int, *rows: np.ndarray) -> np.ndarray:
    """`score_products`, for a `model(X, Y, count)` that returns X and Y rotations."""
    (X, X_test, _), (Y, Y_test, _) = standardized(*rows[::2]), standardized(*rows[1::2])
    x_rotations, y_rotations = model(X, Y, count)
    return score_products(X_test @ x_rotations.T, Y_test @ y_rotations.T)


def score_products(x_scores: np.ndarray, y_scores: np.ndarray) -> np.ndarray:
    return np.array([x_scores * y_scores, x_scores**2, y_scores**2]).sum(axis=1)


def nipals_with_holes(count: int, X: np.ndarray, Y: np.ndarray, *test: np.ndarray) -> np.ndarray:
    """PRESS for one complete target. Test rows are projected, the cheapest way to score them."""
    mean, sd = np.nanmean(X, axis=0), np.nanstd(X, axis=0, ddof=1)
    (E, seen), (E_test, seen_test) = (
        (np.nan_to_num((rows - mean) / sd), 1.0 * ~np.isnan(rows)) for rows in (X, test[0])
    )
    y, y_test, press = Y[:, 0] - Y.mean(), test[1][:, 0] - Y.mean(), np.zeros((count, 1))
    for a in range(count):
        weights = _unit(y @ E / (y**2 @ seen))
        scores = E @ weights / (seen @ weights**2)
        test_scores = E_test @ weights / (seen_test @ weights**2)
        loadings, slope = scores @ E / (scores**2 @ seen), scores @ y / (scores @ scores)
        E -= np.outer(scores, loadings) * seen
        E_test -= np.outer(test_scores, loadings) * seen_test
        y, y_test = y - slope * scores, y_test - slope * test_scores
        press[a] = y_test @ y_test
    return press


def kernel(count: int, *rows: np.ndarray) -> np.ndarray:
    """PRESS of RBF kernel PLS. The test rows' scores are deflated beside the training rows'."""
    (X, X_test, _), (Y, Y_test, y_sd) = standardized(*rows[::2]), standardized(*rows[1::2])
    both, n = np.concatenate([X, X_test]), len(X)
    squares = (both**2).sum(axis=1)
    K = np.exp((2 * both @ X.T - squares[:, None] - squares[:n]) / (2 * squares[:n].mean()))
    K -= K[:n].mean(axis=0)
    T, press = np.zeros((count, len(both)), X.dtype), np.zeros((count, Y.shape[1]))
    for a in range(count):
        pushed = K @ Y
        scores = pushed @ np.linalg.eigh(Y.T @ pushed[:n])[1][:, -1]
        scores -= (T[:, :n] @ scores[:n]) @ T
        T[a] = scores / np.linalg.norm(scores[:n])
        fitted = np.outer(T[a], T[a, :n] @ Y)
        Y, Y_test = Y - fitted[:n], Y_test - fitted[n:]
        press[a] = (Y_test**2).sum(axis=0)
    return press * y_sd**2


def local(n_neighbors: int, count: int, *rows: np.ndarray) -> np.ndarray:
    """PRESS of ikpls on each test row's nearest rows, which all have one weight."""
    (X, X_test, _), (Y, Y_test, y_sd) = standardized(*rows[::2]), standardized(*rows[1::2])
    model, path = ikpls_model("numpy", 1, X.dtype, scale=False, copy=False), []
    order = np.argsort((X**2).sum(axis=1) - 2 * X_test @ X.T)
    for row, near in zip(X_test, order[:, :n_neighbors], strict=True):
        model.fit(X[near], Y[near], count)
        path.append(model.predict(row[None]))
    return squared_errors(Y_test, np.concatenate(path, axis=1)) * y_sd**2


def pretreated(count: int, X: np.ndarray, Y: np.ndarray, *test: np.ndarray) -> np.ndarray:
    """PRESS of ikpls after MSC."""
    reference = X.mean(axis=0)
    shape = reference - reference.mean()

    def corrected(rows: np.ndarray) -> np.ndarray:
        rows = rows - rows.mean(axis=1, keepdims=True)
        return rows / (rows @ shape / (shape @ shape))[:, None] + reference.mean()

    model = ikpls_model("numpy", 1 + (len(X) > 4 * X.shape[1]), X.dtype, copy=False)
    model.fit(corrected(X), Y.copy(), count)
    return squared_errors(test[1], model.predict(corrected(test[0])))


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.sqrt(vector @ vector)
