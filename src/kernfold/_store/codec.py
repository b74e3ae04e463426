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


class UnsupportedValueError(Exception):
    """A value is not plain data."""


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
    if is_series(value) and [*value.index] != [*range(len(value))]:  # its labels count
        value = dict(zip(value.index.to_numpy(), value.tolist(), strict=True))
    if isinstance(value, Mapping):
        return {"kind": "dict", "items": [[inner(k), inner(v)] for k, v in value.items()]}
    if _KERNELS.get(kind := type(value).__name__.lstrip("_")) is type(value):
        fields = {
            f.name: inner(getattr(value, f.name)) for f in dataclasses.fields(value) if f.init
        }
        return {"kind": "kernel", "class": kind, "fields": fields}
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        parts = inner((rows.data, rows.indices, rows.indptr))
        return {"kind": "sparse", "shape": list(rows.shape), "parts": parts}
    if is_tensor(value) or is_dask(value) or hasattr(value, "__array__"):
        return _encode_array(np.asarray(to_host(value)), arrays, name)
    raise UnsupportedValueError(f"a {type(value).__name__}")


def _encode_array(value: Array, arrays: dict[str, Array], name: str) -> Any:
    described: dict[str, Any] = {"dtype": value.dtype.str, "shape": list(value.shape)}
    if value.dtype.kind in "UOT":
        described["dtype"] = "T" if value.dtype.kind == "T" else value.dtype.str
        items = [encode(item, arrays, name) for item in value.ravel().tolist()]
        return {"kind": "labels", **described, "items": items}
    if value.dtype.kind not in "biufmMS":
        raise UnsupportedValueError(f"an array of {value.dtype}")
    # BLAS rounds differently for the two memory orders, so the order is part of the model.
    transposed = value.flags.f_contiguous and not value.flags.c_contiguous
    flat = (value.T if transposed else value).ravel()
    key = f"{name}/{len(arrays)}" if name in arrays else name
    arrays[key] = flat if value.dtype.kind in "biuf" else flat.view(np.uint8)
    return {"kind": "array", **described, "order": "F" if transposed else "C", "key": key}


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
            return {k: inner(v) for k, v in node["fields"].items()}
        case "kernel" | "record":
            fields = {k: inner(v) for k, v in node["fields"].items()}
            return _KERNELS[node["class"].lstrip("_")](**fields)
        case "sparse":
            rows = sparse.csr_array(inner(node["parts"]), shape=tuple(node["shape"]))
            rows.check_format(full_check=True)
            return rows
        case "labels":
            items = [inner(item) for item in node["items"]]
            return np.array(items, dtype=node["dtype"]).reshape(node["shape"])
        case "array":
            flat = arrays[node["key"]].view(node["dtype"])
            return flat.reshape(node["shape"], order=node["order"])
    raise ValueError(f"unknown kind {node['kind']!r}")
