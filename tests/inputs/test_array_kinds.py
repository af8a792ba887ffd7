import jax
import jax.numpy as jnp
import numpy as np
import pytest
import textbook
from helpers import assert_close, latent_data, shuffled_pairs

import jaxpls
from jaxpls._inputs import tables

X, Y = latent_data()
EXPECTED = textbook.fit(X, Y, 6)
PREDICTIONS = EXPECTED.predict_path(X)[6]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, lambda a: tuple(map(tuple, a)), list, lambda a: a.astype(object)],
    ids=["lists", "tuples", "list of arrays", "objects"],
)
def test_sequences(convert):
    model = jaxpls.fit(convert(X), convert(Y), 6)
    assert type(model.predict(convert(X))) is np.ndarray
    assert_close(model.predict(convert(X)), PREDICTIONS)


def test_jax_arrays_give_jax_arrays():
    x, y = jnp.asarray(X), jnp.asarray(Y)
    result = jaxpls.cross_validate(x, y, 6, cv=jnp.arange(30) % 5, sample_weight=jnp.ones(30))
    assert isinstance(result.press, jax.Array)
    assert_close(result.press, jaxpls.cross_validate(X, Y, 6, cv=np.arange(30) % 5).press, 1e-5)


@pytest.mark.parametrize("fitted_on", [np.asarray, jnp.asarray], ids=["numpy", "jax"])
@pytest.mark.parametrize(("given", "kind"), [(np.asarray, np.ndarray), (jnp.asarray, jax.Array)])
def test_predictions_are_of_the_kind_of_the_rows(fitted_on, given, kind):
    predictions = jaxpls.fit(fitted_on(X), fitted_on(Y), 6).predict(given(X))
    assert isinstance(predictions, kind)
    assert_close(predictions, PREDICTIONS, 1e-5)


def test_jax_options_with_host_data_keep_float64():
    model = jaxpls.fit(X, Y, jnp.array(6), scale=jnp.array(True), sample_weight=jnp.ones(30))
    assert_close(model.coef, EXPECTED.coef)


def test_a_list_of_traced_values():
    model = jaxpls.fit(X, Y, 6)
    predict = jax.jit(lambda last: model.predict([*X[0, :-1].tolist(), last]))
    assert_close(predict(X[0, -1]), PREDICTIONS[0], 1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-5)])
def test_torch_tensors(torch, dtype, tolerance):
    x, y = (torch.tensor(block, dtype=getattr(torch, dtype)) for block in (X, Y))
    model = jaxpls.fit(x, y, 6, sample_weight=torch.ones(30))
    for result in model.predict(x), model.transform(x), model.t2(x), model.predict_path(x):
        assert (type(result), result.dtype) == (torch.Tensor, x.dtype)
    assert_close(model.predict(x).numpy(), PREDICTIONS, tolerance)
    press = jaxpls.cross_validate(x, y, 6, groups=torch.arange(30)).press
    assert_close(press, textbook.refit_press(X, Y, 6, shuffled_pairs(30)), tolerance)


def test_torch_layouts_and_narrow_types(torch):
    model = jaxpls.fit(X, Y, 6)
    x = torch.tensor(X)
    for rows in x.T.contiguous().T, x[::2], x[:1].expand(4, 8), x.bfloat16(), x.half(), x.int():
        assert_close(model.predict(rows).numpy(), model.predict(rows.double().numpy()))


def test_a_slice_of_a_device_tensor_reaches_xla_in_a_buffer_of_its_own(monkeypatch):
    # NumPy stands in for CuPy. On a GPU, XLA refuses a buffer that starts inside another.
    handed, from_dlpack = [], jnp.from_dlpack
    monkeypatch.setattr(tables, "_DLPACK_HOST_MEMORY", ())
    monkeypatch.setattr(jnp, "from_dlpack", lambda flat: handed.append(flat) or from_dlpack(flat))
    rows = np.ascontiguousarray(X[:, :3])[1:]
    np.testing.assert_array_equal(tables._read_tensor("X", rows, np).values, rows)
    assert not np.shares_memory(handed[0], rows)


def test_a_torch_graph_is_not_dropped_silently(torch):
    x = torch.tensor(X, requires_grad=True)
    with pytest.raises(ValueError, match=r"X requires grad.*X\.detach\(\)"):
        jaxpls.fit(x, Y, 6)
    with pytest.raises(ValueError, match="X requires grad"):
        jaxpls.fit(X, Y, 6).predict(torch.nn.Parameter(x))


def test_torch_tensors_that_are_refused(torch):
    with pytest.raises(TypeError, match="X is sparse"):
        jaxpls.fit(torch.tensor(X).to_sparse(), Y, 2)
    with pytest.raises(TypeError, match="X is complex"):
        jaxpls.fit(torch.tensor(X + 1j), Y, 2)
