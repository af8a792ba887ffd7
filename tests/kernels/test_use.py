"""The kernels on stacks and on either array library, and their part in a fit."""

import jax
import numpy as np
import pytest
from helpers import assert_close, counting_compiles, latent_data

import jaxpls
from jaxpls import kernels

# Each kernel's arguments, by their shapes.
SHAPES = {
    "center": [(9, 4), (9,)],
    "column_scale": [(4,), (4,)],
    "deflate": [(9, 4), (9,), (4,)],
    "is_constant": [(4,), (4,)],
    "loadings": [(9, 4), (9,), (9,)],
    "normalize": [(4,)],
    "rotation": [(4,), (2,), (2, 4)],
    "scores": [(9, 4), (4,)],
    "standardize": [(9, 4)],
    "svd_weights": [(4, 3)],
    "weight_sign": [(4,)],
}


def stacked_arguments(name, leading):
    rng = np.random.default_rng(0)
    return [rng.uniform(-0.5, 2, leading + shape) for shape in SHAPES[name]]


def apply(name, arguments):
    return [part * 1.0 for part in jax.tree.leaves(getattr(kernels, name)(*arguments))]


# A large stack finds its singular vectors in another way.
@pytest.mark.parametrize("leading", [(2, 3), (20,)], ids=str)
@pytest.mark.parametrize("name", SHAPES)
def test_numpy_takes_leading_axes_and_compiles_nothing(name, leading):
    arguments = stacked_arguments(name, leading)
    with counting_compiles() as compiled:
        stacks = apply(name, arguments)
    assert compiled == []
    assert {type(stack) for stack in stacks} == {np.ndarray}
    for index in np.ndindex(leading):
        for stack, alone in zip(stacks, apply(name, [a[index] for a in arguments]), strict=True):
            assert_close(stack[index], alone)


@pytest.mark.parametrize("leading", [(), pytest.param((2, 3), marks=pytest.mark.slow)], ids=str)
@pytest.mark.parametrize("name", SHAPES)
def test_jax_arrays_give_jax_arrays_with_the_same_values(name, leading):
    arguments = stacked_arguments(name, leading)
    with jax.enable_x64(True):
        results = jax.tree.leaves(getattr(kernels, name)(*jax.device_put(arguments)))
    for found, expected in zip(results, apply(name, arguments), strict=True):
        assert isinstance(found, jax.Array)
        assert_close(np.asarray(found, float), expected)


@pytest.mark.parametrize("name", ["svd_weights", "scores", "rotation", "deflate"])
def test_a_fit_is_made_of_the_public_kernels(name, monkeypatch):
    X, Y = latent_data()
    expected, kernel = jaxpls.fit(X, Y, 3).coef, getattr(kernels, name)

    def spoilt(first, *others, **keywords):
        return kernel(np.flip(first), *others, **keywords)

    monkeypatch.setattr(kernels, name, spoilt)
    assert not np.allclose(jaxpls.fit(X, Y, 3).coef, expected, rtol=0.01)
