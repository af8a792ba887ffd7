"""What OPLS reports describes the scores that `transform` gives."""

import jax
import numpy as np
import pytest
from helpers import assert_close, latent_data

import jaxpls

X, Y = latent_data()
y = Y[:, 0]


def sums_of_squares(scores, block):
    """What each score removes from each column, by plain regression."""
    return (block.T @ scores) ** 2 / (scores**2).sum(axis=0)


@pytest.mark.parametrize("scale", [True, False])
def test_shares_are_those_of_the_scores(scale):
    model = jaxpls.fit(X, y, 3, method=jaxpls.OPLS(), scale=scale)
    block = (X - model.x_mean) / model.x_scale
    removed = sums_of_squares(model.transform(X), block)
    assert model.n_predictive == 1
    assert_close(model.x_explained, removed / (block**2).sum(axis=0)[:, None])
    assert_close(model.r2x_predictive, removed[:, 0].sum() / (block**2).sum())
    assert_close(model.r2x_orthogonal, removed[:, 1:].sum(axis=0) / (block**2).sum())
    assert_close(model.r2y_per_component, [model.r2y[-1], 0, 0])
    assert_close(model.transform_y(y)[:, 1:] + 1, np.ones((30, 2)), 0)


def test_vip_weights_unit_loadings_by_what_they_explain():
    model = jaxpls.fit(X, y, 3, method=jaxpls.OPLS())
    squares = model.x_loadings**2 / (model.x_loadings**2).sum(axis=0)
    assert_close(model.vip_predictive**2, 8 * squares[:, 0])
    expected = np.average(squares[:, 1:], axis=1, weights=model.r2x_orthogonal)
    assert_close(model.vip_orthogonal**2, 8 * expected)
    assert not model.truncate(1).vip_orthogonal.any()
    assert not model.truncate(0).vip_predictive.any()


def test_shares_add_up_with_holes_and_a_constant_column():
    x = X.copy()
    x[[1, 4, 20], [0, 3, 5]], x[:, 7] = np.nan, 2
    model = jaxpls.fit(x, y, 3, method=jaxpls.OPLS(), missing="skip")
    assert_close(model.r2x_predictive + model.r2x_orthogonal.sum(), model.r2x[-1])
    assert_close(np.mean(model.vip_predictive[:7] ** 2), 1.0)


def test_a_stack_keeps_its_axis():
    models = [jaxpls.fit(X, target, 3, method=jaxpls.OPLS()) for target in Y.T]
    stack = jax.tree.map(lambda *leaves: np.stack(leaves), *models)
    for member in "r2x_predictive", "r2x_orthogonal", "vip_predictive", "vip_orthogonal":
        assert_close(getattr(stack, member), [getattr(model, member) for model in models])


def test_other_methods_have_only_predictive_components():
    model = jaxpls.fit(X, Y, 3)
    assert model.n_predictive == 3
    assert_close(model.r2x_per_component, np.diff(model.r2x))
    with pytest.raises(AttributeError, match="OPLS"):
        _ = model.vip_predictive
