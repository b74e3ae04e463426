"""The programs that run on the device. Each is given a kernel as the function `VALUES`.

`VALUES(A, m, i, B, n, j, constants)` returns the tile K(A[i], B[j]) in registers. `source.py`
writes it from the kernel's formula, on top of `dot_sums` and `termwise_sums`. A and B are packed
rows, and m and n are their padded lengths. `product` follows Dao and others, "FlashAttention"
(arXiv:2205.14135): a tile is multiplied where it is computed, and never reaches memory.

Every position is a 64-bit integer, since a table may have more than 2³¹ numbers.
"""

import triton
import triton.language as tl

from . import layout

_DEPTH = tl.constexpr(layout.DEPTH)
_HALF_RANGE = tl.constexpr(layout.HALF_RANGE)

_RUN = tl.constexpr(2048)
"""So many columns of K are summed in the values' own precision, before float64 takes over."""


@triton.jit
def _positions(axis: tl.constexpr, SIZE: tl.constexpr) -> tl.tensor:
    """Return this program's stretch of the positions along an axis of the grid."""
    return tl.program_id(axis).to(tl.int64) * SIZE + tl.arange(0, SIZE)


@triton.jit
def _dot(a: tl.tensor, a_plane: tl.tensor, b: tl.tensor, b_plane: tl.tensor) -> tl.tensor:
    """Return the dot products of the rows at two sets of addresses.

    A float32 number is the sum of two in TF32, which lie a plane apart. Three products of those
    have about the accuracy of float32: Ootomo and Yokota, "Recovering single precision accuracy
    from Tensor Cores" (arXiv:2203.03341). The small products go first, and so lose least.
    """
    a_high = tl.load(a)
    b_high = tl.trans(tl.load(b))
    if a_high.dtype == tl.float64:
        sums = tl.dot(a_high, b_high, out_dtype=tl.float64)
    else:
        sums = tl.dot(tl.load(a + a_plane), b_high, input_precision="tf32")
        sums = tl.dot(a_high, tl.trans(tl.load(b + b_plane)), sums, input_precision="tf32")
        sums = tl.dot(a_high, b_high, sums, input_precision="tf32")
    return sums


