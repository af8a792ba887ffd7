import jax
import numpy as np
import pandas as pd
import pytest
from helpers import latent_data

import jaxpls
from jaxpls import steps

COLUMNS = {"genes": slice(0, 20), "lipids": slice(20, 26)}


@pytest.fixture(scope="module")
def data():
    generator = np.random.default_rng(0)
    scores = generator.normal(size=(50, 4))
    X = scores @ generator.normal(size=(4, 26)) + generator.normal(size=(50, 26)) + 20
    return X, scores[:, :2] + generator.normal(0, 0.3, (50, 2))


def as_tables(X):
    return {name: pd.DataFrame(X[:, columns]).add_prefix("v") for name, columns in COLUMNS.items()}


def test_multiblock_pls_is_westerhuis_and_coenegrachts(data):
    X, Y = data
    model = jaxpls.fit(X, Y, 3, blocks=COLUMNS)
    Z, F = ((block - block.mean(0)) / block.std(0, ddof=1) for block in data)
    blocks = [Z[:, columns] / Z[:, columns].shape[1] ** 0.5 for columns in COLUMNS.values()]
    for a in range(3):
        u = F[:, 0]
        for _ in range(300):
            weights = [block.T @ u / np.linalg.norm(block.T @ u) for block in blocks]
            scores = np.stack([block @ w for block, w in zip(blocks, weights, strict=True)], 1)
            super_weights = scores.T @ u / np.linalg.norm(scores.T @ u)
            t = scores @ super_weights
            u = F @ (F.T @ t) / np.linalg.norm(F.T @ t)
        *blocks, F = (block - np.outer(t, t @ block) / (t @ t) for block in (*blocks, F))
        found = np.stack([each[:, a] for each in model.block_scores(X).values()], 1)
        np.testing.assert_allclose(abs(found), abs(scores), atol=1e-8)
        np.testing.assert_allclose(model.block_importance[:, a], super_weights**2, atol=1e-8)
        r2 = [1 - (block**2).sum() / 49 for block in blocks]
        np.testing.assert_allclose(model.block_r2x[:, a + 1], r2, atol=1e-8)
    assert list(model.to_frame("block_importance").index) == ["genes", "lipids"]


def test_a_dict_of_tables_is_matched_by_name(data, tmp_path):
    X, Y = data
    tables, expected = as_tables(X), jaxpls.fit(X, Y, 3, blocks=COLUMNS).predict(X)
    jaxpls.save(tmp_path / "model.npz", jaxpls.fit(tables, Y, 3))
    model = jaxpls.load(tmp_path / "model.npz")
    assert model.x_names[20] == "lipids:v0"
    turned = {name: table.iloc[:, ::-1] for name, table in reversed(tables.items())}
    np.testing.assert_allclose(model.predict(turned), expected)
    with pytest.raises(ValueError, match="X has nothing for the block 'lipids'"):
        model.predict({"genes": tables["genes"]})
    with pytest.raises(ValueError, match=r"indexes of X\['genes'\] and X\['lipids'\] disagree"):
        jaxpls.fit(tables | {"lipids": tables["lipids"][::-1]}, Y, 3)


def test_block_weights_replace_the_default_and_may_be_traced(data):
    def press(weight):
        weights = {"genes": 1, "lipids": weight}
        return jaxpls.cross_validate(*data, 2, blocks=COLUMNS, block_weight=weights).press

    expected = jaxpls.cross_validate(*data, 2, feature_weight=np.repeat([1, 3], [20, 6])).press
    np.testing.assert_allclose(press(3.0), expected)
    np.testing.assert_allclose(jax.jit(press)(3.0), expected, rtol=1e-4)


def test_steps_treat_each_block_apart(data, tmp_path):
    X, Y = data
    chains = {"genes": [steps.MSC(), steps.Keep(slice(5))], "lipids": [steps.Log()]}
    jaxpls.save(tmp_path / "model.npz", jaxpls.fit(as_tables(X), Y, 2, steps=chains))
    model = jaxpls.load(tmp_path / "model.npz")
    genes = jaxpls.fit(X[:, :20], Y, 1, steps=chains["genes"]).preprocess(X[:, :20])
    np.testing.assert_allclose(model.preprocess(as_tables(X)), np.c_[genes, np.log(X[:, 20:])])
    assert model.feature_names[4:6] == ["genes:v4", "lipids:v0"]

    folds, options = np.arange(50) % 2, {"blocks": COLUMNS, "steps": [steps.MSC()]}
    found = jaxpls.cross_validate(X, Y, 2, cv=folds, **options).predictions.reshape(3, 50, 2)
    expected = jaxpls.fit(X[::2], Y[::2], 2, **options).predict(X[1::2])
    np.testing.assert_allclose(found[2, 1::2], expected)


def test_sparse_keeps_a_count_in_each_block(data, tmp_path):
    method = jaxpls.Sparse({"lipids": 2, "genes": [5, 3]})
    jaxpls.save(tmp_path / "model.npz", jaxpls.fit(*data, 2, blocks=COLUMNS, method=method))
    is_kept = jaxpls.load(tmp_path / "model.npz").x_weights != 0
    assert is_kept[:20].sum(0).tolist() == [5, 3]
    assert is_kept[20:].sum(0).tolist() == [2, 2]
    with pytest.raises(ValueError, match=r"keep_x has .*but the blocks are \[\]"):
        jaxpls.fit(*data, 2, method=method)


