"""The files of Weka, SPSS, Stata and SAS. A library reads each whole."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._arrays import Array
from ..errors import UsageError, import_extra
from ..options.job import Reading
from .arrays import ArrayTable
from .records import text_file

READERS = {
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
_DATE_ATTRIBUTE = re.compile(
    r"""^(\s*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)date\b.*""", re.IGNORECASE
)


def _column(values: Sequence[Any]) -> Array:
    """Return numbers with NaN for a gap, as integers if they all are, or else text with None."""
    if not all(value is None or isinstance(value, int | float) for value in values):
        return np.array([None if value in (None, "") else str(value) for value in values], object)
    numbers = np.array(values, np.float64)
    whole = (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
    return numbers.astype(np.int64) if whole else numbers


def arff_table(reading: Reading, scratch: Path) -> ArrayTable:
    """Read an ARFF file, dense or sparse."""
    import arff

    with text_file(reading) as file:
        try:
            # The library knows no dates, which are only carried through.
            found = arff.load(_DATE_ATTRIBUTE.sub(r"\1string", line) for line in file)
        except arff.ArffException as error:
            raise UsageError(
                f"{reading.path} cannot be read as ARFF: {type(error).__name__} in line "
                f"{error.line}. Attributes must be numeric, nominal, string or date, and a row "
                "must have a declared value for each, with commas between."
            ) from error
    names, kinds = zip(*found["attributes"], strict=True)
    columns = [_column(values) for values in zip(*found["data"], strict=True)]
    table = ArrayTable(reading, scratch, names, columns or [np.empty(0)] * len(names))
    table.nominal = {j for j, kind in enumerate(kinds) if isinstance(kind, list)}
    return table


def statistical_table(reading: Reading, scratch: Path) -> ArrayTable:
    """Read a file of `READERS`, in which what is declared missing comes as a gap."""
    path = reading.path
    (program, reader) = READERS[reading.path.suffix.lower()]
    library = import_extra("pyreadstat", "stats", f"{path}, a file of {program},")
    encoding = None if reading.encoding == Reading.encoding else reading.encoding
    try:
        found, about = getattr(library, reader)(str(path), output_format="dict", encoding=encoding)
        # SAS keeps value labels in a file of their own.
        catalogs = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
        catalog = next(filter(Path.exists, catalogs), None)
        if program == "SAS" and catalog:
            _, formats = library.read_sas7bcat(str(catalog), output_format="dict")
            about.value_labels = formats.value_labels
    except (library.ReadstatError, library.PyreadstatError, ValueError, OverflowError) as error:
        raise UsageError(
            f"{path} cannot be read as a file of {program}: {error}. Check that it is whole and "
            "has the extension of its format. For an old file, try --encoding cp1252."
        ) from error
    return _with_value_labels(reading, scratch, found, about)


def _with_value_labels(
    reading: Reading, scratch: Path, found: dict[str, Any], about: Any
) -> ArrayTable:
    """Make a table in which a column whose every value has a label holds categories."""
    columns = [_column(values) for values in found.values()]
    value_labels = {}
    nominal = set()
    for j, name in enumerate(found):
        labels = about.value_labels.get(about.variable_to_label.get(name))
        if not labels:
            continue
        values = [None if value != value else value for value in columns[j].tolist()]
        used = set(values) - {None}
        if used.isdisjoint(labels):
            continue
        labelled = _column([labels.get(value, value) for value in values])
        if used <= set(labels) and about.variable_measure.get(name) not in ("ordinal", "scale"):
            columns[j] = labelled
            nominal.add(j)
        else:  # Labels on only some values, or on a declared rating, annotate a scale.
            value_labels[j] = labelled
    table = ArrayTable(reading, scratch, list(found), columns)
    table.value_labels = value_labels
    table.nominal = nominal
    return table
