"""A square table of distances, for `--distance precomputed`."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._arrays import Array
from ..._estimators.validation.kernel_arguments import is_precomputed
from ...errors import InvalidInputError
from ...kernels._domain import ROUNDED_DIAGONAL
from ..errors import UsageError
from ..options.job import ColumnChoice
from ..report.report import Report
from ..scratch import mapped, row_blocks
from ..tables import Table
from ..words import counted, listed, shown, typed
from .columns import Finder, Roles, checked_roles, chosen_features
from .features import FeatureReader
from .labels import class_name

_MOST_NAME_COLUMNS = 5
"""The leading columns in which the names of the rows are looked for."""


def _named_by_rows(table: Table) -> list[int]:
    """Return the columns in the order of the rows, if a column at either end has their names."""
    width = len(table.names) - len(table.joined)
    if not table.named or table.n_rows >= width:
        return []
    places = {class_name(name): j for j, name in enumerate(table.names)}
    # In Parquet, pandas puts the names of the rows last.
    for j in [*range(min(width, _MOST_NAME_COLUMNS)), width - 1]:
        found = [places.get(class_name(cell), j) for cell in table.all_texts([j]).flat]
        if len({*found, j}) > table.n_rows:
            return found
    return []


def square_roles(table: Table, choice: ColumnChoice, label: int | None, report: Report) -> Roles:
    """Find a column of distances for each row: by the rows' names, or else in order."""
    ignored = {*Finder(table).many(choice.ignore, "--ignore", report)}
    named = [] if choice.columns else [j for j in _named_by_rows(table) if j not in ignored]
    features = named or chosen_features(table, choice, {label}, report)
    roles = checked_roles(table, features, [], label, report)
    if len(features) != table.n_rows:
        first = typed(table.names[features[0]]) if table.named else features[0] + 1
        raise UsageError(
            f"--distance precomputed needs a column of distances for each row, but {table.path} "
            f"has {counted(table.n_rows, 'row')} and {counted(len(features), 'column')} of "
            f"numbers. Leave out any other column, as with --ignore {first}, and check --header. "
            "A list of pairs has two names and a distance in each row. For a table of features, "
            "name a metric, such as --distance euclidean."
        )
    left = sorted({*table.numeric(roles.carried[1:])} - {label} - ignored) if named else []
    if left:
        report.warn(
            f"No row is named {listed((shown(table.names[j]) for j in left), 5)}, so such a column "
            "is carried through and holds no distances. Say so with --ignore."
        )
    return roles


def mirrored(features: FeatureReader) -> FeatureReader:
    """Complete a square table of distances that leaves out its diagonal, or one triangle."""
    table = features.table
    n = len(features.columns)
    if not (is_precomputed(features.kernel) and table.n_rows == n > 1):
        return features
    first, top_right = features.with_gaps(slice(0, 1))[0, [0, -1]]
    bottom_left = features.with_gaps(slice(n - 1, n))[0, 0]
    if not np.isnan(first) and top_right > 0 and bottom_left > 0:
        return features
    D = mapped((n, n))
    for span in table.batches("Reading distances", n):
        D[span] = features.with_gaps(span)
    for half in (D, D.T):
        if not any(half[i, :i].any() for i in range(n)):  # Zeros stand for the empty triangle.
            for i in range(n):
                half[i, :i] = np.nan
            break
    np.fill_diagonal(D, np.nan_to_num(D.diagonal()))
    for part in row_blocks(D):
        D[part] = np.where(np.isnan(D[part]), D[:, part].T, D[part])
    return replace(features, matrix=D)


def refuse_gaps(features: FeatureReader) -> None:
    """Stop at a missing distance. Its row cannot be left out while its column stays."""
    table = features.table
    for span in table.batches("Checking distances", table.n_rows):
        gaps = np.argwhere(np.isnan(features.with_gaps(span)))
        if len(gaps):
            row, at = gaps[0].tolist()
            raise UsageError(
                f"{table.path} has no distance in {table.place(span.start + row)}, column "
                f"{shown(features.names[at])}. Fill it in, or delete that row and its column."
            )


@contextlib.contextmanager
def faults_located(D: Array, features: FeatureReader) -> Iterator[None]:
    """If a fit in the block refuses a table of distances, name the cell that is at fault."""
    try:
        yield
    except InvalidInputError:
        if not is_precomputed(features.kernel):
            raise
        table = features.table
        names = features.names
        diagonal = np.array(D.diagonal())
        parts = row_blocks(D)
        asymmetry = np.concatenate([np.abs(D[part] - D[:, part].T).max(axis=1) for part in parts])
        is_rounding = diagonal.max() <= ROUNDED_DIAGONAL * D.max()
        if not is_rounding and (diagonal.max() > asymmetry.max() or diagonal.min() > 0):
            i = int(diagonal.argmax())
            raise UsageError(
                f"{table.path}, {table.place(i)}: a row's distance from itself must be 0, but "
                f"column {shown(names[i])} has {diagonal[i]:g}. Check that the columns are in the "
                "order of the rows. If these are similarities, turn them into distances first."
            ) from None
        if not asymmetry.any():
            raise
        i = int(asymmetry.argmax())
        j = int(np.abs(D[i] - D[:, i]).argmax())
        raise UsageError(
            f"{table.path} is not symmetric: {table.place(i)} has {D[i, j]:g} in column "
            f"{shown(names[j])}, but {table.place(j)} has {D[j, i]:g} in column {shown(names[i])}. "
            "Correct one of them. If the table has only one triangle, leave the other empty."
        ) from None