def test_estimators_and_splits_take_blocks(data):
    options = {"blocks": COLUMNS, "block_weight": {"genes": 1, "lipids": 3}}
    found = jaxpls.sklearn.PLS(2, **options).fit(*data).predict(data[0])
    np.testing.assert_allclose(found, jaxpls.fit(*data, 2, **options).predict(data[0]))
    found, expected = (jaxpls.kennard_stone(X, 9)[0] for X in (as_tables(data[0]), data[0]))
    assert found.tolist() == expected.tolist()


def test_every_column_must_be_in_one_block(data):
    with pytest.raises(ValueError, match="one block, but 20 is in 0"):
        jaxpls.fit(*data, 2, blocks={"genes": range(20)})


@pytest.mark.parametrize("has_classes", [False, True])
def test_opls_with_several_targets(data, has_classes):
    X, Y = data
    Y = np.eye(3)[np.digitize(Y[:, 0], [-0.5, 0.5])] if has_classes else Y
    model, plain = jaxpls.fit(X, Y, 5, method=jaxpls.OPLS()), jaxpls.fit(X, Y, 5)
    T, F = model.transform(X), (Y - model.y_mean) / model.y_scale
    assert model.n_predictive == 2
    np.testing.assert_allclose(F.T @ T[:, 2:], 0, atol=1e-9)
    np.testing.assert_allclose(np.cov(T.T), np.diag(model.x_score_sd**2), atol=1e-9)
    fitted = T[:, :2] @ model.y_loadings[:, :2].T * model.y_scale + model.y_mean
    np.testing.assert_allclose(fitted, plain.predict(X), atol=1e-9)
    # The weights give the scores when X is deflated by the orthogonal components first.
    E = (X - model.x_mean) / model.x_scale
    for a in 2, 3, 4, 0, 1:
        np.testing.assert_allclose(E @ model.x_weights[:, a], T[:, a], atol=1e-9)
        E -= np.outer(T[:, a], model.x_loadings[:, a])
    np.testing.assert_allclose(model.r2x_per_component.sum(), plain.r2x[-1])


def test_multiblock_pls_is_process_improves(data):
    peers = pytest.importorskip("process_improve.multivariate.methods")
    tables, Y = as_tables(data[0]), pd.DataFrame(data[1])
    model, peer = jaxpls.fit(tables, Y, 3), peers.MBPLS(n_components=3).fit(tables, Y)
    pairs = [
        (model.predict(tables), peer.predictions_),
        (model.transform(tables), peer.super_scores_),
        (model.block_importance, peer.super_weights_**2),
        (model.block_r2x[:, 1:], peer.r2_x_per_block_cumulative_),
        *((own, peer.block_scores_[name]) for name, own in model.block_scores(tables).items()),
    ]
    for found, expected in pairs:
        np.testing.assert_allclose(abs(np.asarray(found)), abs(expected), atol=1e-6)


def test_steps_go_by_each_tables_own_names(data):
    tables, Y = as_tables(data[0]), data[1]
    model = jaxpls.fit(tables, Y, 2, steps={"genes": [steps.Keep(["v3", "v4"])]})
    assert model.feature_names[:3] == ["genes:v3", "genes:v4", "lipids:v0"]
    shuffled = {"nir1": tables["genes"].sort_index(axis=1), "nir2": tables["lipids"]}
    with pytest.raises(ValueError, match="wavelengths in order"):
        jaxpls.fit(shuffled, Y, 2, steps=[steps.Detrend()])


def test_a_stack_predicts_when_only_one_block_learns(data):
    X, Y = data
    options = {"blocks": COLUMNS, "steps": {"genes": [steps.MSC()]}}
    models = [jaxpls.fit(X[rows], Y[rows], 2, **options) for rows in (slice(25), slice(25, 50))]
    stack = jax.tree.map(lambda *leaves: np.stack(leaves), *models)
    np.testing.assert_allclose(stack.predict(X), [model.predict(X) for model in models])


def test_what_is_bound_to_blocks_refuses_other_columns(data):
    X, Y = data
    sparse, wider = jaxpls.Sparse({"genes": 3, "lipids": 2}), np.c_[X, X]
    model = jaxpls.fit(X, Y, 2, blocks=COLUMNS, steps=[steps.SNV()], method=sparse)
    with pytest.raises(ValueError, match="26 columns in all, not 52"):
        jaxpls.fit(wider, Y, 2, steps=model.steps)
    with pytest.raises(ValueError, match="each of 2 blocks"):
        jaxpls.fit(wider, Y, 2, method=model.method)
    with pytest.raises(ValueError, match="a count for each block"):
        jaxpls.fit(X, Y, 2, blocks=COLUMNS, method=jaxpls.Sparse({"genes": 3, "lipids": None}))


def test_a_class_without_weight_gets_no_predictive_component(data):
    labels = np.arange(50) % 3
    model = jaxpls.fit(data[0], np.eye(3)[labels], 4, method=jaxpls.OPLS(), sample_weight=labels)
    assert model.n_predictive == 1


@pytest.mark.parametrize("prefix", ["", "nir:"])
def test_new_tables_need_only_the_columns_that_their_block_keeps(prefix):
    x, y = latent_data(20, 6, 1)
    frame = pd.DataFrame(x, columns=[*"abcdef"])
    tables = {"nir": frame.iloc[:, :4].add_prefix(prefix), "mir": frame.iloc[:, 4:]}
    model = jaxpls.fit(tables, y, 2, steps={"nir": jaxpls.steps.Keep([0, 1])})
    fewer = tables | {"nir": tables["nir"].iloc[:, :2]}
    for rows in tables, fewer, pd.concat(fewer.values(), axis=1):
        np.testing.assert_allclose(model.predict(rows), model.predict(x))
