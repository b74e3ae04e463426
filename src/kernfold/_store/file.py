"""A safetensors file with a JSON manifest and a checksum over both."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from typing import Any, BinaryIO, TypeAlias

import safetensors
import safetensors.numpy

from .._arrays import Array
from ..errors import ModelFileError
from .atomic import replacing
from .codec import labels_fit
from .migrations import FORMAT_VERSION, check_version

Place: TypeAlias = str | os.PathLike[str] | BinaryIO

_LENGTH_BYTES = 8
"""A safetensors file starts with the length of its JSON header, in so many bytes."""

_LONG_LABELS = "its labels are declared so long that they would take over 64 MiB"

DAMAGE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What Python raises on JSON that is not shaped as a model's, or is nested too deep to follow."""


def _checksum(manifest: str, arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(manifest.encode())
    for key, array in sorted(arrays.items()):
        digest.update(f"{key} {array.dtype.str} {array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()


def _name(place: Place) -> str:
    """Return a path or an open file as a message shows it."""
    is_path = isinstance(place, str | os.PathLike)
    name = os.fspath(place) if is_path else getattr(place, "name", None)  # type: ignore[arg-type]
    return repr(name) if isinstance(name, str) else f"the {type(place).__name__} object"


def write(place: Place, manifest: Mapping[str, Any], arrays: dict[str, Array]) -> None:
    """Write a model file. At a path, any old one stays whole if that fails."""
    if not labels_fit(dict(manifest)):
        raise ModelFileError(
            f"The model cannot be saved: {_LONG_LABELS}. Fit it to shorter labels, or to an array "
            "of dtype object."
        )
    text = json.dumps({"format": FORMAT_VERSION, **manifest})
    metadata = {"kernfold": text, "sha256": _checksum(text, arrays)}
    content = safetensors.numpy.save(arrays, metadata)
    try:
        if hasattr(place, "write"):
            place.write(content)
        else:
            with replacing(place) as draft:
                draft.write_bytes(content)
    except (OSError, TypeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ModelFileError(
            f"Cannot write the model to {_name(place)}: {cause}. "
            "Choose a file in a folder that exists, can be written to, and has room, or one that "
            'is open in mode "wb".'
        ) from error


def _read_if_model(file: Any) -> bytes:
    """Return a file's bytes, or only the first few if it does not start as a model file does."""
    start = file.read(_LENGTH_BYTES + 1)
    if not isinstance(start, bytes):
        raise TypeError("it gives text")
    is_json = start[_LENGTH_BYTES:] == b"{"
    return start + file.read() if is_json else start


def _content(place: Place) -> bytes:
    try:
        if hasattr(place, "read"):
            return _read_if_model(place)
        with open(os.fspath(place), "rb") as file:
            return _read_if_model(file)
    except (OSError, TypeError, ValueError) as error:
        raise ModelFileError(
            f"Cannot open {_name(place)}: {error}. Check the path, or give a file that is open in "
            'mode "rb". Bytes go in an io.BytesIO.'
        ) from error


def read(place: Place) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the manifest and the arrays of a model file, once their checksum is known to hold."""
    content = _content(place)
    big_endian = {}

    def note_byte_order(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("kind") == "array" and re.fullmatch(r">[iuf]\d\d?", node["dtype"]):
            big_endian[node["key"]] = node["dtype"]
        return node

    try:
        # safetensors gives the metadata only of a file that has a path, so it is read here.
        length = int.from_bytes(content[:_LENGTH_BYTES], "little")
        header = content[_LENGTH_BYTES : _LENGTH_BYTES + length]
        metadata = json.loads(header)["__metadata__"]
        manifest = json.loads(metadata["kernfold"], object_hook=note_byte_order)
        check_version(manifest["format"], _name(place))
        arrays = safetensors.numpy.load(content)
        # safetensors stores every array little-endian, whereas the checksum is of it as it was.
        arrays |= {key: arrays[key].astype(dtype) for key, dtype in big_endian.items()}
        is_whole = metadata["sha256"] == _checksum(metadata["kernfold"], arrays)
        has_room = labels_fit(manifest)
    except (safetensors.SafetensorError, *DAMAGE) as error:
        raise damaged(place) from error
    if not is_whole:
        raise damaged(place)
    if not has_room:
        raise ModelFileError(
            f"Cannot load {_name(place)}: {_LONG_LABELS}. Fit the model again, to shorter labels."
        )
    return manifest, arrays


def damaged(place: Place) -> ModelFileError:
    """Return the error for a file that does not hold a whole model."""
    return ModelFileError(
        f"Cannot load {_name(place)}: it is damaged, or is not a kernfold model. Use a file that a "
        "model's save method wrote, or fit and save the model again."
    )
