"""The cells and rows for which a kernel or a distance is not defined, named by their lines."""

from typing import Any

import numpy as np

from ... import kernels
from ..._arrays import Array
from ..errors import UsageError
from ..tables import Table

_ONLY_BITS = ("dice", "yule", "russellrao", "rogerstanimoto", "sokalmichener", "sokalsneath")
_NO_NEGATIVES = ("chi2", "braycurtis", "jensenshannon", "precomputed")
_NO_EMPTY_ROWS = ("cosine", "jensenshannon", "dice", "sokalsneath")


def _option(kernel: Any) -> tuple[str, str]:
    """Return the flag and the name that would choose a kernel."""
    if isinstance(kernel, kernels.Distance):
        return "--distance", kernel.metric.lower()
    names = {kernels.ChiSquared: "chi2", kernels.Tanimoto: "tanimoto"}
    return "--kernel", kernel if isinstance(kernel, str) else names.get(type(kernel), "")


def takes_bits(kernel: Any) -> bool:
    """Tell whether a kernel is meant for features that are present or absent."""
    return _option(kernel)[1] in ("tanimoto", "jaccard", "hamming", *_ONLY_BITS)


def check_cells(kernel: Any, block: Array, table: Table, span: slice, columns: list[int]) -> None:
    """Refuse the first cell of a batch that the kernel cannot take. Gaps pass."""
    flag, name = _option(kernel)
    if name in _ONLY_BITS:
        wrong = np.abs(block * (block - 1)) > 0
        fault = "neither 0 nor 1"
        advice = "For counts, give --distance braycurtis, or jaccard for presence alone."
    elif name in _NO_NEGATIVES and (flag, name) != ("--kernel", "precomputed"):
        wrong = block < 0
        fault = "negative"
        advice = "Correct it, or give the values as they were before any centring."
    else:
        return
    for row, at in np.argwhere(wrong)[:1].tolist():
        raise UsageError(
            f"{table.path}, {table.cell(span.start + row, columns[at])[1]} is {fault}, and {flag} "
            f"{name} takes no such value. {advice} If it marks a missing value, name it in "
            "--missing."
        )


def check_rows(kernel: Any, block: Array, table: Table, span: slice) -> None:
    """Refuse the rows of a batch whose distances would be 0 / 0."""
    flag, name = _option(kernel)
    if name == "correlation":
        flat = np.ptp(block, axis=1) == 0
        fault = "the same"
    elif flag == "--distance" and name in _NO_EMPTY_ROWS:
        flat = ~block.any(axis=1)
        fault = "0"
    else:
        return
    if rows := (span.start + np.flatnonzero(flat)).tolist():
        raise UsageError(
            f"In {table.place(*rows)} of {table.path} every feature is {fault}, and --distance "
            f"{name} is not defined for such a row. Delete it, or choose another distance."
        )
