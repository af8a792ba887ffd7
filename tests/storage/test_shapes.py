"""Files with good checksums and wrong contents, and places that cannot take a file."""

import io
import json
import os
import zipfile

import numpy as np
import pytest
from helpers import latent_data

import jaxpls
from jaxpls import steps
from jaxpls._pls.kernel import Kernel
from jaxpls._pls.local import Local

X, Y = latent_data()
MAKERS = {
    "model": lambda: jaxpls.fit(X, Y, 3),
    "steps": lambda: jaxpls.fit(X, Y, 2, steps=[steps.Keep([0, 2, 3, 5, 7]), steps.MSC()]),
    "kernel": lambda: jaxpls.fit(X, Y, 2, method=Kernel("rbf")),
    "local": lambda: jaxpls.fit(X, Y, 2, method=Local(n_neighbors=10)),
    "monitor": lambda: jaxpls.calibrate(X, Y, 3),
    "classifier": lambda: jaxpls.fit_classifier(X, np.arange(30) % 3, 2),
    "moments": lambda: jaxpls.Moments.from_data(X, Y),
}


def entries_of(path, result):
    jaxpls.save(path, result)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def load_with(path, entries, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return jaxpls.load(path)


def as_entry(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *(("model", name) for name in ("x_mean", "x_scale", "y_nested_loadings", "n_effective")),
        *(("monitor", name) for name in ("model.x_nested_rotations", "half_width", "t2_limit")),
        ("monitor", "mean_spe"),
        *(("classifier", name) for name in ("confusion", "t2_limit", "spe_limit")),
        ("kernel", "steps.steps.0.gain"),
        ("local", "library.y"),
        *(("moments", name) for name in ("factor", "mean", "total_weight")),
    ],
)
def test_an_array_of_the_wrong_shape_or_type(tmp_path, kind, name):
    path, name = tmp_path / "file", f"{name}.npy"
    entries = entries_of(path, MAKERS[kind]())
    right = np.load(io.BytesIO(entries[name]))
    for wrong in right.ravel()[:1], right[None], right.astype(str), right.astype(complex):
        with pytest.raises(ValueError, match=r"has shape|is not an array of"):
            load_with(path, entries | {name: as_entry(wrong)})


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        ("model", "x_names", ["a", "b"]),
        ("model", "y_names", ["a", "a"]),
        ("model", "y_names", "ab"),
        ("steps", "x_names", list("abcde")),
        ("model", "y_is_vector", True),
        ("model", "method", "Regression"),
        ("model", "x_scale", 3.0),
        ("monitor", "model", None),
        ("classifier", "classes", [0, 1]),
        ("moments", "n_features", 7),
    ],
)
def test_a_field_that_does_not_fit(tmp_path, kind, field, value):
    entries = entries_of(tmp_path / "file", MAKERS[kind]())
    header = json.loads(entries["header.json"])
    header["content"]["fields"][field] = value
    with pytest.raises(ValueError, match=r"is unreadable: it"):
        load_with(tmp_path / "file", entries | {"header.json": json.dumps(header)})


def test_a_step_that_has_learnt_another_width(tmp_path):
    entries = entries_of(tmp_path / "file", MAKERS["steps"]())
    with pytest.raises(ValueError, match=r"MSC has shape \(1,\), for 5 columns"):
        load_with(tmp_path / "file", entries | {"steps.steps.1.reference.npy": as_entry([1.0])})


def test_an_array_that_declares_8_terabytes(tmp_path):
    entries, huge = entries_of(tmp_path / "file", MAKERS["model"]()), io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(huge, header)
    with pytest.raises(ValueError, match=r"x_scale\.npy declares the shape \(1000000000000,\)"):
        load_with(tmp_path / "file", entries | {"x_scale.npy": huge.getvalue()})


def test_a_compressed_file_opens_if_it_fits_in_memory(tmp_path, monkeypatch):
    path, model = tmp_path / "file", MAKERS["model"]()
    entries = entries_of(path, model)
    np.testing.assert_array_equal(load_with(path, entries, zipfile.ZIP_DEFLATED).coef, model.coef)
    monkeypatch.setattr("jaxpls._storage.files.host_bytes", lambda: 1000)
    with pytest.raises(ValueError, match="more than fits in memory"):
        jaxpls.load(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_only_a_file_is_replaced(tmp_path):
    pipe, link, model = tmp_path / "pipe", tmp_path / "link", MAKERS["model"]()
    os.mkfifo(pipe)
    link.symlink_to(pipe)
    for path in pipe, link:
        with pytest.raises(ValueError, match="pipe, socket or device"):
            jaxpls.save(path, model)
    with pytest.raises(IsADirectoryError, match="is a folder"):
        jaxpls.save(tmp_path, model)
    assert pipe.is_fifo() and sorted(tmp_path.iterdir()) == [link, pipe]
