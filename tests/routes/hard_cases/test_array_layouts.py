import jax
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, quick_jit, shuffled_pairs

import jaxpls


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[:] = array
    return moved


def aligned(array):
    """At the boundary where XLA would use the caller's memory as it is."""
    memory = np.zeros(array.size + 8)
    moved = memory[-memory.ctypes.data % 64 // 8 :][: array.size].reshape(array.shape)
    moved[:] = array
    return moved


LAYOUTS = {
    "int8": lambda a: (a * 100 / np.abs(a).max()).astype(np.int8),
    "uint8": lambda a: (128 + a * 127 / np.abs(a).max()).astype(np.uint8),
    "bool": lambda a: a > np.median(a, axis=0),
    "Fortran order": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=0)[::-2],
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda a: a.astype(">f8"),
    "masked, with no masked cell": np.ma.masked_invalid,
}


def assert_is_textbook(X, Y):
    x, y = np.array(X, float), np.array(Y, float)
    expected = textbook.fit(x, y, 6).predict_path(x)[6]
    assert_close(jaxpls.fit(X, Y, 6).predict(X), expected)
    expected = textbook.refit_press(x, y, 6, shuffled_pairs(30))
    assert_close(jaxpls.cross_validate(X, Y, 6).press, expected)
    np.testing.assert_array_equal(X, x)
    np.testing.assert_array_equal(Y, y)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(route, layout):
    assert_is_textbook(*map(LAYOUTS[layout], latent_data()))


def test_int8_and_bool_under_jit():
    X, Y = latent_data()
    X, Y = LAYOUTS["int8"](X), LAYOUTS["bool"](Y)
    with jax.enable_x64(True):
        predictions = quick_jit(lambda X, Y: jaxpls.fit(X, Y, 6).predict(X))(X, Y)
    assert_close(predictions, textbook.fit(X, Y, 6).predict_path(X)[6])


def test_memory_mapped_files(route, tmp_path):
    for name, block in zip("xy", latent_data(), strict=True):
        np.save(tmp_path / f"{name}.npy", block)
    assert_is_textbook(*(np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in "xy"))


def test_results_share_no_memory_with_the_arguments(route):
    X, Y = map(aligned, latent_data(n=32))
    options = {"sample_weight": aligned(np.ones(32)), "feature_weight": aligned(np.ones(8))}
    labels = np.arange(32) % 5
    model = jaxpls.fit(X, Y, 6, **options)
    result = jaxpls.cross_validate(X, Y, 6, cv=labels, **options)

    def snapshot():
        return [a.copy() for a in (model.coef, model.intercept, result.q2, result.predictions)]

    before = snapshot()
    for argument in X, Y, labels, *options.values():
        argument[::2] = 3
    np.testing.assert_equal(snapshot(), before)
