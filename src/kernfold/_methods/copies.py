"""Finding the rows that are copies of one another, so that folds can keep them together.

A test on a row of which the fit has seen a copy says nothing of new rows. That is not so where the
features are so coarse that new rows repeat the old ones too. There the repeats are separate
observations, and holding them out together would keep from each fit the rows that it is most likely
to be asked about. `repeats` tells the two kinds apart.

Labels play no part. A copy with another label biases a test as well, only downwards.
"""

import functools
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._arrays import Array, Block, dense, is_dask, namespace, numbered, to_device, to_host
from .._engines import Rows
from .._engines.base import CACHE_ENTRIES, rows_per_block
from .repeats import by_chance

_MIXER = 0x2545F4914F6CDD1D
"""The odd multiplier of Vigna's xorshift64*, which spreads each bit over those above it."""

_MOST_JUDGED_CELLS = 2**21
"""The cells of the distinct rows that are fetched to judge how coarse the features are: 16 MB."""

_FEWEST_JUDGED_ROWS = 200
"""So many rows tell a value's frequency within a few points, and are fetched however wide."""


@dataclass(frozen=True)
class Copies:
    """The rows of a table that repeat an earlier one.

    Attributes
    ----------
    originals : ndarray of shape (n,), or None
        For a copy, the position of the first row like it, and for any other row its own position.
        None if there are no copies.
    count : int
        The copies, without their originals.
    chance_repeats : int
        The other rows that repeat an earlier one, as new rows would.
    """

    originals: Array | None = None
    count: int = 0
    chance_repeats: int = 0


def _scrambled(cells: Block, keys: Block) -> Block:
    """Return 64 bits for each cell, from its value and its column's key. A zero gives 0."""
    bits = (cells + 0.0).view(namespace(cells).int64)  # Adding 0 turns −0 into 0.
    bits ^= bits >> 32
    bits *= keys
    bits ^= bits >> 29
    bits *= _MIXER
    bits ^= bits >> 32
    return bits


def _block_fingerprints(keys: Array, block: Block) -> Block:
    if not sparse.issparse(block):
        return _scrambled(block, to_device(keys, like=block)).sum(1)
    block = block.copy()
    block.sum_duplicates()
    # A row's sum is the difference of the running sums at its two ends.
    running = np.r_[0, _scrambled(block.data, keys[block.indices]).cumsum()]
    return np.diff(running[block.indptr])


def _column_keys(width: int) -> Array:
    return np.random.default_rng(0).integers(2**63, size=width, dtype=np.int64) | 1


def _fingerprints_in_place(rows: Rows) -> Any:
    width = rows.shape[1]
    work = functools.partial(_block_fingerprints, _column_keys(width))
    return rows.map(work, step=rows_per_block(width), width=None, dtype=np.int64)


def fingerprints(rows: Rows) -> Array:
    """Return a 64-bit hash of each row. Sums of integers make it the same on every engine."""
    return to_host(_fingerprints_in_place(rows))


def _ordered_fingerprint(keys: Array, block: Block, positions: Any) -> Block:
    odd_numbers = 2 * (int(positions[0]) + numbered(len(positions), like=block)) + 1
    return (_block_fingerprints(keys, block) * odd_numbers).sum(0, keepdims=True)


def table_fingerprint(rows: Rows) -> int:
    """Return a 64-bit hash of all the rows in their order."""
    work = functools.partial(_ordered_fingerprint, _column_keys(rows.shape[1]))
    step = rows_per_block(rows.shape[1], most=CACHE_ENTRIES)
    return int(rows.reduce(work, operator.add, rows.positions(), step=step)[0])


def _any_equal(ascending: Array) -> Array:
    return (ascending[1:] == ascending[:-1]).any(keepdims=True)


def _any_row_repeats(rows: Rows) -> bool:
    """Tell whether any two rows are equal. Usually none are, and this is all that it costs."""
    hashes = _fingerprints_in_place(rows)
    if is_dask(hashes):  # One worker compares them, so that the client gets only the answer.
        ascending = hashes.rechunk(-1, method="tasks").map_blocks(np.sort)
        answer = ascending.map_blocks(_any_equal, chunks=(1,), meta=np.empty(0, bool))
        return bool(to_host(answer)[0])
    hashes = to_host(hashes)
    hashes.sort()
    return bool(_any_equal(hashes)[0])


def _judged(sizes: Array, width: int) -> tuple[Array, Array]:
    """Return some of the distinct rows, and how many of them each stands for.

    If there are too many, these are the commonest and a random sample of the others.
    """
    room = max(_MOST_JUDGED_CELLS // width, _FEWEST_JUDGED_ROWS)
    if len(sizes) <= room:
        return np.arange(len(sizes)), np.ones(len(sizes))
    half = room // 2
    commonest, others = np.split(np.argsort(-sizes, kind="stable"), [half])
    drawn = np.random.default_rng(0).choice(others, half, replace=False)
    stands_for = np.repeat([1, len(others) / half], half)
    return np.concatenate([commonest, drawn]), stands_for


def _repeat_by_chance(rows: Rows, firsts: Array, sizes: Array) -> Array:
    """Tell which distinct rows recur by chance, given where each first occurs and how often."""
    judged, stands_for = _judged(sizes, rows.shape[1])
    distinct = rows.take(firsts[judged])
    if sparse.issparse(distinct):
        distinct = dense(distinct[:, np.unique(distinct.indices)])
    verdicts = by_chance(distinct, sizes[judged], stands_for)
    # A row that was not judged recurs by chance only if all those that were judged do.
    is_chance = np.full(len(sizes), verdicts.all())
    is_chance[judged] = verdicts
    return is_chance


def find_copies(rows: Rows, weights: Any = None) -> Copies:
    """Find the copies among the rows, passing over any of weight 0."""
    if not _any_row_repeats(rows):
        return Copies()
    hashes = fingerprints(rows)
    positions = np.arange(len(hashes)) if weights is None else np.flatnonzero(to_host(weights))
    _, firsts, kinds, sizes = np.unique(
        hashes[positions], return_index=True, return_inverse=True, return_counts=True
    )
    firsts = positions[firsts]
    is_chance = _repeat_by_chance(rows, firsts, sizes)

    count = int((sizes[~is_chance] - 1).sum())
    chance_repeats = int((sizes[is_chance] - 1).sum())
    if not count:
        return Copies(chance_repeats=chance_repeats)
    originals = np.arange(len(hashes))
    originals[positions] = np.where(is_chance[kinds], positions, firsts[kinds])
    return Copies(originals, count, chance_repeats)


def repeats_among_counts(rows: Rows, counts: Array) -> tuple[Array, Array]:
    """Compare rows that each stand for a positive count of rows, as if they were written out.

    Return a number that equal rows share, and for each row whether its repeats are by chance.
    """
    _, firsts, kinds = np.unique(fingerprints(rows), return_index=True, return_inverse=True)
    sizes = np.bincount(kinds, counts.round().clip(1, 2**40)).astype(np.int64)
    if sizes.max() == 1 or len(sizes) == 1:
        return kinds, np.zeros(len(kinds), bool)
    return kinds, _repeat_by_chance(rows, firsts, sizes)[kinds]


def is_original(originals: Array) -> Array:
    """Mark the rows that are no copy of an earlier one."""
    return originals == np.arange(len(originals))
