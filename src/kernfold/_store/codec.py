"""Values to and from JSON, with their arrays set aside. Nothing in the JSON names any code."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .. import kernels
from .._arrays import Array, is_dask, is_series, is_tensor, to_host

_KERNELS = {kind.__name__.lstrip("_"): kind for kind in kernels._CLASSES}

_ROOM_FOR_LABELS = 2**26
"""The bytes that a model's arrays of text may take when they are loaded, whatever its size."""

_ROOM_FOR_EACH_LABEL = 256
"""They may also take this for each label. NumPy pads them all to one width, at 4 bytes a letter."""


class UnsupportedValueError(Exception):
    """The argument or entry `name` holds something that is not plain data."""

    def __init__(self, name: str, what: str) -> None:
        super().__init__(
            f"The model cannot be saved: {name} holds {what}, and a model file holds only numbers "
            "and text. Give it a plain value, or use pickle."
        )
        self.name = name


def encode_all(values: Mapping[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    """Return what `encode` makes of each of some named values."""
    return {name: encode(value, arrays, name) for name, value in values.items()}


def encode(value: Any, arrays: dict[str, Array], name: str) -> Any:
    """Return `value` as JSON, and add the numeric arrays in it to `arrays`, under its `name`.

    All but None, a bool, an integer, a finite float and text becomes an object with a "kind".
    """

    def inner(item: Any) -> Any:
        return encode(item, arrays, name)

    if isinstance(value, np.generic):
        return {"kind": "scalar", "array": inner(np.array([value]))}
    if isinstance(value, float) and not math.isfinite(value):
        return {"kind": "float", "text": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        items = [inner(item) for item in value]
        return {"kind": "list" if isinstance(value, list) else "tuple", "items": items}
    if isinstance(value, bytes):
        return {"kind": "bytes", "text": value.hex()}
    if is_series(value) and list(value.index) != list(range(len(value))):
        # Its index holds labels, as that of priors may, so it is stored as a mapping.
        value = dict(zip(value.index.to_numpy(), value.tolist(), strict=True))
    if isinstance(value, Mapping):
        return {"kind": "dict", "items": [[inner(key), inner(item)] for key, item in value.items()]}
    class_name = type(value).__name__.lstrip("_")
    if _KERNELS.get(class_name) is type(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        fields = {field: inner(getattr(value, field)) for field in names}
        return {"kind": "kernel", "class": class_name, "fields": fields}
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        parts = inner((rows.data, rows.indices, rows.indptr))
        return {"kind": "sparse", "shape": list(rows.shape), "parts": parts}
    if is_tensor(value) or is_dask(value) or hasattr(value, "__array__"):
        return _encode_array(np.asarray(to_host(value)), arrays, name)
    raise UnsupportedValueError(name, f"a {type(value).__name__}")


def _encode_array(value: Array, arrays: dict[str, Array], name: str) -> Any:
    described: dict[str, Any] = {"dtype": value.dtype.str, "shape": list(value.shape)}
    if value.dtype.kind in "UOT":
        if value.dtype.kind == "T":  # NumPy's strings of any length, whose `str` is not a dtype
            described["dtype"] = "T"
        items = [encode(item, arrays, name) for item in value.ravel().tolist()]
        return {"kind": "labels", **described, "items": items}
    if value.dtype.kind not in "biufmMS":
        raise UnsupportedValueError(name, f"an array of {value.dtype}")
    # BLAS rounds differently for the two memory orders, so the order is part of the model.
    transposed = value.flags.f_contiguous and not value.flags.c_contiguous
    order: Any = "F" if transposed else "C"
    flat = value.ravel(order)
    key = f"{name}/{len(arrays)}" if name in arrays else name
    arrays[key] = flat if value.dtype.kind in "biuf" else flat.view(np.uint8)
    return {"kind": "array", **described, "order": order, "key": key}


def labels_fit(manifest: Any) -> bool:
    """Tell whether the arrays of text in some JSON, as wide as they are declared, have room."""
    room = _ROOM_FOR_LABELS
    pending = [manifest]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            pending += node.values()
            if node.get("kind") == "labels":
                room += len(node["items"]) * (_ROOM_FOR_EACH_LABEL - _label_type(node).itemsize)
    return room >= 0


def _label_type(node: dict[str, Any]) -> np.dtype[Any]:
    """Return the type of an array of labels. One with no width would take its longest label's."""
    dtype = np.dtype(node["dtype"])
    if dtype.kind not in "UOT" or (node["items"] and not dtype.itemsize):
        raise ValueError(f"labels of type {dtype}")
    return dtype


def decode(node: Any, arrays: Mapping[str, Array]) -> Any:
    """Undo `encode`. A node that does not fit raises KeyError, TypeError or ValueError."""

    def inner(item: Any) -> Any:
        return decode(item, arrays)

    if not isinstance(node, dict):
        return node
    match node["kind"]:
        case "scalar":
            return inner(node["array"])[0]
        case "float":
            return float(node["text"])
        case "bytes":
            return bytes.fromhex(node["text"])
        case "list":
            return [inner(item) for item in node["items"]]
        case "tuple":
            return tuple(inner(item) for item in node["items"])
        case "dict":
            return {inner(key): inner(item) for key, item in node["items"]}
        case "record" if node["class"].lstrip("_") not in _KERNELS:  # only in version 1
            return {field: inner(item) for field, item in node["fields"].items()}
        case "kernel" | "record":
            fields = {field: inner(item) for field, item in node["fields"].items()}
            return _KERNELS[node["class"].lstrip("_")](**fields)
        case "sparse":
            rows = sparse.csr_array(inner(node["parts"]), shape=tuple(node["shape"]))
            rows.check_format(full_check=True)
            return rows
        case "labels":
            items = [inner(item) for item in node["items"]]
            labels = np.fromiter(items, _label_type(node), len(items))
            return labels.reshape(node["shape"])
        case "array":
            flat = arrays[node["key"]].view(node["dtype"])
            return flat.reshape(node["shape"], order=node["order"])
    raise ValueError(f"unknown kind {node['kind']!r}")


def decoded_manifest(manifest: Mapping[str, Any], arrays: Mapping[str, Array]) -> dict[str, Any]:
    """Return a file's manifest with its values decoded. Version 1 calls its entries "learned"."""
    decoded = dict(manifest)
    for part in manifest.keys() & {"arguments", "entries", "learned"}:
        decoded[part] = {name: decode(node, arrays) for name, node in manifest[part].items()}
    return decoded
