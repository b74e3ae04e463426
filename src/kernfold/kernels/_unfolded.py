"""Sparse tables of billions of columns, as unfolded fingerprints are, cut down to those in use.

A kernel that ignores empty columns gives the same values on the narrower table, and nothing then
needs an array as long as the wide one's rows.
"""

import numpy as np
from scipy import sparse

from .._arrays import Array, Block
from ..errors import InvalidInputError

WIDEST_KEPT = 2**24
"""Tables up to this wide stay as they are. A number for each of their columns takes 128 MiB."""

SPARE_COLUMNS = 2**12
"""The room for a new row's columns that no training row has. A molecule sets a few hundred bits."""


def is_unfolded(table: Block) -> bool:
    """Tell whether a table is sparse, and too wide for an array with an entry for each column."""
    return sparse.issparse(table) and table.shape[1] > WIDEST_KEPT


def narrowed(table: Block, used: Array) -> Block:
    """Return the sorted columns `used` of a CSR array, followed by `SPARE_COLUMNS` more.

    Each row's other cells fill the spare columns in turn. They count towards its length, and match
    nothing in a row that lies within `used`.
    """
    table = sparse.csr_array(table, copy=True)
    table.sum_duplicates()
    places = np.searchsorted(used, table.indices)
    unseen = np.append(used, -1)[places] != table.indices
    unseen_before = np.r_[0, unseen.cumsum()]
    turns = unseen_before[:-1] - np.repeat(unseen_before[table.indptr[:-1]], np.diff(table.indptr))
    if turns[unseen].max(initial=0) >= SPARE_COLUMNS:
        raise InvalidInputError(
            f"A row has cells in over {SPARE_COLUMNS:,} columns that no training row has. Check "
            "that it is the same kind of fingerprint, or fold them all to fewer columns."
        )
    places[unseen] = len(used) + turns[unseen]
    shape = (table.shape[0], len(used) + SPARE_COLUMNS)
    result = sparse.csr_array((table.data, places, table.indptr), shape)
    result.sort_indices()
    return result
