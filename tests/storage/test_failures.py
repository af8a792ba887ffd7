import dataclasses
import io
import json
import pickle
import zipfile

import jax
import numpy as np
import pytest
from helpers import latent_data

import jaxpls
from jaxpls._storage import versions


@pytest.fixture(scope="module")
def model():
    return jaxpls.fit(*latent_data(), 2)


@pytest.fixture
def path(tmp_path, model):
    jaxpls.save(tmp_path / "model", model)
    return tmp_path / "model"


def rewrite(path, edit):
    """Apply `edit(header, entries)` to a saved file."""
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(entries.pop("header.json"))
    edit(header, entries)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (entries | {"header.json": json.dumps(header)}).items():
            archive.writestr(name, content)


def object_array():
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}], object))
    return buffer.getvalue()


def test_a_file_cut_off_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in 0, 2, *range(4, len(whole), 97), len(whole) - 1:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut off"):
            jaxpls.load(path)


def test_a_flipped_bit_is_noticed(path, model):
    content = bytearray(path.read_bytes())
    content[content.index(model.x_mean.tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="checksum of x_mean"):
        jaxpls.load(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write(b"x,y\n1,2\n"),
        lambda file: pickle.dump([1], file),
        lambda file: np.save(file, [1]),
        lambda file: np.savez(file, coef=[1]),
    ],
    ids=["csv", "pickle", "npy", "npz"],
)
def test_foreign_files_are_refused(path, write):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match=r"not a file that jaxpls\.save wrote"):
        jaxpls.load(path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda header, _: header.update(version=99), "version 99.*Upgrade"),
        (lambda header, _: header.update(version="1"), "damaged"),
        (lambda header, _: header.update(format="other"), "not a file that"),
        (lambda header, _: header.update(content=3), "holds no model"),
        (lambda header, _: header["content"].update(kind="pathlib.Path"), "does not know"),
        (lambda header, _: header["content"]["fields"].pop("scale"), "PLSModel has no 'scale'"),
        (lambda _, entries: entries.pop("x_mean.npy"), "'x_mean' is absent"),
        (lambda _, entries: entries.update({"x_mean.npy": object_array()}), "Object arrays"),
    ],
)
def test_an_altered_file_is_refused(path, edit, message):
    rewrite(path, edit)
    with pytest.raises(ValueError, match=message):
        jaxpls.load(path)


def test_only_an_older_file_is_migrated(path, model, monkeypatch):
    def double_the_mean(content, arrays):
        arrays["x_mean"] = 2 * arrays["x_mean"]

    monkeypatch.setattr(versions, "MIGRATIONS", [*versions.MIGRATIONS, double_the_mean])
    np.testing.assert_array_equal(jaxpls.load(path).x_mean, 2 * model.x_mean)
    jaxpls.save(path, model)
    np.testing.assert_array_equal(jaxpls.load(path).x_mean, model.x_mean)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, model, monkeypatch):
    def run_out_of_space(*_, **__):
        raise OSError("No space left")

    before = path.read_bytes()
    monkeypatch.setattr(np, "save", run_out_of_space)
    with pytest.raises(OSError, match="No space"):
        jaxpls.save(path, model.truncate(1))
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_the_bytes_and_the_permissions(path):
    path.chmod(0o600)
    before = path.read_bytes(), path.stat().st_mode
    jaxpls.save(path, jaxpls.load(path))
    assert (path.read_bytes(), path.stat().st_mode) == before


def test_what_cannot_be_saved_says_why(path, model):
    class Custom(jaxpls.Regression):
        pass

    custom = dataclasses.replace(model, options=model.options._replace(method=Custom()))
    with pytest.raises(TypeError, match="method is a Custom"):
        jaxpls.save(path, custom)
    with pytest.raises(TypeError, match=r"save\(path, model\)"):
        jaxpls.save(model, path)
    with pytest.raises(TypeError, match=r"Save its \.model"):
        jaxpls.save(path, jaxpls.Selection(2, model, None, "min", False))
    with pytest.raises(TypeError, match="traced"):
        jax.jit(lambda traced: jaxpls.save(path, traced))(model)
    with pytest.raises(FileNotFoundError, match="absent does not exist"):
        jaxpls.save(path.parent / "absent" / "model", model)
