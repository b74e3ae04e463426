"""The gradient of a weighted sum of a kernel's values, with respect to one of its rows."""

from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Block, dense, floats, host, shifted, squared_norms
from ._tiler import Prepared, Tiler


class Gradient(NamedTuple):
    """What is known at each of m points, on this machine."""

    slopes: Array
    """Of shape (m, d)."""
    curvatures: Array
    """The multiple of the point that is in the slopes, which makes a fixed-point step of them."""
    sizes: Array
    """The sum of the magnitudes of the terms, which gives their rounding."""


def gradient(
    tiler: Tiler, points: Prepared, rows: Prepared, amounts: Block, own: Any, values: Block
) -> Gradient:
    """Return the gradient of ``own × k(x, x) − 2 Σ amounts × k(x, row)`` at each dense point x.

    `values` is the tile of the points and the rows. `own` is a number, or one for each point.
    """
    if not tiler.parts:
        return _of_leaf(tiler, points, rows, amounts, own, values)
    sides = list(zip(tiler.parts, points.parts, rows.parts, strict=True))
    tiles = [part.tile(x, others) for part, x, others in sides]
    diagonals = [part.diagonal(x) + part.offset for part, x, _ in sides]
    true = [tile + part.offset for tile, part in zip(tiles, tiler.parts, strict=True)]
    shares = tiler.kernel._shares(amounts, own, true, diagonals)
    found = map(gradient, tiler.parts, points.parts, rows.parts, *zip(*shares, strict=True), tiles)
    slopes, curvatures, sizes = (np.sum(terms, axis=0) for terms in zip(*found, strict=True))
    whole = np.zeros(points.raw.shape)
    np.add.at(whole.T, tiler.kernel._selected(np.arange(whole.shape[1])[None])[0], slopes.T)
    return Gradient(whole, curvatures, sizes)


def _of_leaf(
    tiler: Tiler, points: Prepared, rows: Prepared, amounts: Block, own: Any, values: Block
) -> Gradient:
    """Work about the centre, so that an offset costs no digits."""
    x, others, centre = floats(points.raw), floats(rows.raw), tiler.centre
    pulls, back, itself = tiler.kernel._pulls(amounts, values, x, others)
    back = back + own * itself
    excess, strength, back = host(back - pulls.sum(1)), host(abs(pulls).sum(1)), host(back)
    coords, others = host(x) - centre, rows.coords if tiler.expansion else shifted(others, centre)
    slopes = back[:, None] * coords + excess[:, None] * centre - dense(host(pulls @ others))
    radius = float(squared_norms(others).max()) ** 0.5 + np.linalg.norm(coords, axis=1)
    if tiler.traits.stationary:
        return Gradient(2 * slopes, 2 * back, 2 * strength * radius)
    return Gradient(2 * slopes, 2 * abs(back), 2 * strength * (radius + np.linalg.norm(centre)))
