import pickle
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_close, counting_compiles, latent_data

from jaxpls import Moments, row_batches
from jaxpls._inputs import batches
from jaxpls._results import scatter

X, Y = latent_data(120)
WEIGHT = np.random.default_rng(1).integers(0, 4, 120).astype(float)
X_NAMES, Y_NAMES = list("abcdefgh"), ["u", "v"]


def assert_describes(moments, X, Y, weight=None, tolerance=1e-13):
    weight = np.ones(len(X)) if weight is None else weight
    n, p = np.count_nonzero(weight), X.shape[1]
    rows, share = np.column_stack([X, Y]).astype(np.longdouble), weight / np.longdouble(sum(weight))
    mean = share @ rows
    centred = rows - mean - share @ (rows - mean)
    covariance = ((centred.T * share) @ centred * n / (n - 1)).astype(float)
    assert (moments.n_samples, moments.total_weight) == (n, weight.sum())
    assert_close(np.append(moments.x_mean, moments.y_mean), mean.astype(float), tolerance)
    assert_close(moments.x_covariance, covariance[:p, :p], tolerance)
    assert_close(moments.y_covariance, covariance[p:, p:], tolerance)
    assert_close(moments.cross_covariance, covariance[:p, p:], tolerance)


@pytest.mark.parametrize("batch_rows", [1, 7, 120])
@pytest.mark.parametrize("offset", [0, 1e8])
def test_any_batching_gives_the_moments_of_all_rows(batch_rows, offset):
    rows = X + offset, Y - offset, WEIGHT
    assert_describes(Moments.from_batches(row_batches(*rows, batch_rows=batch_rows)), *rows)


def test_update_and_merge_leave_their_inputs_alone():
    first, second = Moments.from_data(X[:10], Y[:10]), Moments.from_data(X[10:90], Y[10:90])
    third = Moments.from_data(X[90:], Y[90:])
    assert_describes(first.update(X[10:], Y[10:]), X, Y)
    assert_describes(third.merge(first, second), X, Y)
    assert_describes(first, X[:10], Y[:10])


def test_empty_and_weightless_batches_change_nothing():
    empty = Moments.from_data(X[:0], Y[:0])
    moments = empty.update(X * 1e30, Y, np.zeros(120)).update(X, Y).update(X[:0], Y[:0])
    assert empty.n_samples == 0
    assert_describes(moments, X, Y)


def test_a_light_outlier_batch_costs_the_mean_no_digits():
    outlier = X[:1] + 1e12, Y[:1], np.array([2.0**-80])
    moments = Moments.from_data(*outlier).update(X, Y)
    assert_describes(moments, *map(np.concatenate, zip(outlier, (X, Y, np.ones(120)), strict=True)))


@pytest.mark.parametrize("kind", ["float32", "int8", ">f8", "jax"])
def test_sums_are_float64_whatever_the_input(kind):
    x = jnp.asarray(X + 1e3) if kind == "jax" else (X * 3).astype(kind)
    moments = Moments.from_data(x, Y)
    assert isinstance(moments.x_covariance, np.ndarray)
    assert_describes(moments, np.asarray(x), Y)


def test_frames_are_matched_by_name():
    x, y = pd.DataFrame(X, columns=X_NAMES), pd.DataFrame(Y, columns=Y_NAMES)
    first = Moments.from_data(x[:50], y[:50])
    x_rest, y_rest = x.iloc[50:, ::-1], y.iloc[50:, ::-1]
    assert_describes(first.update(x_rest, y_rest), X, Y)
    assert_describes(first.merge(Moments.from_data(x_rest, y_rest)), X, Y)
    assert_describes(first.update(X[50:], Y[50:]), X, Y)
    assert_describes(Moments.from_batches(row_batches(x, y, batch_rows=50)), X, Y)
    polars = pl.DataFrame(X, X_NAMES, orient="row"), pl.DataFrame(Y, Y_NAMES, orient="row")
    assert_describes(Moments.from_batches(row_batches(*polars, batch_rows=50)), X, Y)
    with pytest.raises(ValueError, match="no column 'a'"):
        first.merge(Moments.from_data(x.rename(columns={"a": "z"}), y))


def test_moments_pickle_and_merge_under_jit():
    first, second = Moments.from_data(X[:50], Y[:50]), Moments.from_data(X[50:], Y[50:])
    assert_describes(pickle.loads(pickle.dumps(first)).merge(second), X, Y)
    with jax.enable_x64(True):
        merged = jax.jit(Moments.merge)(first, second)
    assert_describes(merged.update(X[:0], Y[:0]), X, Y)
    with pytest.raises(TypeError, match="rounded to float32"):
        jax.jit(Moments.merge)(first, second)


def test_a_memory_mapped_array_is_read_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_PIECE_ELEMENTS", 2**14)
    monkeypatch.setattr(scatter, "BLOCK_ELEMENTS", 2**14)
    x, y = latent_data(2**16)
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    Moments.from_data(mapped[:1024], y[:1024])
    tracemalloc.start()
    moments = Moments.from_data(mapped, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert_describes(moments, x, y)
    assert all(np.shares_memory(part, mapped) for part, _ in row_batches(mapped, y))


def test_batches_of_changing_size_share_a_program():
    Moments.from_data(X, Y)
    with counting_compiles() as compiled:
        Moments.from_batches((X[:n], Y[:n]) for n in range(1, 120))
    assert not compiled


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ([], ValueError, "only once"),
        (X, TypeError, "row_batches"),
        ((X, Y), TypeError, "Batch 0 must be"),
        ([(X, Y), (X[:, :3], Y)], ValueError, "X of batch 1 has 3 column.* have 8"),
        ([(X, Y), (X, Y[:5])], ValueError, "120 rows, but Y of batch 1 has 5"),
        ([(X, Y, -WEIGHT)], ValueError, "sample_weight of batch 0 must be 0 or more"),
        (
            [(X, Y), (np.where(X[7, 2] == X, np.nan, X), Y)],
            ValueError,
            "X of batch 1 has a missing value at row 7, column 2",
        ),
    ],
)
def test_bad_batches_are_named(given, error, message):
    with pytest.raises(error, match=message):
        Moments.from_batches(given)


def test_row_batches_checks_lengths_at_once():
    with pytest.raises(ValueError, match="120 rows, but sample_weight has 3"):
        row_batches(X, Y, [1, 2, 3])


def test_traced_batches_are_refused():
    with pytest.raises(TypeError, match="cannot be traced"):
        jax.jit(Moments.from_data)(X, Y)
