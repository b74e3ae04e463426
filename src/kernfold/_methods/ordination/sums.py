"""The sums of squares tr(Qᵀ K Q) of a design's terms, for many permutations of the rows of Q.

Such a sum needs one triangle of K, and not the product K Q. So each tile is computed once,
multiplied by the permuted directions of a whole batch, and dropped. Only the permuted cells are
held for all the rows, at a byte or two each.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, cast, namespace, picked, spans, to_device, zeros
from ..._backends.base import BLOCK_MULTIPLE, Backend
from ..._backends.gram import BYTES_PER_VALUE
from ..._backends.operands import Operand
from ..._runtime import progress
from ...kernels._evaluator import KernelEvaluator
from ..kernel_matrix import check_finite
from .design import Design
from .matrix import OrdinationMatrix, feature_sums, given_values
from .permutations import Permutations

_LONGEST_SIDE = 1024
"""In a tile of this side, looking the directions up takes under a tenth of their product's time."""

_BYTES_PER_VALUE = BYTES_PER_VALUE + 3 * 8
"""A tile with its temporaries, and as large arrays of two sides' directions and of a product."""

_TILES_TO_A_PANEL = 8
"""A pass takes so many tiles of each block's columns, which keeps Ctrl-C from waiting long."""

_LARGEST_BATCH = 2**27
"""The bytes of a batch's cells. At 100,000 rows, that holds the usual 999 permutations."""

_MOST_FEATURE_SUMS = 2**19
"""The entries of Fᵀ Q for a batch. Each block has its own, which must stay in cache."""

_FEWEST_LEVELS_TO_ADD = 10
"""From so many levels on, adding up each level's rows of a tile is quicker than the product."""

_STRIP = 256
"""The columns of a tile that are added up at a time, while they are in cache."""

TileSums = Callable[[Block, Array, Array], Block]
"""Takes a tile and the permuted cells of its rows and columns. It gives (permutations, sums)."""


class Directions(NamedTuple):
    """The directions of a design, and the sums of squares that they count towards."""

    basis: Array
    """Of shape (cells, q)."""
    owners: Array
    """Of shape (q, sums), with 1 where a direction belongs to a sum."""

    def of(self, cells: Array, like: Block) -> Block:
        """Return those of (rows, permutations) cells, each permutation's beside the last one's."""
        places = cast(to_device(cells, like), np.int64)
        return picked(to_device(self.basis, like), places).reshape(len(cells), -1)

    def summed(self, left: Block, right: Block) -> Block:
        """Return the inner products of two such arrays' columns, added up for each sum."""
        products = namespace(left).einsum("ij,ij->j", left, right)
        return products.reshape(-1, len(self.owners)) @ to_device(self.owners, like=left)


