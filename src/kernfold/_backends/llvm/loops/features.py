"""Features that are a triangular mix of a kernel's values, and their moments, a tile at a time.

The landmarks are the left-hand side of the block, so a tile holds the values of all of them with
`WIDTH` rows of the table. It is mixed, and its products are summed, while it is in cache.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array
from ..layout import ROWS, WIDTH, aligned, pitch
from .blocks import HEIGHT, PANEL, Lines, across, outer_sums
from .code import Code, Function, lanes_of, on_demand
from .tiles import PackedBlock, Variant, fill
from .values import Value

_PITCH = WIDTH + 8
"""The stride of a tile's rows. At a power of 2, a column would crowd a few sets of the cache."""

_AT_ONCE = 3
"""`across` multiplies so many features at once, so up to two more than there are may be read."""


class _Map(NamedTuple):
    """The padded square mix, whose row 0 is 0, and the origin."""

    mix: Any
    origin: Any


class _Results(NamedTuple):
    """What the loop writes for each row of the table."""

    features: Lines
    first_values: Any
    norms: Any


class _Moments(NamedTuple):
    """What the loop needs to sum the products of the features."""

    root_weights: Any
    unweighted: Any
    """The number of leading rows whose weight is 1."""
    squares: Any
    height: Any
    """The number of leading rows of `squares` to sum."""


@on_demand
def _mix() -> Function:
    """Return the function that writes ``mix @ values - origin`` for one tile, and its norms."""
    real = np.float64
    lanes = lanes_of(real)
    code = Code(Lines(real, int), _Map(real, real), int, real, real)
    out, (mix, origin), size, values, norms = code.arguments
    with code.loop(0, WIDTH, PANEL * lanes) as j, code.loop(0, size, HEIGHT) as top:
        rows = [mix + (top + i) * size for i in range(HEIGHT)]

        def operands(landmark: Value) -> tuple[list[Value], list[Value]]:
            first = values + j + landmark * _PITCH
            return [row + landmark for row in rows], [first + r * lanes for r in range(PANEL)]

        zeros = [code.zeros(real)] * (HEIGHT * PANEL)
        sums = outer_sums(code, zeros, (0, top + HEIGHT, 1), operands)
        for r in range(PANEL):
            column = j + r * lanes
            squares = zeros[0]
            for i in range(HEIGHT):
                feature = sums[i * PANEL + r] - (origin + top + i).spread(lanes)
                out.at(top + i, column).start.store(feature)
                squares += feature * feature
            (norms + column).gain(squares)
    return code.finish()


@on_demand
def _add_squares(weighted: bool) -> Function:
    """Return the function that adds the products of one tile's features to the upper triangle.

    The roots of the weights take the place of feature 0, so row 0 holds the count and plain sums.
    """
    real = np.float64
    lanes = lanes_of(real)
    code = Code(real, int, real, real, int)
    features, size, root_weights, squares, height = code.arguments
    with code.loop(0, WIDTH, lanes) as j:
        roots = (root_weights + j).load(lanes)
        (features + j).store(roots)
        if weighted:
            with code.loop(1, size) as i:
                place = features + j + i * _PITCH
                place.store(place.load(lanes) * roots)

    tile = Lines(features, code.whole(_PITCH))
    multiply = across(real, _AT_ONCE, WIDTH, _PITCH)
    with code.loop(0, size, ROWS) as left:
        bottom = (left + ROWS).at_most(height)
        with code.loop(0, bottom, _AT_ONCE) as top:
            sums = Lines(squares, size).at(top, left)
            code.call(multiply, tile.at(left), ROWS, WIDTH, tile.at(top), sums)
    return code.finish()


@on_demand
def _features(variant: Variant, sums_squares: bool) -> Function:
    """Return the function that maps a block, and sums the features' products if it is asked to.

    Where its argument `keep` is 0, each tile's features overwrite the last tile's.
    """
    real = np.float64
    lanes = lanes_of(real)
    result_kinds = _Results(Lines(real, int), real, real)
    moment_kinds = _Moments(real, int, real, int)
    code = Code(variant.kinds, _Map(real, real), real, result_kinds, int, moment_kinds)
    block, mapping, values, results, keep, moments = code.arguments
    size = block.left.size
    with code.loop(0, block.right.size, WIDTH) as j:
        code.call(fill(variant), Lines(values, _PITCH), block.part(0, size, j, WIDTH))
        with code.loop(0, WIDTH, lanes) as i:
            (results.first_values + j + i).store((values + i).load(lanes))
        features = results.features.at(0, j * keep)
        code.call(_mix(), features, mapping, size, values, results.norms + j)
        if sums_squares:
            root_weights = moments.root_weights + j
            arguments = (features.start, size, root_weights, moments.squares, moments.height)
            with code.when((j + WIDTH).compare("<=", moments.unweighted)):
                code.call(_add_squares(weighted=False), *arguments)
            with code.when((j + WIDTH).compare(">", moments.unweighted)):
                code.call(_add_squares(weighted=True), *arguments)
    return code.finish()


def _run(block: PackedBlock, mapping: _Map, keep: bool, moments: _Moments | None) -> _Results:
    size = block.operands.left.size
    columns = block.operands.right.size
    if mapping.mix.shape != (size, size):
        raise ValueError("The mix does not match the block.")
    features = aligned(size + _AT_ONCE - 1, pitch(columns) if keep else _PITCH)
    features[size:] = 0
    first_values, norms = aligned(2, columns, zeroed=True)
    results = _Results(Lines.of(features), first_values, norms)
    values = aligned(size, _PITCH)
    unused = _Moments(norms, 0, norms, 0)
    loop = _features(block.variant, moments is not None)
    loop(block.operands, mapping, values, results, keep, moments or unused)
    return results


def mapped(
    block: PackedBlock, m: int, mix: Array, origin: Array, keep: bool
) -> tuple[Array, Array, Array]:
    """Work out the features ``mix @ K - origin`` of the first `m` columns of a block K.

    Return row 0 of K, the features' squared norms, and the features, which hold only with `keep`.
    """
    results = _run(block, _Map(mix, origin), keep, None)
    return results.first_values[:m], results.norms[:m], results.features.start[:, :m]


def summed(
    block: PackedBlock, m: int, mix: Array, origin: Array, weights: Array | None, height: int
) -> tuple[Array, Array, Array]:
    """Do as `mapped` does, but return the weighted products of the features in their place.

    Only the first `height` rows of their upper triangle hold. Feature 0 is taken as 1.
    """
    size = block.operands.left.size
    root_weights = aligned(block.operands.right.size, zeroed=True)  # The padding has no weight.
    root_weights[:m] = 1 if weights is None else np.sqrt(weights)
    squares = aligned(size + _AT_ONCE - 1, size, zeroed=True)
    moments = _Moments(root_weights, m if weights is None else 0, squares, height)
    results = _run(block, _Map(mix, origin), False, moments)
    return results.first_values[:m], results.norms[:m], squares
