"""A safetensors file with a JSON manifest and a checksum over both."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, BinaryIO, TypeAlias

import safetensors
import safetensors.numpy

from .._arrays import Array
from ..errors import ModelFileError
from .atomic import replacing
from .migrations import FORMAT_VERSION, check_version

Place: TypeAlias = str | os.PathLike[str] | BinaryIO


def _checksum(manifest: str, arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(manifest.encode())
    for key, array in sorted(arrays.items()):
        digest.update(f"{key} {array.dtype.str} {array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()


def _name(place: Place) -> str:
    name = os.fspath(place) if isinstance(place, str | os.PathLike) else getattr(place, "name", 0)
    return repr(name) if isinstance(name, str) else f"the {type(place).__name__} object"


def write(place: Place, manifest: Mapping[str, Any], arrays: dict[str, Array]) -> None:
    """Write a model file. At a path, any old one stays whole if that fails."""
    text = json.dumps({"format": FORMAT_VERSION, **manifest})
    content = safetensors.numpy.save(arrays, {"kernfold": text, "sha256": _checksum(text, arrays)})
    try:
        if hasattr(place, "write"):
            place.write(content)
        else:
            with replacing(place) as draft:
                draft.write_bytes(content)
    except (OSError, TypeError, ValueError) as error:
        raise ModelFileError(
            f"Cannot write the model to {_name(place)}: {getattr(error, 'strerror', 0) or error}. "
            "Choose a file in a folder that exists, can be written to, and has room, or one that "
            'is open in mode "wb".'
        ) from error


def _content(place: Place) -> bytes:
    """Return a file's bytes, or only the first few if it does not start as a model file does."""
    try:
        with nullcontext(place) if hasattr(place, "read") else open(os.fspath(place), "rb") as file:
            start = b"" + file.read(9)
            return start + file.read() if start[8:] == b"{" else start
    except (OSError, TypeError, ValueError) as error:
        raise ModelFileError(
            f"Cannot open {_name(place)}: {error}. Check the path, or give a file that is open in "
            'mode "rb". Bytes go in an io.BytesIO.'
        ) from error


def read(place: Place) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the manifest and the arrays of a model file, once their checksum is known to hold."""
    content, swapped = _content(place), {}

    def note_byte_order(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("kind") == "array" and node["dtype"][:2] in (">i", ">u", ">f"):
            swapped[node["key"]] = node["dtype"]
        return node

    try:
        # The header follows its length. safetensors gives its metadata only for a path.
        header = content[8 : 8 + int.from_bytes(content[:8], "little")]
        metadata = json.loads(header)["__metadata__"]
        manifest = json.loads(metadata["kernfold"], object_hook=note_byte_order)
        check_version(manifest["format"], _name(place))
        arrays = safetensors.numpy.load(content)
        # safetensors stores every array little-endian, whereas the checksum is of it as it was.
        arrays |= {key: arrays[key].astype(dtype) for key, dtype in swapped.items()}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise damaged(place) from error
    if metadata.get("sha256") != _checksum(metadata["kernfold"], arrays):
        raise damaged(place)
    return manifest, arrays


def damaged(place: Place) -> ModelFileError:
    """Return the error for a file that does not hold a whole model."""
    return ModelFileError(
        f"Cannot load {_name(place)}: it is damaged, or is not a kernfold model. Use a file that a "
        "model's save method wrote, or fit and save the model again."
    )
