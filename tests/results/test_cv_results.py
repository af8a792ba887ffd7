"""The members of `CVResult`, worked out from refitted predictions."""

import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, shuffled_pairs

import jaxpls

X, Y = latent_data()
Y = Y * [1, 50]
ROWS = np.arange(30)
SCHEMES = {
    "once": shuffled_pairs(30),
    "twice": shuffled_pairs(30, 5, 2),
    "some rows never": [(ROWS[:end], ROWS[end : end + 6]) for end in range(14, 24, 2)],
}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_members(route, scheme):
    pairs = SCHEMES[scheme]
    result = jaxpls.cross_validate(X, Y, 6, cv=pairs)
    paths = textbook.refit_predictions(X, Y, 6, pairs)
    held = np.concatenate([test for _, test in pairs])
    squares = np.array(
        [(path - Y[test]) ** 2 for path, (_, test) in zip(paths, pairs, strict=True)]
    )
    press, tss = squares.sum(axis=(0, 2)), ((Y[held] - Y.mean(axis=0)) ** 2).sum(axis=0)

    assert_close(result.press, press)
    assert_close(result.rmsecv, np.sqrt(press / len(held)))
    assert_close(result.rmsecv_total, np.sqrt(squares.mean(axis=(0, 2, 3))))
    assert_close(result.q2, 1 - press / tss)
    assert_close(result.q2_total, 1 - press.sum(axis=1) / tss.sum())
    assert_close(result.q2_scaled_total, (1 - press / tss).mean(axis=1))
    assert_close(result.loss, (press / tss).mean(axis=1))
    assert_close(result.fold_rmse, np.sqrt(squares.mean(axis=2)))
    assert_close(result.fold_predictions, paths)

    first_time = np.full((7, 30, 2), np.nan)
    for path, (_, test) in reversed(list(zip(paths, pairs, strict=True))):
        first_time[:, test] = path
    np.testing.assert_allclose(result.predictions, first_time, rtol=0, atol=1e-10 * Y.max())


def test_the_standard_error_comes_from_the_spread_between_folds():
    result = jaxpls.cross_validate(X, Y, 6)
    fold_mse = result.fold_rmse**2
    assert_close(
        result.standard_error, fold_mse.std(axis=0, ddof=1) / np.sqrt(5) / (2 * result.rmsecv)
    )
    fold_loss = (fold_mse / Y.var(axis=0)).mean(axis=2)
    assert_close(result.loss_standard_error, fold_loss.std(axis=0, ddof=1) / np.sqrt(5))


def test_the_standard_error_does_not_shrink_with_repeats():
    result = jaxpls.cross_validate(X, Y, 6, n_repeats=10)
    fold_loss = (result.fold_rmse**2 / Y.var(axis=0)).mean(axis=2)
    assert_close(result.loss_standard_error, fold_loss.std(axis=0, ddof=1) / np.sqrt(5))


@pytest.mark.parametrize("kind", ["weights", "replicates"])
def test_the_standard_error_matches_the_spread_between_data_sets(kind):
    sizes, found = np.resize([1, 1, 1, 1, 12], 40), []
    rows = np.arange(40).repeat(sizes if kind == "replicates" else 1)
    weight = sizes if kind == "weights" else None
    for seed in range(300):
        y = np.random.default_rng(seed).uniform(size=40)[rows]
        arguments = {"cv": rows, "sample_weight": weight, "center": False}
        result = jaxpls.cross_validate(rows, y, 0, **arguments)
        mean_square, error = result.rmsecv**2, 2 * result.rmsecv * result.standard_error
        found.append([mean_square.item(), error.item()])
    mean_squares, errors = np.transpose(found)
    assert np.mean(errors**2) ** 0.5 == pytest.approx(mean_squares.std(), rel=0.12)


def test_the_loss_pools_unscaled_targets():
    result = jaxpls.cross_validate(X, Y, 6, scale_y=False)
    assert_close(result.loss, 1 - result.q2_total)


def test_a_vector_target_keeps_its_axis_in_curves_but_not_in_predictions():
    vector, column = (jaxpls.cross_validate(X, y, 6) for y in (Y[:, 0], Y[:, :1]))
    assert_close(vector.press, textbook.refit_press(X, Y[:, 0], 6, shuffled_pairs(30)))
    assert vector.rmsecv.shape == vector.q2.shape == (7, 1)
    assert_close(vector.predictions, column.predictions[..., 0])
