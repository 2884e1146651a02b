"""The model file: a zip of JSON and .npy arrays, which never runs code. See docs/model-file.md."""

import io
import json
import math
import warnings
import zipfile
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from rarebird.core.checks import DamagedState, require
from rarebird.core.errors import InputError
from rarebird.core.files import PathLike, atomic_write
from rarebird.core.limits import MODEL_UNPACKED_BYTES
from rarebird.core.notes import Note
from rarebird.model.base import Model
from rarebird.model.format1 import migrate
from rarebird.model.registry import method_class
from rarebird.model.state import Arrays, pack, resolve, unpack

FORMAT = "rarebird-model"
VERSION = 2
_MANIFEST = "model.json"
# By import string, so that opening a detector imports no classifier.
MODELS = {
    "detector": "rarebird.model.detector:DetectorModel",
    "classifier": "rarebird.model.classifier:ClassifierModel",
}
_KINDS = {location.partition(":")[2]: kind for kind, location in MODELS.items()}


def save(model: Model, path: PathLike) -> None:
    """Write a job's model to a file. Warns if the file will hold rows of the training data."""
    for note in write_model(model, path):
        warnings.warn(str(note), stacklevel=2)


def write_model(model: Model, path: PathLike) -> list[Note]:
    """Write a model file, and return what the user should know about it."""
    if not isinstance(model, Model):
        raise InputError(f"Save a result's .model, not a {type(model).__name__}.")
    arrays: Arrays = []
    kind = _KINDS[type(model).__name__]
    manifest = {"format": FORMAT, "version": VERSION, "kind": kind, "model": pack(model, arrays)}
    if sum(array.nbytes for array in arrays) > MODEL_UNPACKED_BYTES:
        raise InputError(_too_large(path))
    with (
        atomic_write(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_MANIFEST, json.dumps(manifest, allow_nan=False))
        for position, array in enumerate(arrays):
            with archive.open(f"{position}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(2, 0), allow_pickle=False)
    if model.holds_training_rows():
        text = f"{Path(path).name} holds rows of the training data. Share it as you would them."
        return [Note("model-holds-rows", text, "warning")]
    return []


def load(path: PathLike) -> Model:
    """Read a model file. Warns if the model should be trained again."""
    model = read_model(path)
    for note in model.notes():
        warnings.warn(str(note), stacklevel=2)
    return model


def read_model(path: PathLike) -> Model:
    """Read a model file, checking all of it before any kernel can see it."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except _Refusal as refusal:
        raise InputError(str(refusal)) from None
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:
        # Damage shows itself as almost any error from zipfile, zlib, json, NumPy or a check.
        part = f" (in {error})" if isinstance(error, DamagedState) else ""
        raise InputError(f"{path} is damaged{part}, or is not a rarebird model file.") from error


class _Refusal(Exception):
    """The file may be sound, but this release will not open it."""


def _too_large(path: PathLike) -> str:
    return f"{path} unpacks to over {MODEL_UNPACKED_BYTES >> 30} GB, the limit for a model file."


def _read(archive: zipfile.ZipFile, path: PathLike) -> Model:
    members = archive.infolist()
    if sum(member.file_size for member in members) > MODEL_UNPACKED_BYTES:
        raise _Refusal(_too_large(path))
    manifest = json.loads(archive.read(_MANIFEST))
    version = manifest["version"]
    require(manifest["format"] == FORMAT and type(version) is int and version > 0, "the header")
    if version > VERSION:
        raise _Refusal(
            f"{path} was saved by a newer rarebird (format {version}; this one reads up to "
            f"{VERSION}). Upgrade rarebird to open it."
        )
    arrays = [_read_array(archive.read(f"{position}.npy")) for position in range(len(members) - 1)]
    if version == 1:
        kind, data = migrate(manifest, arrays)
    else:
        kind, data = manifest["kind"], resolve(manifest["model"], arrays)
    return cast(Model, unpack(data, method_class(kind, MODELS)))


def _read_array(content: bytes) -> NDArray[Any]:
    """Read one .npy member, allocating no more than it really holds."""
    stream = io.BytesIO(content)
    require(npy.read_magic(stream) == (2, 0), "an array's header")
    shape, _, dtype = npy.read_array_header_2_0(stream)
    require(dtype.kind in "biufUM" and dtype.itemsize, "an array's type")
    require(math.prod(shape) * dtype.itemsize == len(content) - stream.tell(), "an array's size")
    stream.seek(0)
    array = npy.read_array(stream, allow_pickle=False)
    return np.require(array, dtype.newbyteorder("="), ("C", "W"))
