"""Bringing a stored model up to date: one pure function for each past format version."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..errors import ModelFileError

FORMAT_VERSION = 3

_FORMER_DEFAULTS = {"centered": False, "statistic": "error"}
"""What models did before an argument was added, where that is not the argument's default."""

_GROUPS_OF_1 = {
    "_axes_": "expansion",
    "_covariance_": "covariance",
    "_declared_": "declared",
    "_dtype_": "dtype",
    "_n_axes_": "n_axes",
    "_pivots_": "nystrom",
    "_projection_": "projection",
    "_settings_": "settings",
    "_source_": "source",
    "_spread_": "spread",
    "_waiting_": "waiting",
    "solve_report_": "report",
}
"""The name in version 2 of each attribute of version 1 that holds a record or is private."""


def _flat(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the entries of a record: a dictionary in a file, and an object in a pickle."""
    if name == "roots":
        yield name, len(value)
        value = dict(enumerate(value))
    fields = vars(value) if hasattr(value, "__dataclass_fields__") else value
    if not isinstance(fields, dict) or name.endswith(("/kernel", "/notes")):
        yield name, value
        return
    for field, inner in fields.items():
        inner_name = "" if field == "whitener" else f"{name}/{field}".lstrip("/")
        yield from _flat(inner_name, inner)


def _from_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Name the fields of the records, which version 1 stored as its classes had them."""
    learned = stored["learned"]
    groups = dict(_GROUPS_OF_1)
    groups["_model_"] = "" if "classes_" in learned else "expansion"
    sample_fields = dict(_flat("", learned.get("_sample_")))
    groups["_sample_"] = "rows" if "rows" in sample_fields else "moments"

    entries: dict[str, Any] = {}
    for name, value in learned.items():
        if name in groups:
            entries.update(_flat(groups[name], value))
        else:
            entries[name] = value
    by_feature = (f"source/notes/{note}" for note in ("positions", "low", "high", "typical"))
    sizes = dict.fromkeys(by_feature, learned.get("n_features_in_"))
    return {**stored, "format": 2, "entries": entries, "sizes": sizes}


def _from_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Keep every entry. Version 3 only adds some, which a reader of version 2 would overlook."""
    return {**stored, "format": 3}


_STEPS = {1: _from_1, 2: _from_2}


def check_version(version: int, what: str) -> None:
    """Refuse a model from a later release."""
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"{what} has format version {version}, and this kernfold reads up to {FORMAT_VERSION}. "
            "Upgrade kernfold to open it."
        )


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a stored model in the current version."""
    while stored["format"] != FORMAT_VERSION:
        stored = _STEPS[stored["format"]](stored)
    return stored


def absent_arguments(defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return the value of each of a class's arguments in a model stored before it was added."""
    return {name: _FORMER_DEFAULTS.get(name, default) for name, default in defaults.items()}
