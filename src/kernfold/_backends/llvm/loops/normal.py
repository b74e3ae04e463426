"""The normal product Kᵀ D (K W), for the values K between a block of rows and a few landmarks.

D is the diagonal matrix of the row weights. Each value of K is computed once, in a *strip* of rows
against all the landmarks, and the strip serves both products while it is in the L2 cache::

    for each strip of rows I:
        strip = K[I, :]
        scores[I] += strip @ W
        coefficients[I] = D[I] scores[I]
        product += strip.T @ coefficients[I]

The landmarks are the right-hand side of the block, so they lie along the lanes of the registers.
Each column of W, of the scores, of the coefficients and of the product is held as a line.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array, rounded_up
from ..layout import ROWS, WIDTH, aligned, lines, pitch
from .blocks import MOST_ACROSS, MOST_DOWN, PANEL, Lines, across, down, shares
from .code import Code, Function, lanes_of, on_demand
from .tiles import PackedBlock, Variant, fill
from .values import Value

_STRIP_BYTES = 3 * 2**17
"""The size of a strip that stays in the L2 cache, beside the landmarks and the product."""

_SHORTEST = 2 * ROWS
"""The fewest rows of a strip. Each strip reads and writes the whole product once."""

_TALLEST = 256
"""The most rows of a strip. Beyond this, the cost of updating the product is negligible."""


class _Search(NamedTuple):
    """The arrays of the search for each row's nearest landmark, all of the strip's type.

    In feature space, a row x is at the squared distance k(x, x) + k(l, l) − 2 k(x, l) from a
    landmark l. The first term is the same for all landmarks, so the search leaves it out.
    """

    diagonal: Any
    """k(l, l) for each landmark, and infinity for the padding."""
    numbers: Any
    """0, 1, 2, … for the landmarks. As floats they fit the same lanes as the distances."""
    least: Any
    """Receives each row's least k(l, l) − 2 k(x, l)."""
    nearest: Any
    """Receives the number of that landmark."""


class _Arrays(NamedTuple):
    """What the loops read and write, apart from the kernel's values."""

    weights: Lines
    """W, with an entry for each landmark."""
    scores: Lines
    """K W is added to these. They have an entry for each row."""
    row_weights: Any
    coefficients: Lines
    """What Kᵀ multiplies: any weighted scores, and then any lines that the caller has filled."""
    product: Lines
    """Kᵀ times the coefficients is added to this. It has an entry for each landmark."""
    search: _Search

    @classmethod
    def kinds(cls, dtype: Any) -> "_Arrays":
        """Return their types. Whatever multiplies a strip has its type, and sums are float64."""
        factors = Lines(dtype, int)
        sums = Lines(np.float64, int)
        return cls(factors, sums, np.float64, factors, sums, _Search(dtype, dtype, dtype, dtype))


def _nearer(first: list[Value], second: list[Value]) -> list[Value]:
    """Choose in each lane between two candidates, each a distance and a landmark's number."""
    first_distance, first_number = first
    second_distance, second_number = second
    second_is_nearer = second_distance < first_distance
    distance = first_distance.least(second_distance)
    number = first_number.unless(second_is_nearer, second_number)
    return [distance, number]


@on_demand
def _find_nearest(dtype: Any) -> Function:
    """Return the function that finds the nearest landmark for each row of a strip.

    Each lane keeps the best of the columns that pass through it. At the end of a row, the halves
    of the vector are compared until one lane is left.

    The function's arguments are the strip, its rows and columns, and a `_Search`.
    """
    code = Code(Lines(dtype, int), int, int, _Search(dtype, dtype, dtype, dtype))
    strip, rows, columns, search = code.arguments
    lanes = PANEL * lanes_of(dtype)
    zeros = code.zeros(dtype, PANEL)

    with code.loop(0, rows) as i:
        best = [zeros + np.inf, zeros]
        with code.loop(0, columns, lanes, best) as j:
            diagonal = (search.diagonal + j).load(lanes)
            values = strip.at(i, j).start.load(lanes)
            distances = diagonal - values * 2
            numbers = (search.numbers + j).load(lanes)
            best[:] = _nearer(best, [distances, numbers])
        while best[0].lanes > 1:
            lower = [part.lower_half() for part in best]
            upper = [part.upper_half() for part in best]
            best = _nearer(lower, upper)
        distance, number = best
        (search.least + i).store(distance)
        (search.nearest + i).store(number)
    return code.finish()


