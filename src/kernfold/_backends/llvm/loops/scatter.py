"""The sums of rows by class, and their scatter matrix, in one reading of the table.

Let z be a row less the origin of its class, times the square root of its weight. The scatter is
Σ z zᵀ, a symmetric rank update as in BLAS's dsyrk. The rows are taken a *run* at a time::

    for each run of `RUN` rows:
        pack their z into a buffer, and add them to the sums of their classes
        for each block of the scatter's lower triangle:
            sum the block over the run in registers, and add it to the scatter

The buffer holds the features in *groups* of one register, so that a block reads each of its groups
as one contiguous stream. Feature f of row i is entry ``i * LANES + f % LANES`` of its group.
"""

import numpy as np

from ...._arrays import Array, mirrored, rounded_up
from ..layout import aligned
from .blocks import outer_sums, totals
from .code import Code, Function, lanes_of, on_demand
from .values import Value

LANES = lanes_of(np.float64)
"""The features in a group."""

RUN = 64
"""The rows that are packed at a time. A few groups of so many rows stay in the L1 cache."""

_GROUP = (RUN + 1) * LANES
"""The stride of the groups. At a power of 2, a row's groups would compete for a few cache sets."""

_BLOCK_GROUPS = 3
"""A block pairs one group with so many others, whose sums fill three quarters of the registers."""


