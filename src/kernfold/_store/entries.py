"""Fitted attributes to and from the named entries of a schema, and the check of their shapes."""

import re
from collections.abc import Iterator, Mapping
from numbers import Integral
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

REQUIRED, ABSENT = object(), object()
Schema: TypeAlias = Mapping[str, "Entry"]


class Entry(NamedTuple):
    """One stored value, or a group of them whose names start with this one's and a slash.

    Attributes
    ----------
    kind : type or str
        The value's class, or for an array a pattern that the name of its dtype holds.
    shape : str
        A symbol for each axis of an array, or one for the value of an integer. A symbol stands
        for one size throughout a model, but "#" for one in each item of a list.
    default : object
        What stands in if it is not stored: a value, a function of the values of its group, or
        `ABSENT` to leave the attribute unset. Only an entry with a default may be None.
    attribute : str
        The attribute that holds it, if that has another name.
    bulky : bool
        Whether a compact file leaves it out.
    parts : mapping
        The fields of a record, or under "#" an item of a list. The name "" adds no prefix.
    """

    kind: Any
    shape: str = ""
    default: Any = REQUIRED
    attribute: str = ""
    bulky: bool = False
    parts: Schema = MappingProxyType({})


def _numbered(entry: Entry, count: int) -> Schema:
    return {str(number): entry.parts["#"] for number in range(count)}


def walk(schema: Schema, values: Mapping[str, Any], prefix: str = "") -> Iterator[Any]:
    """Yield the name, the entry and the value, perhaps `ABSENT`, of each thing to store."""
    for key, entry in schema.items():
        name, value = prefix + key, values.get(entry.attribute or key, ABSENT)
        inner = name + "/" * bool(key)
        if entry.kind is list:
            items = _numbered(entry, len(value))
            yield name, Entry(Integral, entry.shape), len(value)
            yield from walk(items, dict(zip(items, value, strict=True)), inner)
        elif not entry.parts or value is None:
            yield name, entry, value
        elif isinstance(value, entry.kind):
            yield from walk(entry.parts, vars(value), inner)
        else:  # a record with a shape may be an array instead
            yield name, entry._replace(kind="float"), value if entry.shape else ABSENT


def build(schema: Schema, entries: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Undo `walk`. A group of which nothing is stored gets no defaults either."""
    values = {}
    for key, entry in schema.items():
        name, attribute = prefix + key, entry.attribute or key
        parts = _numbered(entry, entries.get(name, 0)) if entry.kind is list else entry.parts
        if parts and (fields := build(parts, entries, name + "/" * bool(key))):
            values[attribute] = [*fields.values()] if entry.kind is list else entry.kind(**fields)
        elif name in entries:
            values[attribute] = entries[name]
    for key, entry in schema.items():
        default, attribute = entry.default, entry.attribute or key
        if values and attribute not in values and default is not REQUIRED and default is not ABSENT:
            values[attribute] = default(values) if callable(default) else default
    return values


def _axes(name: str, entry: Entry, value: Any) -> list[tuple[str, int]]:
    """Return the symbol and the size of each of a value's axes, or raise ValueError."""
    kind, symbols = entry.kind, entry.shape.replace("#", "/".join(name.split("/")[:2])).split()
    dtype = str(getattr(value, "dtype", ""))
    if not (re.search(kind, dtype) if isinstance(kind, str) else isinstance(value, kind)):
        raise ValueError(f"its entry {name!r} is missing, or of the wrong type")
    if kind is dict:  # each array in it has a size of its own
        return [(f"{name}/{k}", v.size) for k, v in value.items() if isinstance(v, np.ndarray)]
    if not symbols or isinstance(value, float):
        return []
    sizes = [int(value)] if isinstance(value, Integral) else np.shape(value)
    return [*zip(symbols, sizes, strict=True)]


def measure(schema: Schema, values: Mapping[str, Any], sizes: dict[str, int], whole: bool) -> None:
    """Add each symbol's size to `sizes`, or raise ValueError. Unless `whole`, any may be absent."""
    for name, entry, value in walk(schema, values):
        if (value is None or value is ABSENT) and (entry.default is not REQUIRED or not whole):
            continue
        if any(sizes.setdefault(s, size) != size for s, size in _axes(name, entry, value)):
            raise ValueError(f"its entry {name!r} has the wrong shape")
