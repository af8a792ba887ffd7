"""Write and read the archive."""

import json
import math
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import jax
import numpy as np
from numpy.lib import format as npy

from .._backend.arrays import is_traced
from .._backend.devices import host_bytes
from .._results.estimators import fitted_part
from .._results.model import PLSModel
from .encoding import Json, decode, encode
from .layouts import CONTENTS
from .versions import current_version, migrate

_FORMAT = "jaxpls"
_HEADER = "header.json"
_ZIP_START = b"PK\x03\x04"
_SAVABLE = tuple(layout.cls for layout in CONTENTS.values())
_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save(path: str | os.PathLike[str], model: Any) -> None:
    """Write a model, a stack of models, a monitor, a classifier or moments to one file.

    Of a fitted estimator from `jaxpls.sklearn`, it writes the `classifier_` or else the `model_`.

    The file is an .npz archive that NumPy alone can read, and has exactly the name given. It
    appears whole or not at all: a failure leaves any earlier file as it was.
    """
    model = fitted_part(model)
    if type(model) not in _SAVABLE:
        advice = " Save its .model." if type(getattr(model, "model", None)) in _SAVABLE else ""
        raise TypeError(
            f"save(path, model) takes a {' or '.join(CONTENTS)}, "
            f"not a {type(model).__name__}.{advice}"
        )
    if is_traced(model):
        raise TypeError("A traced model cannot be saved. Return it from jit or vmap first.")
    arrays: dict[str, np.ndarray] = {}
    content = encode(model, "", arrays)
    try:
        decode(content, arrays)
    except ValueError as error:
        raise ValueError(
            f"This {type(model).__name__} could not be loaded again: {error}."
        ) from None
    header = {"format": _FORMAT, "version": current_version(), "content": content}
    arrays |= _plain_predictor(model)
    with _replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        # A ZipInfo has a fixed date, so equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, in this release or an earlier one. Its arrays are NumPy's.

    Nothing in the file is executed. A damaged, foreign or newer file raises a ValueError.
    """
    with open(path, "rb") as file:
        start = file.read(len(_ZIP_START))
        if not _ZIP_START.startswith(start):
            raise _foreign(path)
        with _reporting_damage(path):
            archive = zipfile.ZipFile(file)
            if (size := sum(entry.file_size for entry in archive.infolist())) > host_bytes():
                raise ValueError(f"it declares {size / 1e9:.1f} GB, more than fits in memory")
            header = json.loads(archive.read(_HEADER)) if _HEADER in archive.namelist() else None
        version = _read_version(path, header)
        with _reporting_damage(path):
            return _read_content(archive, version, header)


def _read_version(path: Any, header: Json) -> int:
    if not isinstance(header, dict) or header.get("format") != _FORMAT:
        raise _foreign(path)
    version = header.get("version")
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"{path} is damaged: its format version is {version!r}.")
    if version > current_version():
        raise ValueError(
            f"{path} has format version {version}, and this release of jaxpls reads up to "
            f"{current_version()}. Upgrade jaxpls."
        )
    return version


def _read_content(archive: zipfile.ZipFile, version: int, header: Json) -> Any:
    if damaged := archive.testzip():
        raise ValueError(f"the checksum of {damaged} is wrong")
    arrays = {
        name.removesuffix(".npy"): _read_array(archive, name)
        for name in archive.namelist()
        if name.endswith(".npy")
    }
    migrate(version, header["content"], arrays)
    model = decode(header["content"], arrays)
    if type(model) not in _SAVABLE:
        raise ValueError("it holds no model")
    return model


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """NumPy makes room for whatever an entry declares, so compare that with its size first."""
    with archive.open(name) as entry:
        is_first_version = npy.read_magic(entry) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(entry)
        size = archive.getinfo(name).file_size - entry.tell()
        if math.prod(shape) * dtype.itemsize > size:
            raise ValueError(f"{name} declares the shape {shape}, but holds only {size} bytes")
        entry.seek(0)
        return npy.read_array(entry, allow_pickle=False)


def _plain_predictor(model: Any) -> dict[str, np.ndarray]:
    """`coef` and `intercept`, for readers without jaxpls. Loading does not use them."""
    regression = getattr(model, "model", model)
    # With steps, a reader would apply them to raw rows.
    if not isinstance(regression, PLSModel) or regression.chain or not regression.is_linear:
        return {}
    regression = jax.tree.map(np.asarray, regression)  # Or x64 being off would round them.
    return {"coef": np.asarray(regression.coef), "intercept": np.asarray(regression.intercept)}


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` once it is complete and on disk."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a pipe, socket or device, which saving would replace.")
    path = path.resolve()  # Through a link, replace the file and keep the link.
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist.")
    partial = path.with_name(f".jaxpls-{secrets.token_hex(8)}.partial")
    try:
        with open(partial, "xb") as file:
            if path.is_file():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _reporting_damage(path: Any) -> Iterator[None]:
    try:
        yield
    except _SIGNS_OF_DAMAGE as error:
        cause = (
            "is cut off or damaged" if isinstance(error, zipfile.BadZipFile) else "is unreadable"
        )
        raise ValueError(f"{path} {cause}: {error}.") from error


def _foreign(path: Any) -> ValueError:
    return ValueError(f"{path} is not a file that jaxpls.save wrote.")
