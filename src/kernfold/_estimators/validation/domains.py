"""Checks that a table is of the kind that its kernel is for: counts, bits, distances or none."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, dense, floats, is_empty, to_device, to_host
from ..._engines import Rows
from ..._messages import Message, Wording
from ..._methods.sampling import sampled_positions
from ...errors import DomainWarning, InvalidInputError, _warn
from ...kernels import _domain
from ...kernels._base import CENTRE_SAMPLE, Kernel

_MOST_NAMED = 5
"""The rows or the columns that a warning names."""

_GIVE_EVERY_PAIR = Message(
    "Pairs that are left out, as in a sparse graph of neighbours, would be at distance 0.",
    "Give the distance of every pair{such}.",
    such=Wording(", such as the graph's scipy.sparse.csgraph.shortest_path"),
)


def check_training_rows(kernel: Kernel, rows: Rows, names: Sequence[Any] | None) -> None:
    """Refuse, or warn of, rows that the kernel would misread. A sample shows their kind."""
    traits = kernel._traits
    is_square = rows.shape[0] == rows.shape[1]
    parts = list(_parts_for_counts(kernel, None))
    if not (is_square or parts):
        return
    positions = sampled_positions(rows.shape[0], None, CENTRE_SAMPLE, seed=0)
    sample = rows.take(positions)
    if traits.precomputed:
        if traits.distances:
            _check_every_pair(sample, positions)
    elif is_square and _domain.looks_like_distances(dense(sample[:, positions])):
        _warn(
            "X looks like a matrix of distances, but its columns are taken for features. For "
            'principal coordinates, pass kernel=kernfold.kernels.Distance("precomputed").',
            DomainWarning,
        )
    for part, columns in parts:
        _check_columns(part, sample, columns, names)
    if kernel._description.for_counts:
        _warn_of_empty_rows(rows)
    if getattr(kernel, "_name", "") == "russellrao":
        _warn_of_equal_rows(rows)


def check_new_distances(rows: Rows) -> None:
    """Refuse sparse distances from new rows to the training rows, if they are mostly left out."""
    if sparse.issparse(rows.data) and 2 * rows.data.nnz < rows.shape[0] * (rows.shape[1] - 1):
        raise InvalidInputError(_GIVE_EVERY_PAIR)


def _check_every_pair(sample: Block, positions: Array) -> None:
    """Refuse zeros that stand for no distance: any in sparse rows, and a majority in dense ones.

    A few are left to dense rows, since some dissimilarities are 0 between rows that differ.
    """
    allowed = 0 if sparse.issparse(sample) else 0.5
    if _domain.share_of_absent_pairs(dense(sample), positions) > allowed:
        raise InvalidInputError(_GIVE_EVERY_PAIR)


def _parts_for_counts(kernel: Kernel, columns: Array | None) -> Iterator[tuple[Kernel, Any]]:
    """Yield each elementary kernel of counts or bits, with its columns or None for all."""
    if kernel._description.for_counts or kernel._description.for_bits:
        yield kernel, columns
    if own := list(getattr(kernel, "columns", ())):
        columns = np.array(own) if columns is None else columns[own]
    for part in kernel._parts:
        yield from _parts_for_counts(part, columns)


def _check_columns(
    kernel: Kernel, sample: Block, columns: Array | None, names: Sequence[Any] | None
) -> None:
    if sparse.issparse(sample):  # Its empty columns, which may be millions, show nothing.
        used = np.unique(sample.indices)
        columns = used if columns is None else np.intersect1d(columns, used)
    elif columns is None:
        columns = np.arange(sample.shape[1])
    X = dense(sample[:, columns])
    labels = [int(j) if names is None else names[j] for j in columns]
    if kernel._description.for_bits:
        _domain.check_unpacked(X)
    if not kernel._description.for_counts:
        return
    found = _domain.stray_columns(X, labels, kernel._description.for_bits)
    if strays := list(found.items())[:_MOST_NAMED]:
        causes = "; ".join(f"column {labels[at]!r} {reason}" for at, reason in strays)
        _warn(
            f"{kernel!r} takes every column for a count or a bit, but {causes}. Drop such a "
            "column, or give it a kernel of its own with the method on.",
            DomainWarning,
        )


def _any_is_empty(block: Block) -> Any:
    return is_empty(block).any()


def _warn_of_empty_rows(rows: Rows) -> None:
    rows = rows.unchecked()
    if rows.reduce(_any_is_empty, operator.or_, step=rows.reading_step):
        found = rows.map(is_empty, step=rows.reading_step, width=None, dtype=bool)
        empty = np.flatnonzero(to_host(found))
        _warn(
            f"X has {len(empty):,} empty row(s), the first at {empty[:_MOST_NAMED].tolist()} "
            "(counting from 0). A row of zeros shares nothing with the others, and can take an "
            "axis for itself. Drop such rows.",
            DomainWarning,
        )


def _presence_key(block: Block) -> Block:
    """Return a number for each row that tells rows apart by which of their cells are 0."""
    weights = np.random.default_rng(0).integers(2**32, size=block.shape[1]).astype(float)
    return floats(block != 0) @ to_device(weights, like=block)


def _warn_of_equal_rows(rows: Rows) -> None:
    keys = to_host(rows.map(_presence_key, step=rows.reading_step, width=None, dtype=np.float64))
    if copies := len(keys) - len(np.unique(keys)):
        message = Message(
            "The Russell–Rao formula puts a row at a distance from itself. That is taken as 0, and "
            "so is the distance of the {copies:,} row(s) from an earlier one that they equal.",
            "To keep such rows apart, as SciPy's pdist does, give its distances as precomputed.",
            copies=copies,
        )
        _warn(message, DomainWarning)
