"""Fitted attributes to and from the named entries of a schema, and the check of their shapes."""

import re
from collections.abc import Iterator, Mapping
from numbers import Integral
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

REQUIRED = object()
"""The default of an entry that must be stored."""

ABSENT = object()
"""The value of an entry that is not there."""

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
    """Return the schema of the items of a list, which are named by their numbers."""
    return {str(number): entry.parts["#"] for number in range(count)}


def _prefix_of_parts(prefix: str, key: str) -> str:
    return f"{prefix}{key}/" if key else prefix


def walk(schema: Schema, values: Mapping[str, Any], prefix: str = "") -> Iterator[Any]:
    """Yield the name, the entry and the value, perhaps `ABSENT`, of each thing to store."""
    for key, entry in schema.items():
        name = prefix + key
        value = values.get(entry.attribute or key, ABSENT)
        inner_prefix = _prefix_of_parts(prefix, key)
        if entry.kind is list:
            items = _numbered(entry, len(value))
            yield name, Entry(Integral, entry.shape), len(value)
            yield from walk(items, dict(zip(items, value, strict=True)), inner_prefix)
        elif not entry.parts or value is None:
            yield name, entry, value
        elif isinstance(value, entry.kind):
            yield from walk(entry.parts, vars(value), inner_prefix)
        elif entry.shape:  # a record with a shape may be an array instead
            yield name, entry._replace(kind="float"), value
        else:  # the attribute is unset, or holds the record of another entry
            yield name, entry._replace(kind="float"), ABSENT


def _built(key: str, entry: Entry, entries: Mapping[str, Any], prefix: str) -> Any:
    """Return the value of one entry, or `ABSENT`."""
    name = prefix + key
    is_list = entry.kind is list
    if is_list and entries.get(name, 0) > len(entries):
        raise ValueError(f"its entry {name!r} counts more items than are stored")
    parts = _numbered(entry, entries.get(name, 0)) if is_list else entry.parts
    fields = build(parts, entries, _prefix_of_parts(prefix, key))
    if not fields:
        return entries.get(name, ABSENT)
    return list(fields.values()) if is_list else entry.kind(**fields)


def build(schema: Schema, entries: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Undo `walk`. A group of which nothing is stored gets no defaults either."""
    values = {}
    for key, entry in schema.items():
        value = _built(key, entry, entries, prefix)
        if value is not ABSENT:
            values[entry.attribute or key] = value
    if not values:
        return values
    for key, entry in schema.items():
        attribute = entry.attribute or key
        if attribute in values or entry.default is REQUIRED:
            continue
        default = entry.default(values) if callable(entry.default) else entry.default
        if default is not ABSENT:
            values[attribute] = default
    return values


def _is_of_kind(value: Any, kind: Any) -> bool:
    if isinstance(kind, str):
        return bool(re.search(kind, str(getattr(value, "dtype", ""))))
    return isinstance(value, kind)


def _axes(name: str, entry: Entry, value: Any) -> list[tuple[str, int]]:
    """Return the symbol and the size of each of a value's axes, or raise ValueError."""
    if not _is_of_kind(value, entry.kind):
        raise ValueError(f"its entry {name!r} is missing, or of the wrong type")
    if entry.kind is dict:  # each array in it has a size of its own
        arrays = {key: item for key, item in value.items() if isinstance(item, np.ndarray)}
        return [(f"{name}/{key}", array.size) for key, array in arrays.items()]
    list_item = "/".join(name.split("/")[:2])  # such as "roots/0"
    symbols = entry.shape.replace("#", list_item).split()
    if not symbols or isinstance(value, float):
        return []
    sizes = [int(value)] if isinstance(value, Integral) else np.shape(value)
    return list(zip(symbols, sizes, strict=True))


def measure(schema: Schema, values: Mapping[str, Any], sizes: dict[str, int], whole: bool) -> None:
    """Add each symbol's size to `sizes`, or raise ValueError. Unless `whole`, any may be absent."""
    for name, entry, value in walk(schema, values):
        is_missing = value is None or value is ABSENT
        is_needed = whole and entry.default is REQUIRED
        if is_missing and not is_needed:
            continue
        for symbol, size in _axes(name, entry, value):
            if sizes.setdefault(symbol, size) != size:
                raise ValueError(f"its entry {name!r} has the wrong shape")
