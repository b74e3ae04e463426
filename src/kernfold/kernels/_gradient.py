"""The gradients of a kernel's values with respect to one of their two rows."""

from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Block, dense, floats, shifted, squared_norms, to_host
from ._evaluator import KernelEvaluator, Prepared
from ._formula import differentiate


class PartTile(NamedTuple):
    """The tile of one elementary part of a kernel, and how the whole kernel depends on it."""

    evaluator: KernelEvaluator
    left: Prepared
    right: Prepared
    values: Block
    factor: Any
    """The derivative of the whole kernel with respect to these values: a number or a tile."""


def part_tiles(
    evaluator: KernelEvaluator, left: Prepared, right: Prepared, tiles: list[Block]
) -> tuple[Block, list[PartTile]]:
    """Return a kernel's values and its parts, given the tile of each part or the kernel's own."""
    if not evaluator.parts:
        return tiles[0], [PartTile(evaluator, left, right, tiles[0], 1)]
    values, factors = differentiate(evaluator.combination, tiles, evaluator.constants)
    parts = zip(evaluator.parts, left.parts, right.parts, tiles, factors, strict=True)
    return values, [PartTile(*part) for part in parts]


class Gradient(NamedTuple):
    """The gradient of a function at each of m points, on the host."""

    slopes: Array
    """Of shape (m, d)."""
    curvatures: Array
    """The coefficient of the point itself in its slopes. Slopes over it are a fixed-point step."""
    magnitudes: Array
    """The sum of the magnitudes of the terms, which bounds their rounding error."""


def gradient(
    evaluator: KernelEvaluator,
    points: Prepared,
    rows: Prepared,
    amounts: Block,
    diagonal_weight: float,
    values: Block,
) -> Gradient:
    """Return the gradient of ``diagonal_weight × k(x, x) − 2 Σ amounts × k(x, row)`` at each x.

    The `points` x are dense, and `values` is their tile with the `rows`.
    """
    if not evaluator.parts:
        return _of_elementary(evaluator, points, rows, amounts, diagonal_weight, values)

    sides = list(zip(evaluator.parts, points.parts, rows.parts, strict=True))
    tiles = [part.tile(x, others) for part, x, others in sides]
    diagonals = [part.diagonal(x) for part, x, _ in sides]
    _, parts = part_tiles(evaluator, points, rows, tiles)
    _, diagonal_factors = differentiate(evaluator.combination, diagonals, evaluator.constants)

    total = Gradient(np.zeros(points.raw.shape), np.zeros(points.size), np.zeros(points.size))
    for part, diagonal_factor in zip(parts, diagonal_factors, strict=True):
        own = _of_elementary(
            part.evaluator,
            part.left,
            part.right,
            amounts * part.factor,
            diagonal_weight * diagonal_factor,
            part.values,
        )
        columns = part.evaluator.selected(np.arange(total.slopes.shape[1])[None])[0]
        np.add.at(total.slopes.T, columns, own.slopes.T)  # A part may see a column twice.
        np.add(total.curvatures, own.curvatures, out=total.curvatures)
        np.add(total.magnitudes, own.magnitudes, out=total.magnitudes)
    return total


def _of_elementary(
    evaluator: KernelEvaluator,
    points: Prepared,
    rows: Prepared,
    amounts: Block,
    diagonal_weight: Any,
    values: Block,
) -> Gradient:
    """Return the gradient 2 (s x − Σ w row), worked out about the centre so as to keep digits."""
    centre = evaluator.centre
    x = floats(points.raw)
    others = floats(rows.raw)
    coefficients = evaluator.kernel._gradient(values, x, others)
    row_weights, own_weights = coefficients.summed(amounts)
    own_weights = own_weights + diagonal_weight * coefficients.of_diagonal

    # With x = centre + z, s x − Σ w row is s z + (s − Σ w) centre − Σ w (row − centre).
    centre_weights = to_host(own_weights - row_weights.sum(1))
    own_weights = to_host(own_weights)
    coords = to_host(x) - centre
    other_coords = rows.coords if evaluator.expansion else shifted(others, centre)
    slopes = own_weights[:, None] * coords + centre_weights[:, None] * centre
    slopes -= dense(to_host(row_weights @ other_coords))

    total_weights = to_host(abs(row_weights).sum(1))
    radii = float(squared_norms(other_coords).max()) ** 0.5 + np.linalg.norm(coords, axis=1)
    if evaluator.traits.stationary:
        return Gradient(2 * slopes, 2 * own_weights, 2 * total_weights * radii)
    radii += np.linalg.norm(centre)
    return Gradient(2 * slopes, 2 * abs(own_weights), 2 * total_weights * radii)
