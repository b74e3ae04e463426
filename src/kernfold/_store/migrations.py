"""One pure function for each past format version, which gives a stored model in the next."""

from collections.abc import Iterator
from typing import Any

from ..errors import ModelFileError

FORMAT_VERSION = 3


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
        yield from _flat("" if field == "whitener" else f"{name}/{field}".lstrip("/"), inner)


def _from_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Name the fields of the records, which version 1 stored as its classes had them."""
    learned, entries = stored["learned"], dict[str, Any]()
    plain = "source spread settings declared waiting dtype n_axes projection covariance"
    renamed = {f"_{name}_": name for name in plain.split()}
    renamed |= {"_axes_": "expansion", "_pivots_": "nystrom", "solve_report_": "report"}
    renamed["_model_"] = "" if "classes_" in learned else "expansion"
    sample = dict(_flat("", learned.get("_sample_")))
    renamed["_sample_"] = "rows" if "rows" in sample else "moments"
    for name, value in learned.items():
        entries.update(_flat(renamed[name], value) if name in renamed else {name: value})
    by_feature = (f"source/notes/{note}" for note in ("positions", "low", "high", "typical"))
    sizes = dict.fromkeys(by_feature, learned.get("n_features_in_"))
    return {**stored, "format": 2, "entries": entries, "sizes": sizes}


def _from_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Keep every entry. Version 3 only adds some, which a reader of version 2 would overlook."""
    return {**stored, "format": 3}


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
        stored = {1: _from_1, 2: _from_2}[stored["format"]](stored)
    return stored