@on_demand
def _multiply(dtype: Any, n_scores: int, n_products: int, finds_nearest: bool) -> Function:
    """Return the function that does both products with one strip.

    It first takes `ROWS` rows at a time, and gets their scores, nearest landmarks and coefficients
    from one fetch of their values. It then multiplies the whole strip by the coefficients.

    The function's arguments are:

    - strip: the kernel's values;
    - top: the strip's first row within the block;
    - rows, columns: the strip's shape;
    - arrays: the `_Arrays` of the whole block.
    """
    code = Code(Lines(dtype, int), int, int, int, _Arrays.kinds(dtype))
    strip, top, rows, columns, arrays = code.arguments
    search = arrays.search

    with code.loop(0, rows, ROWS) as i:
        for start, stop, size in shares(n_scores, MOST_ACROSS):
            with code.loop(start, stop, size) as c:
                weights = arrays.weights.at(c)
                scores = arrays.scores.at(c, top + i)
                code.call(across(dtype, size), strip.at(i), ROWS, columns, weights, scores)
        if finds_nearest:
            part = search._replace(least=search.least + top + i, nearest=search.nearest + top + i)
            code.call(_find_nearest(dtype), strip.at(i), ROWS, columns, part)
        # Either all scores are multiplied back, or one of these two counts is 0.
        with code.loop(0, min(n_scores, n_products)) as c:
            scores = arrays.scores.at(c, top + i).start.load(ROWS)
            weighted = scores * (arrays.row_weights + top + i).load(ROWS)
            arrays.coefficients.at(c, top + i).start.store(weighted.cast(dtype))

    for start, stop, size in shares(n_products, MOST_DOWN):
        with code.loop(start, stop, size) as c:
            coefficients = arrays.coefficients.at(c, top)
            product = arrays.product.at(c)
            unused = strip.start  # nothing is prefetched
            code.call(down(dtype, size), strip, rows, columns, coefficients, product, unused)
    return code.finish()


@on_demand
def _over_stored_strips(dtype: Any, multiply: Function) -> Function:
    """Return the function that calls `multiply` on each strip of values that are in memory.

    Its arguments are the values, their rows and columns, the height of a strip, and the `_Arrays`.
    """
    code = Code(Lines(dtype, int), int, int, int, _Arrays.kinds(dtype))
    values, rows, columns, height, arrays = code.arguments
    with code.loop(0, rows, height) as top:
        strip = values.at(top)
        strip_rows = (rows - top).at_most(height)
        code.call(multiply, strip, top, strip_rows, columns, arrays)
    return code.finish()


@on_demand
def _over_computed_strips(variant: Variant, multiply: Function) -> Function:
    """Return the function that computes each strip of a block, and calls `multiply` on it.

    Its arguments are the block's operands, room for one strip, its height, and the `_Arrays`.
    """
    code = Code(variant.kinds, Lines(variant.dtype, int), int, _Arrays.kinds(variant.dtype))
    block, strip, height, arrays = code.arguments
    columns = block.right.size
    with code.loop(0, block.left.size, height) as top:
        strip_rows = (block.left.size - top).at_most(height)
        code.call(fill(variant), strip, block.part(top, strip_rows, 0, columns))
        code.call(multiply, strip, top, strip_rows, columns, arrays)
    return code.finish()


def _layout(block: PackedBlock | Array) -> tuple[Any, int, int]:
    """Return the type of a block's values, and its rows and columns with their padding."""
    if isinstance(block, PackedBlock):
        return block.variant.dtype, block.operands.left.size, block.operands.right.size
    rows, columns = block.shape
    return block.dtype.type, rows // ROWS * ROWS, columns // WIDTH * WIDTH