@on_demand
def _pack(weighted: bool, norms: bool) -> Function:
    """Return the function that packs a run of rows, and adds them to the sums of their classes.

    With `norms`, it packs each row's squared distance from its origin as one more feature.

    The function's arguments are:

    - run: the buffer;
    - table, starts, step: feature f of row i lies at ``table[starts[i] + f * step]``;
    - labels, roots: each row's class, and the square root of its weight if the rows are `weighted`;
    - rows, d: the numbers of rows and of features;
    - width, origins, sums: the stride of two matrices with a line for each class, and those two.
    """
    real = np.float64
    code = Code(real, real, np.int64, int, np.int64, real, int, int, int, real, real)
    run, table, starts, step, labels, roots, rows, d, width, origins, sums = code.arguments

    def rounded_down(f: Value) -> Value:
        """Return the first feature in the group of feature f."""
        return f & code.whole(-LANES)

    # Whole groups are loaded as vectors if the features are contiguous. The rest go one by one.
    in_groups = rounded_down(d).unless(step.compare("!=", 1), 0)
    with code.loop(0, rows) as i:
        row = table + (starts + i).entry()
        class_start = (labels + i).entry() * width
        packed_row = run + i * LANES
        origin = origins + class_start
        class_sum = sums + class_start

        def place_of(f: Value) -> Value:
            return packed_row + f + rounded_down(f) * RUN

        def pack(source: Value, f: Value, place: Value, lanes: int) -> Value:
            """Pack so many features from f on, and return the squares of their differences."""
            difference = source.load(lanes) - (origin + f).load(lanes)
            if weighted:
                root = (roots + i).spread(lanes)
                z = difference * root
                place.store(z)
                (class_sum + f).gain(z * root)
            else:
                place.store(difference)
                (class_sum + f).gain(difference)
            return difference * difference

        # The squared distance is summed in a vector for the groups, and in one lane for the rest.
        squares = [code.zeros(real), code.zeros(real).pick([0])]
        with code.loop(0, in_groups, LANES, squares) as f:
            squares[0] += pack(row + f, f, packed_row + f * (_GROUP // LANES), LANES)
        with code.loop(in_groups, d, 1, squares) as f:
            squares[1] += pack(row + f * step, f, place_of(f), 1)
        if norms:
            norm = totals([squares[0]]) + squares[1]
            place = place_of(d)
            if weighted:
                norm *= (roots + i).load(1)
            place.store(norm)
    return code.finish()


@on_demand
def _block(groups: int) -> Function:
    """Return the function that adds a run's share to one block of the scatter.

    The block's rows are the features of one group, and its columns those of `groups` consecutive
    groups. Its sums stay in registers. For each row of the run, the columns' features are loaded,
    and multiplied by each of the other features in turn. Meanwhile one cache line of each row of
    the next run is prefetched, so that reading the table overlaps with the arithmetic.

    The function's arguments are:

    - row_group, column_groups: where those groups start in the buffer;
    - rows: the number of rows in the run;
    - scatter, width: the block's first entry, and the stride of the scatter;
    - ahead, next_starts: row i of the next run is prefetched at ``ahead + next_starts[i]``.
    """
    real = np.float64
    code = Code(real, real, int, real, int, real, np.int64)
    row_group, column_groups, rows, scatter, width, ahead, next_starts = code.arguments

    def operands(i: Value) -> tuple[list[Value], list[Value]]:
        (ahead + (next_starts + i).entry()).prefetch()
        lefts = [row_group + i * LANES + f for f in range(LANES)]
        rights = [column_groups + i * LANES + g * _GROUP for g in range(groups)]
        return lefts, rights

    places = [scatter + width * f + g * LANES for f in range(LANES) for g in range(groups)]
    for place in places:
        place.prefetch()
    zeros = [code.zeros(real)] * len(places)
    block = outer_sums(code, zeros, (0, rows, 1), operands)
    for place, total in zip(places, block, strict=True):
        place.gain(total)
    return code.finish()


@on_demand
def _scatter(weighted: bool, norms: bool) -> Function:
    """Return the function that sums the lower triangle of the scatter, a run at a time.

    Its arguments are those of `_pack` for all n rows, followed by the buffer and the scatter. Both
    of these have `width` features. `starts` must have `RUN` spare entries for the prefetching.
    """
    real = np.float64
    code = Code(real, np.int64, int, np.int64, real, int, int, int, real, real, real, real)
    table, starts, step, labels, roots, n, d, width, origins, sums, run, scatter = code.arguments

    with code.loop(0, n, RUN) as first:
        rows = (n - first).at_most(RUN)
        source = table, starts + first, step, labels + first, roots + first
        code.call(_pack(weighted, norms), run, *source, rows, d, width, origins, sums)

        # The blocks go down from the diagonal, so their columns' groups stay in the L1 cache.
        # Each block prefetches the next run at a later feature than the block before it.
        prefetched = [code.whole(0)]
        with (
            code.loop(0, width, _BLOCK_GROUPS * LANES, prefetched) as left,
            code.loop(left, width, LANES, prefetched) as top,
        ):
            row_group = run + top * (_GROUP // LANES)
            column_groups = run + left * (_GROUP // LANES)
            ahead = table + prefetched[0].at_most(d - 1) * step
            next_starts = starts + first + rows
            corner = scatter + top * width + left
            arguments = row_group, column_groups, rows, corner, width, ahead, next_starts
            # A block that touches the diagonal leaves out the groups above it.
            last_column = (top - left).at_most((_BLOCK_GROUPS - 1) * LANES)
            for groups in range(1, _BLOCK_GROUPS + 1):
                with code.when(last_column.compare("==", (groups - 1) * LANES)):
                    code.call(_block(groups), *arguments)
            prefetched[0] += LANES // 2
    return code.finish()


def sums_and_squares(
    block: Array,
    members: Array,
    labels: Array,
    weights: Array | None,
    origins: Array,
    norms: bool = False,
) -> tuple[Array, Array]:
    """Return the weighted sums of z by class, and of z zᵀ, for z = row − the origin of its class.

    Parameters
    ----------
    block : ndarray of shape (n, d)
        It is read in place, whatever its strides.
    members : ndarray of shape (m,)
        The positions of the rows to sum.
    labels, weights : ndarray of shape (m,)
        Those of the members. The weights may be None.
    origins : ndarray of shape (C, d)
    norms : bool
        Give z one more entry, ‖z‖², in the products.

    Returns
    -------
    sums : ndarray of shape (C, d)
    squares : ndarray of shape (d, d), or (d + 1, d + 1) with `norms`
    """
    m = len(members)
    n_classes, d = origins.shape
    size = d + 1 if norms else d
    width = rounded_up(size, LANES)

    row_step, feature_step = (stride // block.itemsize for stride in block.strides)
    starts = np.zeros(m + RUN, np.int64)
    np.multiply(members, row_step, out=starts[:m])
    labels = np.ascontiguousarray(labels, np.int64)
    roots = np.empty(0) if weights is None else np.sqrt(weights, dtype=np.float64)
    padded_origins = aligned(n_classes, width, zeroed=True)
    padded_origins[:, :d] = origins

    sums = aligned(n_classes, width, zeroed=True)
    run = aligned(width // LANES * _GROUP, zeroed=True)
    squares = aligned(width, width, zeroed=True)
    source = block, starts, feature_step, labels, roots
    scatter = _scatter(weights is not None, norms)
    scatter(*source, m, d, width, padded_origins, sums, run, squares)
    return sums[:, :d], mirrored(squares[:size, :size])
