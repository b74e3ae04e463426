"""A safetensors file with a JSON manifest and a checksum over both."""

import hashlib
import json
import os
from collections.abc import Mapping
from typing import Any

import safetensors
import safetensors.numpy

from .._arrays import Array
from ..errors import ModelFileError
from .atomic import replacing

FORMAT_VERSION = 1


def _checksum(manifest: str, arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(manifest.encode())
    for key, array in sorted(arrays.items()):
        digest.update(f"{key} {array.dtype.str} {array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()


def write(
    path: str | os.PathLike[str], manifest: Mapping[str, Any], arrays: dict[str, Array]
) -> None:
    """Write a model file, leaving any old one whole if that fails."""
    text = json.dumps({"format": FORMAT_VERSION, **manifest})
    metadata = {"kernfold": text, "sha256": _checksum(text, arrays)}
    try:
        with replacing(path) as draft:
            draft.write_bytes(safetensors.numpy.save(arrays, metadata))
    except OSError as error:
        raise ModelFileError(
            f"Cannot write the model to {os.fspath(path)!r}: {error.strerror}. Choose a file in a "
            "folder that exists, can be written to, and has room."
        ) from error


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the manifest and the arrays of a model file, once their checksum is known to hold."""
    name = os.fspath(path)
    try:
        with safetensors.safe_open(name, framework="numpy") as file:
            metadata = file.metadata() or {}
            manifest = json.loads(metadata["kernfold"])
            too_new = manifest["format"] > FORMAT_VERSION
            arrays = {} if too_new else {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise ModelFileError(f"Cannot open {name!r}: {error}. Check the path.") from error
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error
    if too_new:
        raise ModelFileError(
            f"{name!r} has format version {manifest['format']}, and this kernfold reads up to "
            f"{FORMAT_VERSION}. Upgrade kernfold to open it."
        )
    if metadata.get("sha256") != _checksum(metadata["kernfold"], arrays):
        raise damaged(path)
    return manifest, arrays


def damaged(path: str | os.PathLike[str]) -> ModelFileError:
    """Return the error for a file that does not hold a whole model."""
    return ModelFileError(
        f"{os.fspath(path)!r} is damaged, or is not a kernfold model. Use a file that a model's "
        "save method wrote, or fit and save the model again."
    )
