"""JAX's random keys as `random_state`."""

import jax
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, quick_jit

import jaxpls

X, Y = latent_data()


def press_on_its_folds(result):
    held, is_held = np.asarray(result.held), np.asarray(result.is_held)
    tests = [rows[is_real] for rows, is_real in zip(held, is_held, strict=True)]
    assert sorted(np.concatenate(tests)) == list(range(30))
    return textbook.refit_press(X, Y, 3, [(np.delete(np.arange(30), t), t) for t in tests])


def test_a_traced_key_redraws_the_folds_as_that_key_would(float64):
    def analyse(key):
        return jaxpls.cross_validate(X, Y, 3, cv=4, random_state=key)

    traced = quick_jit(analyse)
    first, second = (traced(jax.random.key(seed)) for seed in (0, 1))
    assert not np.array_equal(first.held, second.held)
    for key in jax.random.key(1), jax.random.PRNGKey(1):
        np.testing.assert_array_equal(analyse(key).held, second.held)
        assert_close(analyse(key).press, second.press)
    assert_close(second.press, press_on_its_folds(second))


@pytest.mark.slow
def test_mapped_keys_keep_groups_whole(float64):
    def analyse(key):
        return jaxpls.cross_validate(X, Y, 3, cv=4, groups=np.arange(30) % 10, random_state=key)

    results = jax.tree.map(np.asarray, jax.vmap(analyse)(jax.random.split(jax.random.key(0))))
    for number in range(2):
        result = jax.tree.map(lambda part, number=number: part[number], results)
        assert_close(result.press, press_on_its_folds(result))
        for rows, is_real in zip(result.held, result.is_held, strict=True):
            assert set(np.bincount(rows[is_real] % 10)) <= {0, 3}


def test_a_concrete_key_seeds_draws():
    first, again, other = (
        jaxpls.bootstrap(X, Y, 2, 10, random_state=jax.random.key(seed)).coef.draws
        for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    "call",
    [
        lambda key: jaxpls.cross_validate(X, Y, 2, groups=np.arange(30) % 7, random_state=key),
        lambda key: jaxpls.bootstrap(X, Y, 2, 10, random_state=key),
    ],
    ids=["unequal groups", "bootstrap"],
)
def test_where_a_key_cannot_be_traced_the_error_says_so(call):
    with pytest.raises(TypeError, match="pass a key or a seed that is not traced"):
        jax.eval_shape(call, jax.random.key(0))