def _new_search(diagonal: Array | None, dtype: Any, rows: int, columns: int) -> _Search:
    padded_diagonal = np.full(columns, np.inf, dtype)
    if diagonal is not None:
        padded_diagonal[: len(diagonal)] = diagonal
    return _Search(
        diagonal=padded_diagonal,
        numbers=np.arange(columns, dtype=dtype),
        least=aligned(rows, dtype=dtype),
        nearest=aligned(rows, dtype=dtype),
    )


def _run(block: PackedBlock | Array, multiply: Function, arrays: _Arrays) -> None:
    """Cut a block into strips that fit the L2 cache, and call `multiply` on each."""
    dtype, rows, columns = _layout(block)
    fitting = _STRIP_BYTES // (columns * np.dtype(dtype).itemsize)
    height = min(rounded_up(max(fitting, _SHORTEST), ROWS), _TALLEST)
    if not isinstance(block, PackedBlock):
        _over_stored_strips(dtype, multiply)(Lines.of(block), rows, columns, height, arrays)
        return
    if block.variant.deep:  # each strip reads all the landmarks, which then outweigh its values
        height = _TALLEST
    height = min(height, rows)
    strip = Lines.of(aligned(height, pitch(columns), dtype=dtype))
    _over_computed_strips(block.variant, multiply)(block.operands, strip, height, arrays)


def products(
    block: PackedBlock | Array,
    weights: Array,
    offset: Array,
    row_weights: Array | None,
    extra: Array,
    diagonal: Array | None,
) -> tuple[Array, Array, Array, Array]:
    """Return the scores of m rows, their product with Kᵀ, and each row's nearest landmark.

    Parameters
    ----------
    block : PackedBlock or ndarray
        The values K between the rows and r landmarks. An array holds them in contiguous lines,
        padded to whole tiles with any finite numbers.
    weights : ndarray of shape (r, b)
    offset : ndarray of shape (b,)
    row_weights : ndarray of shape (m,), or None
        The diagonal of D. With None the scores are not multiplied back, and b or e must be 0.
    extra : ndarray of shape (m, e)
        Further coefficients for Kᵀ to multiply.
    diagonal : ndarray of shape (r,), or None
        Each landmark's value with itself. With None, the last two results mean nothing.

    Returns
    -------
    scores : ndarray of shape (m, b)
        S = K W − offset.
    product : ndarray of shape (r, b + e), or (r, e) without row weights
        Kᵀ [D S, extra].
    least : ndarray of shape (m,)
        The least entry in each row of ``diagonal - 2 * K``.
    nearest : ndarray of shape (m,)
        The column of that entry, as a float.
    """
    m, n_extra = extra.shape
    n_landmarks, n_scores = weights.shape
    dtype, rows, columns = _layout(block)
    fits = m <= rows and n_landmarks <= columns
    if not fits or (row_weights is None and n_scores and n_extra):
        raise ValueError("The operands do not match the block.")
    n_weighted = 0 if row_weights is None else n_scores
    n_products = n_weighted + n_extra

    scores = aligned(n_scores, pitch(rows))
    scores[:] = -offset[:, None]
    # The rows of the padding get weights and coefficients of 0, so they add nothing to the product.
    padded_weights = aligned(rows, zeroed=True)
    if row_weights is not None:
        padded_weights[:m] = row_weights
    coefficients = aligned(n_products, pitch(rows), dtype=dtype)
    coefficients[n_weighted:, :m] = extra.T
    coefficients[n_weighted:, m:] = 0
    product = aligned(n_products, pitch(columns), zeroed=True)
    search = _new_search(diagonal, dtype, rows, columns)

    arrays = _Arrays(
        weights=Lines.of(lines(weights, dtype)),
        scores=Lines.of(scores),
        row_weights=padded_weights,
        coefficients=Lines.of(coefficients),
        product=Lines.of(product),
        search=search,
    )
    _run(block, _multiply(dtype, n_scores, n_products, diagonal is not None), arrays)
    return scores[:, :m].T, product[:, :n_landmarks].T, search.least[:m], search.nearest[:m]
