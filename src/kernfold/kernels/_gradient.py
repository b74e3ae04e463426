"""The gradient of a weighted sum of a kernel's values, with respect to one of its rows."""

from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Block, dense, floats, shifted, squared_norms, to_host
from ._evaluator import KernelEvaluator, Prepared


class Gradient(NamedTuple):
    """What is known at each of m points, on the host."""

    slopes: Array
    """Of shape (m, d)."""
    curvatures: Array
    """The multiple of the point that is in the slopes, which makes a fixed-point step of them."""
    sizes: Array
    """The sum of the magnitudes of the terms, which gives their rounding."""


def gradient(
    evaluator: KernelEvaluator,
    points: Prepared,
    rows: Prepared,
    amounts: Block,
    own: Any,
    values: Block,
) -> Gradient:
    """Return the gradient of ``own × k(x, x) − 2 Σ amounts × k(x, row)`` at each dense point x.

    `values` is the tile of the points and the rows. `own` is a number, or one for each point.
    """
    if not evaluator.parts:
        return _of_leaf(evaluator, points, rows, amounts, own, values)
    sides = list(zip(evaluator.parts, points.parts, rows.parts, strict=True))
    tiles = [part.tile(x, others) for part, x, others in sides]
    diagonals = [part.diagonal(x) + part.offset for part, x, _ in sides]
    true = [tile + part.offset for tile, part in zip(tiles, evaluator.parts, strict=True)]
    shares = evaluator.kernel._shares(amounts, own, true, diagonals)
    found = map(
        gradient, evaluator.parts, points.parts, rows.parts, *zip(*shares, strict=True), tiles
    )
    slopes, curvatures, sizes = (np.sum(terms, axis=0) for terms in zip(*found, strict=True))
    whole = np.zeros(points.raw.shape)
    np.add.at(whole.T, evaluator.kernel._selected(np.arange(whole.shape[1])[None])[0], slopes.T)
    return Gradient(whole, curvatures, sizes)


def _of_leaf(
    evaluator: KernelEvaluator,
    points: Prepared,
    rows: Prepared,
    amounts: Block,
    own: Any,
    values: Block,
) -> Gradient:
    """Work about the centre, so that an offset costs no digits."""
    x, others, centre = floats(points.raw), floats(rows.raw), evaluator.centre
    pulls, back, itself = evaluator.kernel._pulls(amounts, values, x, others)
    back = back + own * itself
    excess, strength, back = to_host(back - pulls.sum(1)), to_host(abs(pulls).sum(1)), to_host(back)
    coords, others = (
        to_host(x) - centre,
        rows.coords if evaluator.expansion else shifted(others, centre),
    )
    slopes = back[:, None] * coords + excess[:, None] * centre - dense(to_host(pulls @ others))
    radius = float(squared_norms(others).max()) ** 0.5 + np.linalg.norm(coords, axis=1)
    if evaluator.traits.stationary:
        return Gradient(2 * slopes, 2 * back, 2 * strength * radius)
    return Gradient(2 * slopes, 2 * abs(back), 2 * strength * (radius + np.linalg.norm(centre)))
