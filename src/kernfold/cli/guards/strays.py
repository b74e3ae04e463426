"""Columns that do not belong among counts or bits, such as a total or a measurement."""

from typing import Any

import numpy as np

from ..._estimators.validation.kernel_arguments import description_of
from ...kernels._domain import BIT_STRING, stray_columns
from ..errors import UsageError
from ..kernel_facts import option_for
from ..options.job import ColumnChoice
from ..report.report import Report
from ..tables import Table
from ..words import shown
from .identifiers import as_typed

_ROWS_JUDGED = 500

_MOST_BESIDE_A_STRING = 64
"""A wider table has the bits in columns too, or is not one of fingerprints."""


def refuse_bit_strings(table: Table, columns: list[int], kernel: Any) -> None:
    """Stop at a fingerprint in one cell, which would be carried through or read as a number."""
    if not 0 < len(columns) <= _MOST_BESIDE_A_STRING:
        return
    for j, cell in zip(columns, table.texts(slice(0, 1), columns)[0], strict=True):
        if BIT_STRING.fullmatch(cell.strip()):
            raise UsageError(
                f"Column {shown(table.names[j])} holds strings of bits, and {option_for(kernel)} "
                "needs a column for each bit. Split it into columns of 0 and 1, or leave it out "
                f"with --ignore {as_typed(table, j)}."
            )


def without_strays(
    table: Table,
    features: list[int],
    textual: list[int],
    kernel: Any,
    choice: ColumnChoice,
    report: Report,
) -> list[int]:
    """Return the features less any strays. Those that --columns names stay, with a warning."""
    numeric = sorted(set(features) - set(textual))
    if not ((description_of(kernel).for_counts or choice.relative) and numeric):
        return features
    named = bool(choice.columns)
    option = option_for(kernel) if description_of(kernel).for_counts else "--relative"
    rows = table.first_rows(_ROWS_JUDGED)
    block = np.ones((rows.stop, len(features)))  # Text is coded as bits, for which 1 stands in.
    block[:, : len(numeric)] = table.numbers(rows, numeric)
    gaps = np.isnan(block)
    # A measurement often has gaps, in which its first value stands in.
    firsts = np.nan_to_num(block[gaps.argmin(axis=0), np.arange(len(features))])
    names = [table.names[j] for j in numeric + textual]
    found = stray_columns(np.where(gaps, firsts, block), names, description_of(kernel).for_bits)
    strays = {numeric[at]: reason for at, reason in found.items() if at < len(numeric)}
    for j, reason in strays.items():
        start = f"Column {shown(table.names[j])} {reason}"
        if named:
            report.warn(f"{start}, but {option} takes it for a count or a bit.")
        else:
            report.warn(
                f"{start}, so under {option} it is carried through, and is no feature "
                f"unless --columns names it. To confirm that, give --ignore {as_typed(table, j)}."
            )
    return features if named else [j for j in features if j not in strays]