def _by_products(
    directions: Directions, most_columns: int, tile: Block, left: Array, right: Array
) -> Block:
    parts = []
    for some in spans(left.shape[1], max(most_columns // len(directions.owners), 1)):
        products = tile @ directions.of(right[:, some], like=tile)
        parts.append(directions.summed(directions.of(left[:, some], like=tile), products))
    return namespace(tile).concatenate(parts)


def _by_levels(sizes: Array, most_rows: int, tile: Array, left: Array, right: Array) -> Array:
    """Add up the values between rows of one level, over its size. The levels cost nothing."""
    height, width = tile.shape
    strips = [(cut, np.ascontiguousarray(tile[:, cut])) for cut in spans(width, _STRIP)]
    sums = np.zeros(left.shape[1])
    for some in spans(len(sums), max(most_rows // len(sizes), 1)):
        count = some.stop - some.start
        starts = len(sizes) * np.arange(count)  # Each permutation has a row for each level.
        places = (left[:, some] + starts).ravel()
        members = sparse.csc_array(
            (np.ones(len(places)), places, count * np.arange(height + 1)),
            shape=(count * len(sizes), height),
        ).tocsr()
        for cut, strip in strips:
            levels = right[cut, some]
            within = (members @ strip)[levels + starts, np.arange(len(levels))[:, None]]
            sums[some] += (within / sizes[levels]).sum(axis=0)
    return sums[:, None]


class _Panel(NamedTuple):
    """Some consecutive columns of K."""

    columns: slice
    rows: Operand | None
    """The table's rows at those places. A precomputed matrix needs none."""
    cells: Array


class _Sums(NamedTuple):
    """What some entries of K add to each permutation's sums, and to the sum of all of K."""

    of_permutations: Block
    of_values: Any

    def merge(self, other: "_Sums") -> "_Sums":
        return _Sums(*map(operator.add, self, other))


def _block_sums(
    evaluator: KernelEvaluator,
    backend: Backend,
    tile_sums: TileSums,
    side: int,
    panel: _Panel,
    block: Block,
    positions: Any,
    cells: Array,
) -> _Sums:
    """Sum over a block's values in a panel, from the diagonal on."""
    first = int(positions[0])
    last = first + block.shape[0]
    origin = panel.columns.start
    rows = Operand(evaluator, block)
    total = _Sums(zeros((1, 1), np.float64, like=block), 0.0)
    # Beyond the block's own square, a value stands for its mirror image too.
    for start, stop, copies in ((first, last, 1), (last, panel.columns.stop, 2)):
        start = max(start, origin)
        for cut in spans(min(stop, panel.columns.stop) - start, side):
            columns = slice(start + cut.start, start + cut.stop)
            inside = slice(columns.start - origin, columns.stop - origin)
            if panel.rows is None:
                tile = given_values(evaluator, block, columns)
            else:
                tile = backend.tile(rows, panel.rows.to_device(block).cut(inside))
            sums = tile_sums(tile, cells, panel.cells[inside])
            total = total.merge(_Sums(copies * sums, copies * tile.sum()))
    return total


def _tile_side(n: int, memory_limit: int) -> int:
    """Return a side that gives a few threads a block each, and two of them room for their work."""
    for_threads = BLOCK_MULTIPLE * max(math.ceil(n / (4 * BLOCK_MULTIPLE)), 2)
    fitting = math.isqrt(memory_limit // (4 * _BYTES_PER_VALUE))
    return max(min(for_threads, fitting, _LONGEST_SIDE), 16)


def _from_tiles(matrix: OrdinationMatrix, tile_sums: TileSums, side: int, cells: Array) -> _Sums:
    n = matrix.n
    rows = matrix.rows.unchecked().within(matrix.memory_limit, _BYTES_PER_VALUE * side**2)
    cells = np.ascontiguousarray(cells)
    parts = []
    for columns in spans(n, _TILES_TO_A_PANEL * side):
        others = None
        if not matrix.evaluator.traits.precomputed:
            others = matrix.operand(rows.take(np.r_[columns]))
            others = others.cut(slice(None))  # This prepares them once, before the threads start.
        panel = _Panel(columns, others, cells[columns])
        work = functools.partial(
            _block_sums, matrix.evaluator, matrix.backend, tile_sums, side, panel
        )
        with progress.part((columns.stop**2 - columns.start**2) / (n**2 - columns.start**2)):
            parts.append(rows.reduce(work, _Sums.merge, rows.positions(), cells, step=side))
    return functools.reduce(_Sums.merge, parts)


def _block_feature_sums(
    evaluator: KernelEvaluator, directions: Directions, block: Block, cells: Array
) -> Block:
    return feature_sums(evaluator, block, directions.of(cells, like=block))


def _from_features(matrix: OrdinationMatrix, directions: Directions, cells: Array) -> Array:
    """Return the sums as ‖Fᵀ Q‖²."""
    width = matrix.explicit_features
    columns = cells.shape[1] * len(directions.owners)
    row_bytes = 24 * (width + columns)
    step = max(min(matrix.memory_limit // (8 * row_bytes), _LONGEST_SIDE), 16)
    rows = matrix.rows.unchecked().within(matrix.memory_limit, step * row_bytes)
    work = functools.partial(_block_feature_sums, matrix.evaluator, directions)
    sums = rows.reduce(work, operator.add, cells, step=step)
    return directions.summed(sums, sums)


def sums_of_squares(
    matrix: OrdinationMatrix, design: Design, directions: Directions, permutations: Permutations
) -> tuple[Array, float]:
    """Return each arrangement's sums, the observed one first, and the mean entry of K."""
    n = matrix.n
    limit = matrix.memory_limit
    size = max(min(limit // 8, _LARGEST_BATCH) // design.cells.nbytes, 1)
    side = _tile_side(n, limit)
    if matrix.explicit_features:
        columns = min(min(_MOST_FEATURE_SUMS, limit // 64) // matrix.explicit_features, side)
        size = min(size, max(columns // len(directions.owners), 1))
    has_many_levels = design.is_one_factor and len(design.sizes) >= _FEWEST_LEVELS_TO_ADD
    adds_levels = has_many_levels and matrix.rows.device is None and not matrix.explicit_features
    tile_sums: TileSums = functools.partial(_by_products, directions, side)
    if adds_levels:
        tile_sums = functools.partial(_by_levels, design.sizes, side**2 // _STRIP)

    parts = []
    left = permutations.count + 1
    for cells in permutations.batches(size):
        with progress.part(cells.shape[1] / left):
            if matrix.explicit_features:
                parts.append(_from_features(matrix, directions, cells))
            else:
                found = _from_tiles(matrix, tile_sums, side, cells)
                parts.append(found.of_permutations)
        left -= cells.shape[1]
    sums = np.concatenate(parts)
    if matrix.explicit_features:
        mean_value = float(np.sum(matrix.onto(np.empty((n, 0))).mean ** 2))
    else:
        mean_value = float(found.of_values) / n**2
    check_finite(sums, mean_value)
    # The levels span the constant too, which the directions leave out.
    return (sums - n * mean_value if adds_levels else sums), mean_value
