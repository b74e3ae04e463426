"""Counting the bits that two rows share, where one has few set, as molecular fingerprints do.

A left-hand row is stored as the list of the features whose bits are set. A right-hand tile is
stored by feature: for each, a *column* of 128 bits, one for each of its rows. Adding up the listed
columns gives the counts for the whole tile at once, in one byte for each of its rows. The time is
thus proportional to the number of set bits, and not to that of the features.

This is the sparse product of Gustavson, "Two fast algorithms for sparse matrices", ACM Trans. Math.
Software 4 (1978), applied to bits. The loops take only arrays of floats, so both layouts are passed
as float64 words, whose bits are never read as floats.
"""

import numpy as np
from scipy import sparse

from ...._arrays import Array, Block, rounded_up
from ..layout import WIDTH, aligned
from .code import Code
from .values import Value

_COLUMN_BYTES = WIDTH // 8
"""The bytes of a column. Row r of the tile has bit ``r // 16`` of byte ``r % 16``."""

_COLUMN_WORDS = _COLUMN_BYTES // 8

_CELLS_PER_WORD = 4
"""A list is made of 16-bit cells, and is padded to whole 64-bit words."""

_LOWEST_BITS = 0x0101010101010101
"""The lowest bit of each byte of a word."""

_DENSEST = 1 / 8
"""With this share of the bits set, AVX-512 counts whole words in as many instructions."""


def suits(counts: Array, d: int) -> bool:
    """Tell whether to store rows as lists, given how many of its `d` bits each has set."""
    features_fit_a_cell = d <= 2**16
    counts_fit_a_byte = counts.max() < 2**8
    return bool(features_fit_a_cell and counts_fit_a_byte and counts.mean() <= _DENSEST * d)


def _set_bits(block: Block) -> tuple[Array, Array]:
    """Return the row and the feature of each set bit, in the order of the rows."""
    if sparse.issparse(block):
        return sparse.csr_array(block).nonzero()
    positions = np.flatnonzero(block.astype(bool, copy=False))
    return np.divmod(positions, block.shape[1])


def listed(block: Block) -> Array:
    """Return left-hand rows: for each, the number of its set bits and then their features."""
    rows, features = _set_bits(block)
    counts = np.bincount(rows, minlength=block.shape[0])
    length = rounded_up(counts.max() + 1, _CELLS_PER_WORD)
    cells = np.zeros((len(counts), length), np.uint16)
    cells[:, 0] = counts
    is_used = np.arange(length - 1) < counts[:, None]
    cells[:, 1:][is_used] = features
    return cells.view(np.float64)


def tiled(block: Block) -> Array:
    """Return right-hand tiles, each of which holds one column after another.

    The shape is (tiles, words for each row, `WIDTH`), as it would be for rows of packed bits. So a
    tile starts at the same offset in both layouts.
    """
    n, d = block.shape
    rows, features = _set_bits(block)
    padded_features = rounded_up(d, 64)
    out = aligned(rounded_up(n, WIDTH) // WIDTH, padded_features // 64, WIDTH, zeroed=True)

    tiles, rows_in_tile = np.divmod(rows.astype(np.int64), WIDTH)
    bit_in_byte, byte_in_column = np.divmod(rows_in_tile, _COLUMN_BYTES)
    columns = tiles * padded_features + features
    places = columns * _COLUMN_BYTES + byte_in_column
    np.add.at(out.view(np.uint8).ravel(), places, (1 << bit_in_byte).astype(np.uint8))
    return out


def count(code: Code, row: Value, tile: Value, out: Value) -> None:
    """Emit the loop that counts the bits which a listed `row` shares with each row of a `tile`.

    The 128 counts stay in registers, one to a byte, and are written to `out` as float64. To expand
    a column's bits into bytes, the loop makes 8 copies of it, shifts copy s right by s bits, and
    keeps the lowest bit of each byte. Byte b of copy s then belongs to row 16 s + b.
    """
    eight_copies = list(range(_COLUMN_WORDS)) * 8
    shifts = [shift for shift in range(8) for _ in range(_COLUMN_WORDS)]
    counts = [code.zeros(np.float64).pick([0] * len(eight_copies))]
    n_listed = row.cell(0)
    with code.loop(1, n_listed + 1, carried=counts) as position:
        feature = row.cell(position)
        column = (tile + feature * _COLUMN_WORDS).load(_COLUMN_WORDS)
        shifted = column.pick(eight_copies).on_bits("lshr", shifts)
        ones = shifted.on_bits("and_", _LOWEST_BITS)
        counts[0] = counts[0].on_bits("add", ones)
    out.store(counts[0].byte_values())
