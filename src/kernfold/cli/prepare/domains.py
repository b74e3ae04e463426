"""The cells and rows for which a kernel or a distance is not defined, named by their lines."""

from typing import Any

import numpy as np

from ..._arrays import Array
from ..._estimators.validation.kernel_arguments import description_of, is_precomputed
from ...kernels._domain import ROUNDED_ZERO
from ..errors import UsageError
from ..kernel_facts import option_for
from ..tables import Table


def check_cells(
    kernel: Any, block: Array, table: Table, span: slice, columns: list[int], relative: bool
) -> None:
    """Refuse the first cell of a batch that the kernel, or --relative, cannot take. Gaps pass."""
    description = description_of(kernel)
    if description.only_bits:
        wrong = (block != 0) & (block != 1) & ~np.isnan(block)
        fault = "neither 0 nor 1"
        advice = "For counts, give --distance braycurtis, or jaccard for presence alone."
    elif description.non_negative or relative:
        wrong = block < 0
        if is_precomputed(kernel) and wrong.any():
            # The short row of a triangle may hold nothing but rounding, so both ends count too.
            ends = [table.numbers(slice(i, i + 1), columns) for i in (0, table.n_rows - 1)]
            largest = np.fmax.reduce(np.vstack([block, *ends]), axis=None, initial=0)
            wrong = block < -ROUNDED_ZERO * largest
        fault = "negative"
        advice = "Correct it, or give the values as they were before any centring."
    else:
        return
    if wrong.any():
        row, at = np.argwhere(wrong)[0].tolist()
        _, cell = table.cell(span.start + row, columns[at])
        is_of_kernel = description.only_bits or description.non_negative
        option = option_for(kernel) if is_of_kernel else "--relative"
        raise UsageError(
            f"{table.path}, {cell} is {fault}, and {option} takes no such value. "
            f"{advice} If it marks a missing value, name it in --missing."
        )


def check_rows(kernel: Any, block: Array, table: Table, span: slice) -> None:
    """Refuse the rows of a batch whose distances would be 0 / 0."""
    description = description_of(kernel)
    if description.undefined_for_constant_rows:
        wrong = np.ptp(block, axis=1) == 0
        fault = "the same"
    elif description.undefined_for_zero_rows:
        wrong = ~block.any(axis=1)
        fault = "0"
    else:
        return
    if rows := (span.start + np.flatnonzero(wrong)).tolist():
        raise UsageError(
            f"In {table.place(*rows)} of {table.path} every feature is {fault}, and "
            f"{option_for(kernel)} is not defined for such a row. Delete it, or choose another "
            "distance."
        )
