"""The sums and the products of rows about a point of their class, in one reading of them."""

import numpy as np

from ...._arrays import Array, mirrored
from ..layout import aligned, rounded_up
from .blocks import outer_sums, totals
from .code import Code, Function, lanes_of, on_demand
from .values import Value

LANES = lanes_of(np.float64)

RUN = 64
"""The rows that are copied at a time, in groups of `LANES` features that the first cache holds."""

_GROUP = (RUN + 1) * LANES
"""The stride of the groups. At a power of 2, a row would crowd a few sets of the cache."""


@on_demand
def _copy(weighted: bool, norms: bool) -> Function:
    """Return the function that copies a run less its origins, and adds it to its classes' sums."""
    real, whole = np.float64, np.int64
    code = Code(real, real, whole, int, whole, real, int, int, int, real, real)
    run, table, starts, step, labels, roots, rows, d, width, origins, sums = code.arguments
    whole_groups = (d & code.whole(-LANES)).unless(step.compare("!=", 1), 0)
    with code.loop(0, rows) as i:
        row, own, first = (
            table + (starts + i).entry(),
            (labels + i).entry() * width,
            run + i * LANES,
        )
        origin, total = origins + own, sums + own

        def copy(source: Value, f: Value, place: Value, lanes: int) -> Value:
            gap = source.load(lanes) - (origin + f).load(lanes)
            root = (roots + i).spread(lanes) if weighted else None
            scaled = gap if root is None else gap * root
            place.store(scaled)
            (total + f).gain(scaled if root is None else scaled * root)
            return gap * gap

        def place(f: Value) -> Value:
            return first + f + (f & code.whole(-LANES)) * RUN

        squares = [code.zeros(real), code.zeros(real).pick([0])]
        with code.loop(0, whole_groups, LANES, squares) as f:
            squares[0] += copy(row + f, f, first + f * (RUN + 1), LANES)
        with code.loop(whole_groups, d, 1, squares) as f:
            squares[1] += copy(row + f * step, f, place(f), 1)
        if norms:
            norm = totals(squares[:1]) + squares[1]
            place(d).store(norm * (roots + i).load(1) if weighted else norm)
    return code.finish()


@on_demand
def _block(groups: int) -> Function:
    """Return the function that adds the products of one group of features with a few others.

    Meanwhile it prefetches a line of each row of the next run.
    """
    code = Code(np.float64, np.float64, int, np.float64, int, np.float64, np.int64)
    own, others, rows, squares, width, ahead, starts = code.arguments

    def operands(i: Value) -> tuple[list[Value], list[Value]]:
        (ahead + (starts + i).entry()).prefetch()
        lefts = [own + i * LANES + f for f in range(LANES)]
        return lefts, [others + i * LANES + g * _GROUP for g in range(groups)]

    places = [squares + width * f + g * LANES for f in range(LANES) for g in range(groups)]
    for place in places:
        place.prefetch()
    sums = outer_sums(code, [code.zeros(np.float64)] * len(places), (0, rows, 1), operands)
    for place, total in zip(places, sums, strict=True):
        place.gain(total)
    return code.finish()


@on_demand
def _scatter(weighted: bool, norms: bool) -> Function:
    """Return the function that fills the lower triangle of the squares, a run of rows at a time."""
    real, whole = np.float64, np.int64
    code = Code(real, whole, int, whole, real, int, int, int, real, real, real, real)
    table, starts, step, labels, roots, n, d, width, origins, sums, run, squares = code.arguments
    with code.loop(0, n, RUN) as first:
        rows, fetched = (n - first).at_most(RUN), [code.whole(0)]
        source = table, starts + first, step, labels + first, roots + first
        code.call(_copy(weighted, norms), run, *source, rows, d, width, origins, sums)
        with (
            code.loop(0, width, 3 * LANES, fetched) as left,
            code.loop(left, width, LANES, fetched) as top,
        ):
            sides = [run + f * (_GROUP // LANES) for f in (top, left)]
            ahead = table + fetched[0].at_most(d - 1) * step, starts + first + rows
            place, diagonal_offset = squares + top * width + left, (top - left).at_most(2 * LANES)
            for groups in (1, 2, 3):  # fewer beside the diagonal
                with code.when(diagonal_offset.compare("==", (groups - 1) * LANES)):
                    code.call(_block(groups), *sides, rows, place, width, *ahead)
            fetched[0] += LANES // 2
    return code.finish()


def sums_and_squares(
    block: Array,
    members: Array,
    labels: Array,
    weights: Array | None,
    origins: Array,
    norms: bool = False,
) -> tuple[Array, Array]:
    """Return the weighted sums of z by class, and of z zᵀ, for z = row - the origin of its class.

    Parameters
    ----------
    block : ndarray of shape (n, d)
    members : ndarray of shape (m,)
        The positions of the rows to sum.
    labels, weights : ndarray of shape (m,)
        Those of the members. The weights may be None.
    origins : ndarray of shape (C, d)
    norms : bool
        Give z one more entry, ‖z‖², in the products.
    """
    (n_classes, d), m = origins.shape, len(members)
    size, (down, along) = d + norms, (stride // block.itemsize for stride in block.strides)
    width = rounded_up(size, LANES)
    starts = np.zeros(m + RUN, np.int64)
    np.multiply(members, down, out=starts[:m])
    points, sums = aligned(2, n_classes, width, zeroed=True)
    points[:, :d] = origins
    squares = aligned(width, width, zeroed=True)
    _scatter(weights is not None, norms)(
        block, starts, along, np.ascontiguousarray(labels, np.int64),
        sums if weights is None else np.sqrt(weights, dtype=np.float64), m, d, width,
        points, sums, aligned(width // LANES * _GROUP, zeroed=True), squares,
    )  # fmt: skip
    return sums[:, :d], mirrored(squares[:size, :size])
