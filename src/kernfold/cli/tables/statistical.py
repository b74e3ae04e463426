"""The files of SPSS, Stata and SAS, which pyreadstat reads whole."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._arrays import Array
from ..errors import UsageError, import_extra
from ..options.job import Reading
from .arrays import ArrayTable, plain_column
from .dates import as_dates
from .records import known_encoding

READERS = {
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}

_BYTES = "ISO-8859-1"
"""The encoding with a letter for each byte. pyreadstat knows encodings only by iconv's names."""

_FACTS = ("original_variable_types", "value_labels", "variable_to_label", "variable_measure")
"""What is used of pyreadstat's account of a file."""


def _column(values: Sequence[Any]) -> Array:
    """Return numbers with NaN for a gap, or else text."""
    if all(value is None or isinstance(value, int | float) for value in values):
        return plain_column(np.array(values, np.float64))
    return np.array(["" if value is None else str(value) for value in values], object)


def _decoded(value: Any, encoding: str) -> Any:
    """Return what was read as `_BYTES`, with all its text in an encoding that Python knows."""
    if isinstance(value, str):
        return value.encode(_BYTES).decode(encoding)
    if isinstance(value, dict):
        return {_decoded(key, encoding): _decoded(item, encoding) for key, item in value.items()}
    if isinstance(value, list):
        return [_decoded(item, encoding) for item in value]
    return value


def _read(library: Any, reading: Reading) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a file's columns by name, and what it says of them."""
    path = reading.path
    program, reader = READERS[path.suffix.lower()]
    options = {"output_format": "dict", "encoding": reading.encoding and _BYTES}
    found, about = getattr(library, reader)(str(path), disable_datetime_conversion=True, **options)
    # SAS keeps value labels in a file of their own.
    catalogs = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    catalog = next(filter(Path.exists, catalogs), None)
    if program == "SAS" and catalog:
        about.value_labels = library.read_sas7bcat(str(catalog), **options)[1].value_labels
    parts = [found, {name: getattr(about, name) for name in _FACTS}]
    found, about = _decoded(parts, known_encoding(reading.encoding)) if reading.encoding else parts
    return found, about


def statistical_table(reading: Reading, scratch: Path) -> ArrayTable:
    """Read a file of `READERS`, in which what is declared missing comes as a gap."""
    path = reading.path
    program, _ = READERS[path.suffix.lower()]
    library = import_extra("pyreadstat", "stats", f"{path}, a file of {program},")
    try:
        found, about = _read(library, reading)
    except (library.ReadstatError, library.PyreadstatError, ValueError, OverflowError) as error:
        raise UsageError(
            f"{path} cannot be read as a file of {program}: {error}. Check that it is whole and "
            "has the extension of its format. For an old file, try --encoding cp1252."
        ) from error
    return _as_shown(reading, scratch, found, about, program)


def _as_shown(
    reading: Reading, scratch: Path, found: dict[str, Any], about: dict[str, Any], program: str
) -> ArrayTable:
    """Make a table in which dates are no features, and nor are values that all have labels."""
    columns = [_column(values) for values in found.values()]
    value_labels = {}
    nominal = set()
    dates = set()
    for j, name in enumerate(found):
        form = about["original_variable_types"].get(name)
        if (
            columns[j].dtype != object
            and (shown := as_dates(columns[j], form, program)) is not None
        ):
            value_labels[j] = shown
            dates.add(j)
            continue
        labels = about["value_labels"].get(about["variable_to_label"].get(name))
        if not labels:
            continue
        cells = columns[j].tolist()
        values = [None if cell == "" or cell != cell else cell for cell in cells]
        used = set(values) - {None}
        if used.isdisjoint(labels):
            continue
        labelled = _column([labels.get(value, value) for value in values])
        is_rating = about["variable_measure"].get(name) in ("ordinal", "scale")
        if used <= set(labels) and not is_rating:
            columns[j] = labelled
            nominal.add(j)
        else:  # Labels on only some values, or on a declared rating, annotate a scale.
            value_labels[j] = labelled
    table = ArrayTable(reading, scratch, list(found), columns)
    table.value_labels = value_labels
    table.nominal = nominal
    table.not_offered = dates
    return table
