"""Tables that are plainly not rows of samples by columns of features."""

import re

import numpy as np

from ..._arrays import Array
from ...kernels._domain import looks_like_distances
from ..prepare.features import FeatureReader
from ..report.report import Report
from ..scratch import row_blocks
from ..tables import Table
from ..tables.names import HEADING_OF_FEATURES, KINDS_OF_FEATURES
from ..words import shown

_ROWS_JUDGED = 64

_FEWEST_TO_SUM = 4
"""Fewer rows or columns have equal sums by chance."""

_SAME_SUM = 0.01
"""Shares that were rounded for print have sums that differ by up to about this much."""


_NAME_OF_A_FEATURE = re.compile(
    rf"({KINDS_OF_FEATURES}|ens[a-z]*[gt])[\W_]?\d[\d.]*|[dk]__.*", re.IGNORECASE
)
_NAME_OF_A_SAMPLE = re.compile(r"(sample|gsm|[sed]rr)[\W_]?\d+", re.IGNORECASE)


def warn_of_distances(table: Table, columns: list[int], report: Report) -> bool:
    """Point out a square or a triangle of distances, and tell whether this is one."""
    if abs(table.n_rows - len(columns)) > 1 or not columns:
        return False
    size = min(_ROWS_JUDGED, table.spans[0].stop, len(columns))
    corner = np.nan_to_num(table.numbers(slice(0, size), columns[:size]))
    if not (np.tril(corner).any() and np.triu(corner).any()):
        corner = corner + corner.T
    if not looks_like_distances(corner):
        return False
    report.warn(
        "The table looks like one of distances, but its columns are taken for features. For its "
        "principal coordinates, give --distance precomputed to kpca."
    )
    return True


def _are_equal(sums: Array) -> bool:
    return bool(sums.min() > 0 and np.ptp(sums) <= _SAME_SUM * sums.min())


def _has_shares_in_columns(X: Array) -> bool:
    """Tell whether the columns add up to one total, as shares do, and the rows do not."""
    if min(X.shape) < _FEWEST_TO_SUM or not _are_equal(X.sum(axis=0)) or X.min() < 0:
        return False
    # The sums of many values that are drawn alike are close too, but then so are their halves'.
    half = X[: len(X) // 2].sum(axis=0)
    parts = row_blocks(X)
    of_rows = np.concatenate([X[part].sum(axis=1) for part in parts])
    return np.ptp(half) > 10 * np.ptp(X.sum(axis=0)) and not _are_equal(of_rows)


def _sign_of_samples_in_columns(X: Array, features: FeatureReader) -> str | None:
    table = features.table
    if 0 not in features.columns:
        heading = table.names[0]
        head = table.first_rows(_ROWS_JUDGED)
        names = [cell.strip() for cell in table.texts(head, [0]).flat]
        are_numbered = all(map(_NAME_OF_A_FEATURE.fullmatch, names))
        all_differ = len(set(names)) == len(names)
        if all_differ and (are_numbered or HEADING_OF_FEATURES.fullmatch(heading)):
            return f"The rows are named like features, as {shown(names[0])} of {shown(heading)} is"
    if all(map(_NAME_OF_A_SAMPLE.fullmatch, features.names)):
        return f"The columns are named like samples, as {shown(features.names[0])} is"
    return "Every column has the same total" if _has_shares_in_columns(X) else None


def warn_of_samples_in_columns(X: Array, features: FeatureReader, report: Report) -> None:
    """Point out a table whose names or sums show that its samples are in columns."""
    if sign := _sign_of_samples_in_columns(X, features):
        report.warn(
            f"{sign}, but each row is taken for a sample. If the samples are in columns, give "
            "--transpose. Otherwise say so with --no-transpose."
        )
