"""The bits that two rows share, where one has few, as molecular fingerprints do.

A left-hand row lists the places of its bits. A right-hand tile has, for each place, a bit for each
of its 128 rows. Adding up the listed places counts for the whole tile at once, a byte for each row,
so the time goes as the bits that are set. This is the column-wise product of Gustavson, "Two fast
algorithms for sparse matrices", ACM Trans. Math. Software 4 (1978), on bits.
"""

import numpy as np
from scipy import sparse

from ...._arrays import Array, Block
from ..layout import WIDTH, aligned, rounded_up
from .code import Code
from .values import Value

_BYTES = WIDTH // 8
"""The bytes of a place in a tile. Row r has bit ``r // _BYTES`` of byte ``r % _BYTES``."""

_DENSEST = 1 / 8
"""With this share of the bits set, AVX-512 counts whole words in as many instructions."""


def suits(counts: Array, d: int) -> bool:
    """Tell whether to list rows that have so many of `d` bits set. A count must fit a byte."""
    return bool(d <= 2**16 and counts.max() < 2**8 and counts.mean() <= _DENSEST * d)


def _set_bits(block: Block) -> tuple[Array, Array]:
    """Return the row and the place of each bit, by row."""
    if sparse.issparse(block):
        return sparse.csr_array(block).nonzero()
    return np.divmod(np.flatnonzero(block.astype(bool, copy=False)), block.shape[1])


def listed(block: Block) -> Array:
    """Return each row's count and then its places, as 16-bit cells that float64 words carry."""
    rows, places = _set_bits(block)
    counts = np.bincount(rows, minlength=block.shape[0])
    cells = np.zeros((len(counts), rounded_up(counts.max() + 1, 4)), np.uint16)
    cells[:, 0] = counts
    cells[:, 1:][np.arange(cells.shape[1] - 1) < counts[:, None]] = places
    return cells.view(np.float64)


def tiled(block: Block) -> Array:
    """Return the tiles, with the shape that micro-panels of 64 bits a word would have."""
    (n, d), (rows, places) = block.shape, _set_bits(block)
    out = aligned(rounded_up(n, WIDTH) // WIDTH, rounded_up(d, 64) // 64, WIDTH, zeroed=True)
    at = (rows.astype(np.int64) // WIDTH * (64 * out.shape[1]) + places) * _BYTES + rows % _BYTES
    np.add.at(out.view(np.uint8).ravel(), at, (1 << rows % WIDTH // _BYTES).astype(np.uint8))
    return out


def count(code: Code, row: Value, tile: Value, out: Value) -> None:
    """Write to `out`, as float64, the number of bits that `row` shares with each of a tile's."""
    words = _BYTES // 8
    sums = [code.zeros(np.float64).pick([0] * 8 * words)]
    with code.loop(1, row.cell(0) + 1, carried=sums) as step:
        copies = (tile + row.cell(step) * words).load(words).pick([*range(words)] * 8)
        bits = copies.on_bits("lshr", [shift for shift in range(8) for _ in range(words)])
        sums[0] = sums[0].on_bits("add", bits.on_bits("and_", 0x0101010101010101))
    out.store(sums[0].byte_values())