@triton.jit
def dot_sums(
    A: tl.tensor,
    m: tl.tensor,
    i: tl.tensor,
    B: tl.tensor,
    n: tl.tensor,
    j: tl.tensor,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    """Return the dot products of the rows i of A and j of B, where each row is contiguous."""
    features = tl.arange(0, WIDTH if WIDTH < _DEPTH else _DEPTH).to(tl.int64)[None, :]
    a = A + i[:, None] * WIDTH
    b = B + j[:, None] * WIDTH
    if WIDTH <= _DEPTH:
        sums = _dot(a + features, m * WIDTH, b + features, n * WIDTH)
    else:
        sums = tl.zeros((i.shape[0], j.shape[0]), A.dtype.element_ty)
        for first in range(0, WIDTH, _DEPTH):
            # Each stretch starts from 0. Tensor cores truncate, so a long sum inside them drifts.
            stretch = tl.multiple_of(first, _DEPTH) + features
            sums += _dot(a + stretch, m * WIDTH, b + stretch, n * WIDTH)
    return sums


@triton.jit
def termwise_sums(
    A: tl.tensor,
    m: tl.tensor,
    i: tl.tensor,
    B: tl.tensor,
    n: tl.tensor,
    j: tl.tensor,
    WIDTH: tl.constexpr,
    TERM: tl.constexpr,
) -> tl.tensor:
    """Return the sums of `TERM` over the features, where each feature is contiguous."""
    sums = tl.zeros((i.shape[0], j.shape[0]), A.dtype.element_ty)
    for feature in range(WIDTH):
        a = tl.load(A + m * feature + i[:, None])
        b = tl.load(B + n * feature + j[None, :])
        sums += TERM(a, b)
    return sums


@triton.jit
def _times_vectors(values: tl.tensor, w: tl.tensor, w_plane: tl.tensor) -> tl.tensor:
    """Return a tile times the vectors at some addresses.

    In float32 both are split into two float16 parts, as in `_dot`. TF32 would need no scale, but
    the tile would have to be shuffled between the threads before the tensor cores could take it.
    """
    w_high = tl.load(w)
    if values.dtype == tl.float64:
        sums = tl.dot(values, w_high, out_dtype=tl.float64)
    else:
        scaled = values * _HALF_RANGE
        high = scaled.to(tl.float16)
        low = (scaled - high.to(tl.float32)).to(tl.float16)
        sums = tl.dot(low, w_high)
        sums = tl.dot(high, tl.load(w + w_plane), sums)
        sums = tl.dot(high, w_high, sums)
    return sums


@triton.jit
def values(
    A: tl.tensor,
    m: tl.tensor,
    B: tl.tensor,
    n: tl.tensor,
    constants: tl.tensor,
    out: tl.tensor,
    VALUES: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Write one tile of the m × n matrix. The grid has one axis, since only that may be long."""
    m = m.to(tl.int64)
    n = n.to(tl.int64)
    tile = tl.program_id(0).to(tl.int64)
    i = tile // (n // COLUMNS) * ROWS + tl.arange(0, ROWS)
    j = tile % (n // COLUMNS) * COLUMNS + tl.arange(0, COLUMNS)
    tl.store(out + i[:, None] * n + j[None, :], VALUES(A, m, i, B, n, j, constants))


@triton.jit
def product(
    A: tl.tensor,
    m: tl.tensor,
    B: tl.tensor,
    n: tl.tensor,
    constants: tl.tensor,
    W: tl.tensor,
    width: tl.tensor,
    span: tl.tensor,
    out: tl.tensor,
    VALUES: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    VECTORS: tl.constexpr,
) -> None:
    """Write K W for some rows of A, one span of the rows of B, and some of the `width` vectors.

    Each span has its own m × `width` result. Nothing is added atomically, so the bits repeat.
    """
    m = m.to(tl.int64)
    n = n.to(tl.int64)
    i = _positions(0, ROWS)
    start = tl.program_id(1).to(tl.int64) * span
    stop = tl.minimum(start + span, n)
    vectors = _positions(2, VECTORS)

    total = tl.zeros((ROWS, VECTORS), tl.float64)
    for run in range(start, stop, _RUN):
        of_run = tl.zeros((ROWS, VECTORS), A.dtype.element_ty)
        for first in range(run, tl.minimum(run + _RUN, stop), COLUMNS):
            j = tl.multiple_of(first, COLUMNS) + tl.arange(0, COLUMNS).to(tl.int64)
            tile = VALUES(A, m, i, B, n, j, constants)
            of_run += _times_vectors(tile, W + j[:, None] * width + vectors[None, :], n * width)
        total += of_run.to(tl.float64)
    rows = tl.program_id(1) * m + i
    tl.store(out + rows[:, None] * width + vectors[None, :], total)


@triton.jit
def nearest(
    A: tl.tensor,
    m: tl.tensor,
    B: tl.tensor,
    n: tl.tensor,
    constants: tl.tensor,
    terms: tl.tensor,
    least_out: tl.tensor,
    cells_out: tl.tensor,
    VALUES: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Write the least of ``terms[j] − 2 k(i, j)`` for some rows i of A, and the first such j."""
    m = m.to(tl.int64)
    n = n.to(tl.int64)
    i = _positions(0, ROWS)
    least = tl.full((ROWS,), float("inf"), A.dtype.element_ty)
    cells = tl.zeros((ROWS,), tl.int32)
    for first in range(0, n, COLUMNS):
        j = tl.multiple_of(first, COLUMNS) + tl.arange(0, COLUMNS).to(tl.int64)
        gaps = tl.load(terms + j[None, :]) - 2 * VALUES(A, m, i, B, n, j, constants)
        least_here, place = tl.min(gaps, 1, return_indices=True)
        is_nearer = least_here < least
        least = tl.where(is_nearer, least_here, least)
        cells = tl.where(is_nearer, (first + place).to(tl.int32), cells)
    tl.store(least_out + i, least)
    tl.store(cells_out + i, cells)
