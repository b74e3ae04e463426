"""Values to and from JSON, with their arrays set aside. Nothing in the JSON names any code."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .._arrays import Array, host, is_dask, is_tensor


class UnsupportedValueError(Exception):
    """A value is not plain data."""


def encode(value: Any, arrays: dict[str, Array], records: Mapping[str, type]) -> Any:
    """Return `value` as JSON, and add the numeric arrays in it to `arrays`.

    Only the dataclasses in `records` are accepted. Everything but None, a bool, an integer, a
    finite float and text becomes an object with a "kind".
    """

    def inner(item: Any) -> Any:
        return encode(item, arrays, records)

    if isinstance(value, np.generic):
        return {"kind": "scalar", "array": inner(np.array([value]))}
    if isinstance(value, float) and not math.isfinite(value):
        return {"kind": "float", "text": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        items = [inner(item) for item in value]
        return {"kind": "list" if isinstance(value, list) else "tuple", "items": items}
    if isinstance(value, dict):
        return {"kind": "dict", "items": [[inner(k), inner(v)] for k, v in value.items()]}
    if (kind := records.get(type(value).__name__)) is type(value):
        fields = {f.name: inner(getattr(value, f.name)) for f in dataclasses.fields(kind)}
        return {"kind": "record", "class": type(value).__name__, "fields": fields}
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        parts = inner((rows.data, rows.indices, rows.indptr))
        return {"kind": "sparse", "shape": list(rows.shape), "parts": parts}
    if is_tensor(value) or is_dask(value) or hasattr(value, "__array__"):
        return _encode_array(np.asarray(host(value)), arrays, records)
    raise UnsupportedValueError(f"a {type(value).__name__}")


def _encode_array(value: Array, arrays: dict[str, Array], records: Mapping[str, type]) -> Any:
    described: dict[str, Any] = {"dtype": value.dtype.str, "shape": list(value.shape)}
    if value.dtype.kind in "UO":
        items = [encode(item, arrays, records) for item in value.ravel().tolist()]
        return {"kind": "labels", **described, "items": items}
    if value.dtype.kind not in "biufmMS":
        raise UnsupportedValueError(f"an array of {value.dtype}")
    # BLAS rounds differently for the two memory orders, so the order is part of the model.
    transposed = value.flags.f_contiguous and not value.flags.c_contiguous
    flat = (value.T if transposed else value).ravel()
    key = str(len(arrays))
    arrays[key] = flat if value.dtype.kind in "biuf" else flat.view(np.uint8)
    return {"kind": "array", **described, "order": "F" if transposed else "C", "key": key}


def decode(node: Any, arrays: Mapping[str, Array], records: Mapping[str, type]) -> Any:
    """Undo `encode`. A node that does not fit raises KeyError, TypeError or ValueError."""

    def inner(item: Any) -> Any:
        return decode(item, arrays, records)

    if not isinstance(node, dict):
        return node
    match node["kind"]:
        case "scalar":
            return inner(node["array"])[0]
        case "float":
            return float(node["text"])
        case "list":
            return [inner(item) for item in node["items"]]
        case "tuple":
            return tuple(inner(item) for item in node["items"])
        case "dict":
            return {inner(key): inner(item) for key, item in node["items"]}
        case "record":
            return records[node["class"]](**{k: inner(v) for k, v in node["fields"].items()})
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
